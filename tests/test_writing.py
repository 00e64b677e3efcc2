"""What is written, and that everything else is kept."""

import json
import os

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import curate
from tests.builders import build, so101_episodes
from tests.support import content, data_files, edit_json, edit_parquet, file_bytes, frames, read_json

REAL = "bi_so101_v3 g1_v21 g1_v3 cr5_v21 gr1_sim_v20 franka_sim_v21 droid_1ep_v3 pusht_human_v3 metaworld_mixed_v3"


@pytest.mark.parametrize("name", REAL.split())
def test_every_real_dataset_scores_and_gets_its_content_back(real, name):
    root = real(name)
    original, table = content(root), frames(root)
    found = curate.score(root, "all")
    assert np.isfinite(found[["speed", "jerk", "path_length"]]).all(axis=None)
    assert frames(root).select(table.column_names).equals(table)
    assert curate.show(root).equals(found)
    curate.drop(root, all=True)
    assert content(root) == original
    assert not (root / ".curate").exists()


def expected_stats(values):
    values = np.asarray(values, float)
    moments = {
        "min": values.min(),
        "max": values.max(),
        "mean": values.mean(),
        "std": values.std(),
        "count": len(values),
    }
    return moments | {f"q{share:02d}": np.percentile(values, share) for share in (1, 10, 50, 90, 99)}


