"""`select --output`."""

import json

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

import curate
from tests import videos
from tests.builders import build, so101_episodes
from tests.support import data_files, edit_json, edit_parquet, file_bytes, frames, read_json, shared, task_texts
from tests.test_writing import REAL, expected_stats
from tests.videos import decode

NUMBERING = {"index", "episode_index", "frame_index", "task_index", "annotation.human.action.task_description"}
NUMBERING |= {"annotation.human.validity"}


def of_episode(table, number):
    return table.filter(np.array(table["episode_index"]) == number)


@pytest.mark.parametrize("name", REAL.split())
def test_every_real_dataset_gives_a_subset_with_its_frames(real, tmp_path, name):
    root, out = real(name), tmp_path / "out"
    scored = curate.score(root, "jerk")
    kept = list(scored.episode_index[:12][::-3][::-1])
    assert list(curate.select(root, episodes=kept, output=out).new_index) == list(range(len(kept)))
    source, subset = frames(root), frames(out)
    same = [key for key in source.column_names if key not in NUMBERING]
    for new, old in enumerate(kept):
        assert of_episode(subset, new).select(same).equals(of_episode(source, old).select(same))
    assert subset["index"].to_pylist() == list(range(len(subset)))
    assert task_texts(out) == [
        text for text, e in zip(task_texts(root), source["episode_index"].to_pylist(), strict=True) if e in kept
    ]
    report = curate.inspect(out)
    assert report["version"] == read_json(root / "meta/info.json")["codebase_version"]
    assert not [fault for fault in report["faults"] if "listed" in fault or "info.json" in fault]


def test_stats_come_from_the_kept_frames(small, tmp_path):
    curate.select(small, episodes="2,5-7", output=tmp_path / "out")
    table, totals = frames(tmp_path / "out"), read_json(tmp_path / "out/meta/stats.json")
    if (path := tmp_path / "out/meta/episodes_stats.jsonl").exists():
        last = json.loads(path.read_text().splitlines()[-1])["stats"]["action"]
    else:
        row = pq.read_table(tmp_path / "out/meta/episodes").to_pylist()[-1]
        last = {key.split("/")[-1]: value for key, value in row.items() if key.startswith("stats/action/")}
    for stats, rows in ((totals["action"], table), (last, of_episode(table, 3))):
        expected = expected_stats(np.array(rows["action"].to_pylist())[:, 0])
        assert {name: values[0] for name, values in stats.items()} == pytest.approx(expected)
    assert totals["index"]["max"] == [len(table) - 1]


def test_labels_edges_panels_and_origins_are_carried(small, tmp_path, caplog):
    out = tmp_path / "out"
    curate.mark(small, succeeded="0-5")
    curate.panel(small, "trusted", "0-11")
    curate.score(small, "jerk")
    before = curate.label(small, "jerk", prompt=True)
    (small / "images").mkdir()
    (small / "images/episode_0.png").write_bytes(b"a face")
    (small / "README.md").write_text("card")
    kept = curate.select(small, where="jerk_level >= 2", output=out)
    curate.score(out, "speed")

    after = curate.show(out)
    assert after[["jerk", "jerk_level", "success"]].equals(kept[["jerk", "jerk_level", "success"]])
    assert after.attrs["labels"]["jerk"] == before.attrs["labels"]["jerk"]
    assert set(task_texts(out)) == {"pick (quality level: 2)", "pick (quality level: 3)"}
    assert curate.panel(out, "trusted") == list(range(6))
    origins = read_json(out / "meta/curate.json")["origins"]
    assert [origin["episode_index"] for origin in origins.values()] == list(kept.episode_index)
    assert str(tmp_path) not in (out / "meta/curate.json").read_text()
    assert ((out / "README.md").exists(), (out / "images").exists()) == (True, False)
    assert "Left behind what may describe other episodes: images" in caplog.text
    before = file_bytes(out)
    with pytest.raises(curate.CurateError, match="already has content"):
        curate.select(small, episodes="1", output=out)
    assert file_bytes(out) == before


@pytest.mark.parametrize(("ends", "first", "last"), [("start", 40, None), ("end", 0, -25), ("both", 40, -25)])
def test_trimming_cuts_the_idle_frames_and_leaves_no_stale_score(tmp_path, ends, first, last):
    episodes = [
        {key: np.pad(values, [(40, 25), (0, 0)], "edge") for key, values in e.items()} for e in so101_episodes(6)
    ]
    episodes = [e | {"next.done": np.arange(len(e["action"]))[::-1] == 0} for e in episodes]
    root, out = build(tmp_path / "padded", episodes), tmp_path / "out"
    before = curate.score(root, "idle_start,idle_end,jerk")
    curate.label(root, "jerk", segments=True)
    curate.select(root, output=out, trim_idle=ends)
    table = of_episode(frames(out), 1)
    np.testing.assert_array_equal(table["action"].to_pylist(), np.float32(episodes[1]["action"][first:last]))
    np.testing.assert_array_equal(table["timestamp"], np.float32(np.arange(len(table)) / 30))
    assert list(np.flatnonzero(table["next.done"])) == [len(table) - 1]
    after = curate.show(out)
    np.testing.assert_allclose(after.idle_start, (40 - first) / 30, atol=1e-6)
    np.testing.assert_allclose(after.idle_end, 0 if last else 25 / 30, atol=1e-6)
    assert after[["jerk", "jerk_level"]].equals(before[["jerk", "jerk_level"]])


