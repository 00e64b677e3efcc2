"""Datasets as people really publish them."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import curate
from curate.dataset import frames as frame_reader
from tests.builders import SO_NAMES, build, so101_episodes
from tests.support import data_files, edit_json, edit_parquet, file_bytes, frames, read_json

ATTRS = ["speed", "jerk", "path_length", "tilt", "tracking_error"]


def scores(root):
    return curate.score(root, ATTRS, dry_run=True)


def assert_alike(first, second):
    np.testing.assert_allclose(first[ATTRS], second[ATTRS], rtol=1e-3, atol=1e-6)


def test_versions_read_alike(tmp_path):
    first, *others = (scores(build(tmp_path / v, so101_episodes(8), version=v)) for v in ("v3.0", "v2.1", "v2.0"))
    for other in others:
        assert_alike(first, other)


def test_a_converted_dataset_scores_as_its_source(real):
    old, new = (curate.score(real(name), "jerk,path_length", dry_run=True) for name in ("g1_v21", "g1_v3"))
    assert np.abs(new.path_length.values[:, None] / old.path_length.values - 1).min(axis=1).max() < 0.01


@pytest.mark.parametrize(
    "names", [[SO_NAMES], {"motors": SO_NAMES}, None, ["state"], dict(map(reversed, enumerate(SO_NAMES)))]
)
def test_names_in_any_form(tmp_path, v3, names):
    other = build(tmp_path / "other", so101_episodes(12), names={"observation.state": names, "action": names})
    assert_alike(scores(v3), scores(other))


def test_other_keys_and_a_column_for_each_joint(tmp_path, v3):
    renamed = [{"state": e["observation.state"], "actions": e["action"]} for e in so101_episodes(12)]
    assert_alike(scores(v3), scores(build(tmp_path / "renamed", renamed)))
    split = [
        {f"{key.split('.')[0]}.{name}": e[key][:, SO_NAMES.index(name)] for name in sorted(SO_NAMES) for key in e}
        for e in so101_episodes(12)
    ]
    assert_alike(scores(v3), scores(build(tmp_path / "split", split)))


@pytest.mark.parametrize("column", ["frame_index", "timestamp", "index", "task_index", "episode_index"])
def test_a_missing_index_column(small, column):
    expected = scores(small)
    for path in data_files(small):
        edit_parquet(path, lambda table: table.drop_columns(column))
    assert_alike(expected, curate.score(small, ATTRS))
    assert column not in frames(small).column_names


def test_task_text_in_the_pandas_index(tmp_path):
    root = build(tmp_path, so101_episodes(8), tasks=["wipe", "stack"] * 4)
    edit_parquet(root / "meta/tasks.parquet", lambda table: table.rename_columns(["task_index", "__index_level_0__"]))
    assert [group["group"] for group in scores(root).attrs["labels"]["jerk"]["groups"]] == ["wipe", "stack"]


def test_the_frames_are_trusted_over_the_metadata(v3):
    expected = scores(v3)
    for path in v3.glob("meta/episodes/*/*.parquet"):
        for key in ("data/file_index", "dataset_from_index", "length"):
            edit_parquet(path, lambda t, key=key: t.set_column(t.column_names.index(key), key, pc.add(t[key], 1)))
    edit_json(v3 / "meta/info.json", lambda info: info.update(total_episodes=3, total_frames=7))
    assert_alike(expected, curate.score(v3, ATTRS))
    faults = " ".join(curate.inspect(v3)["faults"])
    assert "total_episodes as 3" in faults
    assert "0-11 are listed with the wrong length" in faults


def test_a_gap_in_the_episode_numbers(v3):
    expected = scores(v3).set_index("episode_index")
    for path in [*data_files(v3), *v3.glob("meta/episodes/*/*.parquet")]:
        edit_parquet(path, lambda table: table.filter(pc.field("episode_index") != 2))
    curate.score(v3, "jerk")
    for table in (frames(v3), pq.read_table(v3 / "meta/episodes")):
        stored = table.to_pandas().groupby("episode_index")["curate.jerk"].first()
        np.testing.assert_allclose(stored, expected.jerk.drop(2), rtol=1e-3)
    assert curate.panel(v3, "first", "0-3") == [0, 1, 3]
    with pytest.raises(curate.CurateError, match=r"no episode 2\b"):
        curate.mark(v3, failed=2)


def test_an_episode_may_span_batches_and_files(v3, monkeypatch):
    expected = scores(v3)
    first, second = map(pq.read_table, data_files(v3)[:2])
    pq.write_table(first.slice(0, len(first) - 30), data_files(v3)[0])
    pq.write_table(pa.concat_tables([first.slice(len(first) - 30), second]), data_files(v3)[1])
    monkeypatch.setattr(frame_reader, "BATCH_ROWS", 37)
    assert_alike(expected, curate.score(v3, ATTRS))
    assert frames(v3).to_pandas().groupby("episode_index")["curate.jerk"].nunique().max() == 1


def cut_footer(root):
    data_files(root)[1].write_bytes(data_files(root)[1].read_bytes()[:-500])


def set_info(**changes):
    return lambda root: edit_json(root / "meta/info.json", lambda info: info.update(changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_footer, r"1\.parquet: it has no parquet footer"),
        (lambda root: data_files(root)[1].write_bytes(b""), r"1\.parquet: it has no parquet footer"),
        (lambda root: data_files(root)[1].unlink(), "data/ has no frames of them"),
        (lambda root: shutil.copy(data_files(root)[0], root / "data/chunk-000/old.parquet"), "two places.*old"),
        (lambda root: shutil.rmtree(root / "data"), "no parquet files"),
        (lambda root: (root / "meta/info.json").write_text("{"), r"info\.json"),
        (lambda root: (root / "meta/info.json").unlink(), "not a LeRobot dataset"),
        (lambda root: (root / "meta/curate.json").write_text('{"format_version": 2}'), "Upgrade curate"),
        (lambda root: (root / "meta/curate.json").write_text('{"format_version": 1, "panels": 3}'), "damaged"),
        (set_info(storage_format="lance"), "Lance"),
        (set_info(codebase_version="v1.6"), "v1.6"),
        (set_info(fps=0), "fps"),
    ],
)
def test_a_broken_dataset_is_refused_and_left_alone(small, damage, message):
    damage(small)
    before = file_bytes(small)
    with pytest.raises(curate.CurateError, match=message):
        curate.score(small, "jerk")
    assert file_bytes(small) == before


def test_declared_columns_that_do_not_exist(real):
    with pytest.raises(curate.CurateError, match=r"declares columns .* does not have: observation\.state"):
        curate.score(real("cr5_not_lerobot"), "jerk")


@pytest.mark.parametrize(
    ("key", "rows", "columns", "value", "reason"),
    [
        ("observation.state", 40, 2, np.nan, "elbow_flex.pos is NaN or infinite at frame 40"),
        ("action", 3, 5, np.inf, "gripper.pos is NaN or infinite at frame 3"),
        ("observation.state", 70, slice(None), -1, "reads -1"),
        ("observation.state", slice(80, 85), 0, -1, "shoulder_pan.pos reads -1"),
        ("observation.state", slice(None), 0, -1, "shoulder_pan.pos reads -1"),
        ("observation.state", slice(None), 3, -1, "wrist_flex.pos reads -1"),
    ],
)
def test_a_bad_reading_undefines_its_episode_alone(tmp_path, key, rows, columns, value, reason):
    episodes = so101_episodes(13)
    expected = scores(build(tmp_path / "clean", episodes[:12]))
    episodes[12][key][rows, columns] = value
    found = scores(build(tmp_path / "faulty", episodes))
    assert reason in found.reason[12]
    assert found.loc[12, ATTRS].isna().all()
    assert list(found.jerk_level) == [*expected.jerk_level, -2]


def test_passing_through_minus_one_is_no_fault(tmp_path):
    episodes = so101_episodes(8)
    pan = episodes[0]["observation.state"][:, 0]
    pan[np.abs(pan + 1).argmin()] = -1
    assert scores(build(tmp_path, episodes)).reason.isna().all()


def test_null_and_ragged_rows(tmp_path):
    root = build(tmp_path, so101_episodes(8), version="v2.1")
    for path, row in zip(data_files(root)[2:], (None, [1.0, 2.0], [None] * 6), strict=False):
        states = pq.read_table(path)["observation.state"].to_pylist()
        states[5] = row
        edit_parquet(path, lambda table, states=states: table.set_column(1, "observation.state", [states]))
    assert [level == -2 for level in curate.score(root, "jerk").jerk_level] == [2 <= n <= 4 for n in range(8)]


def test_files_as_windows_and_macos_leave_them(small):
    expected = scores(small)
    for path in small.glob("meta/*.json*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (small / "data/chunk-000/._file-000.parquet").write_bytes(b"resource fork")
    assert_alike(expected, curate.score(small, ATTRS))
    assert "curate.jerk" in read_json(small / "meta/info.json")["features"]


def test_the_clock(tmp_path):
    episodes = so101_episodes(8)
    lengths = np.array([len(episode["action"]) for episode in episodes])
    random = np.random.default_rng(0)

    def durations(name, step):
        timed = [e | {"timestamp": np.cumsum(step(len(e["action"])))} for e in episodes]
        root = build(tmp_path / name, timed)
        return curate.score(root, "completion_time", dry_run=True).completion_time, json.dumps(curate.inspect(root))

    found, report = durations("wrong fps", lambda count: np.full(count, 1 / 15))
    np.testing.assert_allclose(found, lengths / 30, rtol=1e-6)
    assert "timestamps advance at 15" in report
    found, report = durations("irregular", lambda count: random.uniform(0.03, 0.07, count))
    np.testing.assert_allclose(found, lengths * 0.05, rtol=0.06)
    assert '"clock": "timestamps"' in report
    np.testing.assert_allclose(durations("constant", np.zeros)[0], lengths / 30, rtol=1e-6)
