"""Stock lerobot is the judge of everything written."""

import shutil

import numpy as np
import pyarrow as pa
import pytest

import curate
from tests.support import data_files, edit_parquet, frames

pytest.importorskip("lerobot")

from lerobot.datasets import dataset_tools
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from tests.trainer import load, train


@pytest.fixture
def labelled(real):
    """With failed and undefined episodes, and values that vary by frame."""
    root = real("metaworld_mixed_v3")

    def fail_a_read(table):
        states = table["observation.state"].to_pylist()
        states[10] = [-1.0] * 4
        return table.set_column(0, "observation.state", pa.array(states, table.schema.field("observation.state").type))

    edit_parquet(data_files(root)[0], fail_a_read)
    curate.mark(root, failed="3,7")
    assert list(curate.score(root, "jerk,speed").jerk_level[[0, 3]]) == [-2, -1]
    curate.label(root, "eef_speed", segments=True)
    return root


def test_it_loads_and_filters(labelled):
    shown = curate.show(labelled)
    item = load(labelled)[0]
    assert (item["curate.jerk"].item(), item["curate.jerk_level"].item()) == (shown.jerk.max(), -2)
    best = load(labelled, episode_filter=lambda episode: episode["curate.jerk_level"] == 3)
    assert sorted(best.episodes) == list(shown.episode_index[shown.jerk_level == 3])
    assert best[0]["curate.jerk_level"] == 3


def test_it_splits_merges_deletes_and_trains(labelled, tmp_path):
    before = curate.show(labelled)
    parts = dataset_tools.split_dataset(
        load(labelled), {"a": list(range(30)), "b": list(range(30, 50))}, tmp_path / "split"
    )
    curate.score(parts["b"].root, "jerk")  # with other edges, it must still merge
    merged = dataset_tools.merge_datasets(
        [load(parts[name].root) for name in "ba"], "local/merged", tmp_path / "merged"
    )
    result = dataset_tools.delete_episodes(merged, [0, 1], tmp_path / "deleted").root
    assert not any(column.null_count for column in frames(result).columns)
    train(curate.select(result, where="length > 0").attrs["command"], tmp_path / "run", batch_size=64)

    kept = before.iloc[[*range(32, 50), *range(30)]]
    np.testing.assert_allclose(curate.show(result).jerk, kept.jerk, rtol=1e-6)
    np.testing.assert_array_equal(curate.show(result).success, kept.success)
    levels = curate.label(result, "jerk").jerk_level
    assert np.ptp(np.bincount(levels[levels >= 0])) <= 1
    assert len(load(result, episode_filter=lambda episode: episode["curate.speed_level"] == 3).episodes) >= 10
    curate.drop(result, all=True)
    assert not [key for key in load(result)[0] if "curate" in key]


def test_recording_resumes_after_drop_and_marks_come_back(real):
    root = real("pusht_human_v3")
    curate.score(root, "jerk")
    curate.mark(root, failed=[5])
    saved = curate.drop(root, all=True)["saved"]
    recorder = LeRobotDataset.resume("local/test", root=root)
    for step in range(40):
        values = np.float32([step, 2 * step, 1])
        frame = {"observation.state": values[:2], "observation.environment_state": values, "action": values[:2]}
        recorder.add_frame(frame | {"task": "Push."})
    recorder.save_episode()
    recorder.finalize()
    assert list(curate.mark(root, saved).dropna(subset="success").episode_index) == [5]
    assert len(curate.score(root, "jerk")) == load(root).num_episodes == 207


def test_a_labelled_v21_dataset_converts(real):
    from lerobot.scripts.convert_dataset_v21_to_v30 import convert_dataset

    root = real("cr5_v21")
    expected = curate.score(root, "jerk")
    convert_dataset("local/test", root=root, push_to_hub=False)
    assert load(root).hf_dataset[0]["curate.jerk"].item() == expected.jerk[0]
    assert curate.show(root).equals(expected)


def test_videos_still_play(real, tmp_path):
    root = real("g1_v3")
    original = load(shutil.copytree(root, tmp_path / "original"))[500]
    curate.score(root, "jerk")
    assert load(root)[500]["observation.images.cam_high"].equal(original["observation.images.cam_high"])


def test_the_demo_is_a_lerobot_dataset(tmp_path):
    found = curate.demo(tmp_path / "demo")
    dataset = load(tmp_path / "demo")
    assert dataset[len(dataset) - 1]["observation.images.front"].shape == (3, 192, 256)
    assert dataset[0]["curate.jerk"].item() == found.jerk[0]
    assert dataset_tools.delete_episodes(dataset, [16], tmp_path / "fewer").num_episodes == 23