def strict(text):
    return json.loads(text, parse_constant=lambda constant: pytest.fail(f"{constant} is not JSON"))


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_columns_features_and_stats(tmp_path, version):
    episodes = so101_episodes(12)
    episodes[5]["observation.state"][9] = np.nan
    root = build(tmp_path, episodes, version=version)
    (root / "meta/stats.json").write_text('{"kept": 1}')
    found = curate.score(root, "jerk,speed")
    curate.label(root, "jerk", segments=True)

    table = frames(root).to_pandas()
    stored = table.groupby("episode_index").first()
    np.testing.assert_array_equal(stored["curate.jerk"], found.jerk.fillna(found.jerk.max()))
    np.testing.assert_array_equal(stored["curate.speed"], found.speed.fillna(found.speed.min()))
    np.testing.assert_array_equal(stored["curate.jerk_level"], found.jerk_level)
    features, totals = (
        strict((root / "meta/info.json").read_text())["features"],
        strict((root / "meta/stats.json").read_text()),
    )
    assert strict((root / "meta/curate.json").read_text())["format_version"] == 1
    assert totals["kept"] == 1
    if version == "v3.0":
        rows = pq.read_table(root / "meta/episodes").to_pylist()
    else:
        rows, stats = (
            list(map(strict, (root / f"meta/{n}.jsonl").read_text().splitlines()))
            for n in ("episodes", "episodes_stats")
        )
        for row, own in zip(rows, stats, strict=True):
            row |= {
                f"stats/{key}/{name}": value for key, named in own["stats"].items() for name, value in named.items()
            }
    assert [row["curate.jerk_level"] for row in rows] == list(found.jerk_level)
    for key in ("curate.jerk", "curate.jerk_level", "curate.jerk_segment", "curate.jerk_segment_level"):
        assert table[key].dtype.name == features[key]["dtype"] == ("int64" if key.endswith("level") else "float32")
        assert {name: value for name, (value,) in totals[key].items()} == pytest.approx(expected_stats(table[key]))
        for row, (_, own) in zip(rows, table.groupby("episode_index"), strict=True):
            expected = expected_stats(own[key])
            assert {name: row[f"stats/{key}/{name}"][0] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_unknown_things_are_kept_and_scoring_again_replaces(small):
    edit_json(small / "meta/info.json", lambda info: info.update(lab="Zürich \ud83e", limit=float("inf")))
    (small / "notes.txt").write_text("day one")
    for path in data_files(small):
        table = pq.read_table(path)
        table = table.append_column("blob", [[None, *[b"\x80\x04 a pickle"] * (len(table) - 1)]])
        pq.write_table(table.replace_schema_metadata({"mine": "kept"}), path, compression="zstd", row_group_size=70)
    os.chmod(data_files(small)[0], 0o640)
    original = content(small)
    curate.score(small, "jerk")
    once = content(small)
    curate.score(small, "jerk")
    assert content(small) == once
    assert pq.read_metadata(data_files(small)[0]).row_group(0).column(0).compression == "ZSTD"
    assert data_files(small)[0].stat().st_mode & 0o777 == 0o640
    curate.drop(small, "jerk")
    assert content(small) == original


def test_a_dry_run_and_a_copy_leave_the_source_alone(small, tmp_path):
    (small / "videos").mkdir()
    (small / "videos/a.mp4").write_bytes(b"footage")
    before = file_bytes(small)
    expected = curate.score(small, "jerk", dry_run=True)
    curate.score(small, "jerk", output=tmp_path / "copy")
    assert file_bytes(small) == before
    assert curate.show(tmp_path / "copy").equals(expected)
    assert file_bytes(tmp_path / "copy").keys() == before.keys() | {"meta/curate.json"}
    for output, message in ((tmp_path / "copy", "already has content"), (small / "inner", "inside the dataset")):
        with pytest.raises(curate.CurateError, match=message):
            curate.score(small, "jerk", output=output)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_linked_files_are_replaced_not_written_through(small, tmp_path, link):
    before = file_bytes(small)
    for name in before:
        (tmp_path / "linked" / name).parent.mkdir(parents=True, exist_ok=True)
        link(small / name, tmp_path / "linked" / name)
    curate.score(tmp_path / "linked", "jerk")
    assert "curate.jerk" in frames(tmp_path / "linked").column_names
    assert file_bytes(small) == before


def test_a_linked_folder_and_the_hub_cache_are_not_written(v3, tmp_path):
    (v3 / "data").rename(tmp_path / "elsewhere")
    (v3 / "data").symlink_to(tmp_path / "elsewhere")
    before = file_bytes(tmp_path)
    with pytest.raises(curate.CurateError, match="leads outside the dataset"):
        curate.score(v3, "jerk")
    assert file_bytes(tmp_path) == before
    with pytest.raises(curate.CurateError, match="Hub cache"):
        curate.score(build(tmp_path / "datasets--me--set/snapshots/abc", so101_episodes(2)), "jerk")


def test_labels_outlive_the_manifest(small):
    curate.mark(small, failed=[2])
    curate.score(small, "jerk", bins=3, prefer="higher")
    expected = curate.show(small)
    (small / "meta/curate.json").unlink()
    assert curate.show(small).equals(expected)
    assert curate.label(small, "jerk").equals(expected[["episode_index", "jerk", "jerk_level", "reason"]])


def test_an_edited_episode_keeps_no_stale_score(tmp_path):
    root = build(tmp_path, so101_episodes(12), version="v2.1")
    before = curate.score(root, "speed")
    curate.mark(root, succeeded=[4])
    edit_parquet(data_files(root)[4], lambda table: table.slice(0, 50))
    shown = curate.show(root)
    assert (shown.speed_level[4], shown.success[4]) == (-2, 1)
    assert "changed after it was scored" in shown.reason[4]
    curate.score(root, "jerk")
    np.testing.assert_allclose(curate.show(root).speed, before.speed.where(before.index != 4, 30 / 50))


def test_levels_are_set_again_after_episodes_are_removed(v3, caplog):
    best = list(curate.score(v3, "jerk").query("jerk_level == 3").episode_index)
    for path in [*data_files(v3), *v3.glob("meta/episodes/*/*.parquet")]:
        edit_parquet(path, lambda table: table.filter(~pc.field("episode_index").isin(best)))
    (v3 / "meta/curate.json").unlink()
    assert curate.show(v3).jerk_level.max() == 2
    assert "curate label --attr jerk" in caplog.text
    curate.score(v3, "speed")
    assert curate.show(v3).jerk_level.max() == 3
    assert read_json(v3 / "meta/stats.json")["curate.jerk"]["count"] == [len(frames(v3))]


@pytest.mark.parametrize("edit", ["success", "fps"])
def test_any_input_of_a_score_can_make_it_stale(tmp_path, edit):
    episodes = [e | {"next.success": np.arange(len(e["action"])) >= 59} for e in so101_episodes(6)]
    root = build(tmp_path, episodes, version="v2.1")
    curate.score(root, "speed")
    (root / "meta/curate.json").unlink()
    curate.label(root, "speed")
    if edit == "fps":
        edit_json(root / "meta/info.json", lambda info: info.update(fps=60))
    else:
        edit_parquet(data_files(root)[0], lambda t: t.set_column(3, "next.success", [np.arange(len(t)) >= 29]))
    assert np.isnan(curate.show(root).speed[0])
    assert curate.label(root, "speed").speed[0] == 1


def test_settings_are_part_of_a_labels_meaning(v3):
    expected = curate.score(v3, "tilt", tilt_axis="x", span="full").tilt
    assert read_json(v3 / "meta/info.json")["features"]["curate.tilt"]["info"].items() >= {("tilt_axis", "x")}
    (v3 / "meta/curate.json").unlink()
    curate.inspect(v3, robot="so101")
    assert curate.show(v3).tilt.equals(expected)