def pictures(path):
    return [picture.tobytes() for picture in decode(path)[1]]


@pytest.mark.parametrize(
    ("name", "version"), [("g1_v3", "v3.0"), ("g1_v3", "v2.1"), ("cr5_v21", "v2.1"), ("cr5_v21", "v3.0")]
)
def test_the_videos_hold_the_kept_frames_and_no_others(tmp_path, name, version):
    root, out = shared(f"data/{name}"), tmp_path / "out"
    curate.select(root, episodes="1,3-4", output=out, trim_idle="both", format=version)
    source = [picture for path in sorted(root.rglob("*.mp4"))[:5] for picture in pictures(path)]
    starts = np.searchsorted(frames(root)["episode_index"], range(5))
    expected = [
        picture
        for origin in read_json(out / "meta/curate.json")["origins"].values()
        for picture in source[starts[origin["episode_index"]] :][slice(*origin["frames"])]
    ]
    assert len(expected) == len(frames(out)) < np.isin(frames(root)["episode_index"], [1, 3, 4]).sum()
    assert [picture for path in sorted(out.rglob("*.mp4")) for picture in pictures(path)] == expected


def test_whole_videos_are_linked(real, tmp_path):
    root = real("cr5_v21")
    curate.select(root, episodes="7", output=tmp_path / "out")
    assert next((tmp_path / "out").rglob("*.mp4")).samefile(next(root.rglob("episode_000007.mp4")))


def test_a_v21_export_tells_groot_what_the_columns_are(tmp_path):
    curate.select(shared("data/g1_v3"), episodes="0", output=tmp_path / "out", format="v2.1")
    modality = read_json(tmp_path / "out/meta/modality.json")
    spans = {"left_arm": (0, 7), "right_arm": (7, 14), "left_gripper": (14, 20), "right_gripper": (20, 26)}
    for role in ("state", "action"):
        assert {name: (group["start"], group["end"]) for name, group in modality[role].items()} == spans
    assert modality["video"] == {"cam_high": {"original_key": "observation.images.cam_high"}}


def test_a_codec_that_cannot_be_cut_changes_for_the_whole_camera(tmp_path):
    episodes = so101_episodes(2, length=(40, 41))
    episodes[0] = {key: np.pad(values, [(17, 0), (0, 0)], "edge") for key, values in episodes[0].items()}
    root = build(tmp_path / "old", episodes, version="v2.1")
    camera = {"dtype": "video", "shape": [64, 96, 3], "info": {"video.codec": "mpeg4"}}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front=camera))
    (root / "videos/chunk-000/front").mkdir(parents=True)
    for number, count in enumerate((57, 40)):
        videos.write_video(root / f"videos/chunk-000/front/episode_{number:06d}.mp4", videos.pictures(count), "mpeg4")
    curate.select(root, output=tmp_path / "out", trim_idle="start")
    assert read_json(tmp_path / "out/meta/info.json")["features"]["front"]["info"]["video.codec"] == "h264"
    for old, new in zip(sorted(root.rglob("*.mp4")), sorted((tmp_path / "out").rglob("*.mp4")), strict=True):
        assert pictures(new) == pictures(old)[-40:]
        with av.open(new) as video:
            assert video.streams.video[0].codec.name == "h264"


def test_trimming_keeps_rewards_and_annotations_in_step(tmp_path):
    episodes = [
        {k: np.pad(values, [(30, 30), (0, 0)], "edge") for k, values in e.items()}
        for e in so101_episodes(5, length=(60, 61))
    ]
    root = build(
        tmp_path / "set",
        [e | {"next.reward": 1.0 * (np.arange(120) == 89)} for e in episodes],
        tasks=["wait", *["pick"] * 4],
    )
    rows = [{"content": "reach", "timestamp": 0.0}, {"content": "grasp", "timestamp": 50 / 30}]
    tasks = np.arange(600) >= 20

    def annotate(table):
        table = table.set_column(table.column_names.index("task_index"), "task_index", [tasks.astype(int)])
        return table.append_column("language_persistent", [[rows] * len(table)])

    edit_parquet(data_files(root)[0], annotate)
    edit_parquet(
        root / "meta/episodes/chunk-000/file-000.parquet",
        lambda t: t.append_column("subtask_end_frames", [[[49, 119]] * 5]),
    )
    curate.score(root, "jerk", by="task")
    curate.select(root, output=tmp_path / "out", trim_idle="both")
    table = of_episode(frames(tmp_path / "out"), 0)
    assert list(np.flatnonzero(table["next.reward"])) == [59]
    begins = table["language_persistent"][0].as_py()[1]["timestamp"]
    assert np.searchsorted(table["timestamp"], begins) == 20
    assert pq.read_table(tmp_path / "out/meta/episodes")["subtask_end_frames"][0].as_py() == [19, 59]


def test_nothing_of_a_dropped_task_travels(tmp_path):
    root = build(tmp_path / "set", so101_episodes(8), version="v2.1", tasks=["pick", "hand pills to Mrs Smith"] * 4)
    (root / "meta/annotations.json").write_text('{"1": "Smith"}')
    curate.score(root, "jerk")
    curate.label(root, "jerk", prompt=True)
    curate.select(root, where="task == 'pick'", output=tmp_path / "out")
    assert not [name for name, data in file_bytes(tmp_path / "out").items() if b"Smith" in data]
