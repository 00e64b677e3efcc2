"""Every route from a label to a trainer, proved with the real one."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import curate
from tests.builders import build, so101_episodes
from tests.support import content, frames, read_json, shared, task_texts

pytest.importorskip("lerobot")

import datasets
import torch
from lerobot.datasets import dataset_tools, load_scores
from lerobot.processor.converters import batch_to_transition, transition_to_batch
from lerobot.rewards import RABCWeights

from tests.tiny_smolvla import save_backbone
from tests.trainer import load, train

CAMERA = "observation.images.cam_high"


@pytest.fixture(scope="module")
def demo_source(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo")
    curate.demo(root)
    return root


@pytest.fixture
def demo(demo_source, tmp_path):
    return shutil.copytree(demo_source, tmp_path / "my demo")


def seen(batches, key):
    return torch.cat([batch[key] for batch in batches]).tolist()


def test_the_printed_command_trains_on_the_selection_alone(demo, tmp_path):
    kept = curate.select(demo, by="jerk", top="25%")
    episodes = set(seen(train(kept.attrs["command"], tmp_path / "run"), "episode_index"))
    assert len(episodes) > 3
    assert episodes <= set(kept.episode_index)


def test_a_trimmed_subset_is_in_step_with_its_video_and_trains(real, tmp_path):
    root = real("g1_v3")
    curate.score(root, "jerk")
    kept = curate.select(root, by="jerk", top=6, trim_idle="both", output=tmp_path / "best")
    source, subset = load(root), load(tmp_path / "best")
    origins = read_json(tmp_path / "best/meta/curate.json")["origins"].values()
    assert any(origin["frames"][0] for origin in origins)
    for new, origin in zip(subset.meta.episodes, origins, strict=True):
        first = source.meta.episodes[origin["episode_index"]]["dataset_from_index"] + origin["frames"][0]
        for step in (0, 1, new["length"] - 1):
            ours, theirs = subset[new["dataset_from_index"] + step], source[first + step]
            assert all(ours[key].equal(theirs[key]) for key in (CAMERA, "action"))
    train(kept.attrs["command"], tmp_path / "run", batch_size=2)
    assert dataset_tools.delete_episodes(subset, [0], tmp_path / "fewer").num_episodes == 5


def test_the_level_reaches_a_smolvla_as_text(demo, tmp_path):
    levels = curate.label(demo, "jerk", prompt=True).jerk_level
    tokenizer, options = save_backbone(tmp_path / "vlm", set(task_texts(demo)))
    batches = train(curate.select(demo, where="jerk_level >= 0").attrs["command"], tmp_path / "run", options)
    for episode, tokens in zip(
        seen(batches, "episode_index"), seen(batches, "observation.language.tokens"), strict=True
    ):
        assert tokenizer.decode(tokens, skip_special_tokens=True).endswith(f"quality level : {levels[episode]} )")


def test_prompts_survive_lerobots_edits(real, tmp_path):
    root = real("pusht_human_v3")
    curate.score(root, "jerk")
    curate.label(root, "jerk", prompt=True)
    parts = dataset_tools.split_dataset(load(root), {"a": list(range(9)), "b": list(range(9, 20))}, tmp_path / "split")
    curate.label(parts["b"].root, "jerk")
    merged = dataset_tools.merge_datasets(
        [load(parts[name].root) for name in "ba"], "local/test", tmp_path / "merged"
    ).root
    level = curate.label(merged, "jerk").jerk_level[19]
    plain = "Push the T-shaped block onto the target."
    assert load(merged)[len(frames(merged)) - 1]["task"] == f"{plain} (quality level: {level})"
    curate.drop(merged, all=True)
    assert list(load(merged).meta.tasks.index) == [plain] == [load(merged)[0]["task"]]


def test_weights_from_a_selection(demo, tmp_path):
    result = curate.weights(demo, by="jerk", top="50%")
    dataset = load(demo, result["repo_id"])
    assert len(load_scores(dataset, "curate")) == len(dataset)
    weights, _ = RABCWeights(dataset, "curate", "progress").compute_batch_weights({"index": np.arange(len(dataset))})
    episodes = np.array(frames(demo)["episode_index"])
    inner, kept = np.diff(episodes, append=-1) == 0, np.isin(episodes, result["episodes"])
    assert result["episodes"] == list(curate.select(demo, by="jerk", top="50%").episode_index)
    assert (weights[inner & kept] == weights.max()).all()
    assert not weights[inner & ~kept].any()
    assert weights[~inner].max() < 0.3 * weights.max()
    train(result["command"], tmp_path / "run", save_backbone(tmp_path / "vlm", set(task_texts(demo)))[1])


def test_weights_from_progress(tmp_path):
    episodes = [e | {"curate.progress": np.linspace(0, 1, len(e["action"]))} for e in so101_episodes(3)]
    root = build(tmp_path / "set", episodes)
    original = content(root)
    table = datasets.Dataset.from_parquet(curate.weights(root)["file"]).data
    assert table["progress"].to_pylist() == frames(root)["curate.progress"].to_pylist()
    with pytest.raises(curate.CurateError, match="no column action with one number"):
        curate.weights(root, progress="action")
    curate.drop(root, all=True)
    assert content(root) == original


def test_an_appended_dataset_loads_trains_and_can_be_edited(demo, tmp_path):
    curate.demo(tmp_path / "rollouts", seed=1)
    curate.mark(tmp_path / "rollouts", failed="3-23", succeeded="rest")
    curate.label(demo, "speed", prompt=True)
    found = curate.append(demo, tmp_path / "rollouts")
    grown, rollouts = load(demo), load(tmp_path / "rollouts")
    ours, theirs = grown[len(grown) - 1], rollouts[rollouts.meta.episodes[2]["dataset_to_index"] - 1]
    assert ours["observation.images.front"].equal(theirs["observation.images.front"])
    assert ours["task"].endswith(f"(quality level: {found.speed_level[26]})")
    assert sorted(load(demo, episode_filter=lambda row: row["curate.success_level"] >= 0).episodes) == [24, 25, 26]
    curate.label(demo, "speed", prompt=False)
    assert set(
        seen(train(curate.select(demo, episodes="24-26").attrs["command"], tmp_path / "run"), "episode_index")
    ) == {24, 25, 26}
    assert dataset_tools.delete_episodes(load(demo), [0, 25], tmp_path / "fewer").num_episodes == 25


@pytest.mark.parametrize("loader", ["lerobot", "datasets"])
def test_your_own_loop(real, loader):
    root = real("pusht_human_v3")
    curate.mark(root, failed="0-20")
    curate.score(root, "jerk")
    if loader == "lerobot":
        dataset = load(root, episodes=list(range(10, 90)))
    else:
        dataset = datasets.load_dataset("parquet", data_dir=str(root / "data"), split="train").with_format("torch")
    sampler = curate.LevelSampler(dataset, "jerk", weights=[0, 1, 1, 6])
    batch = curate.with_levels(next(iter(torch.utils.data.DataLoader(dataset, 2000, sampler=sampler))), "jerk")
    levels = np.array(getattr(dataset, "hf_dataset", dataset).data["curate.jerk_level"])
    expected = np.bincount(levels[levels >= 0]) * [0, 1, 1, 6]
    np.testing.assert_allclose(
        np.bincount(batch["observation.jerk_level"]) / 2000, expected / expected.sum(), atol=0.03
    )
    assert list(sampler) != list(sampler)

    assert {"observation.jerk_level", "curate.jerk_level"} & transition_to_batch(batch_to_transition(batch)).keys() == {
        "observation.jerk_level"
    }


OLD_LOADER = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
dataset = LeRobotDataset("local/test", root=sys.argv[1], video_backend="pyav")
item = dataset[len(dataset) - 1]
picture = (item[sys.argv[2]] * 255).round().long()
print(json.dumps([dataset.num_episodes, item["task"], item["curate.jerk_level"].item(), picture.sum().item()]))
"""


@pytest.mark.parametrize("name", ["g1_v3", "g1_v21"])
def test_lerobot_0_3_loads_a_v21_export(tmp_path, name):
    python = os.environ.get("LEROBOT_0_3_PYTHON")
    if not python:
        pytest.skip("needs LEROBOT_0_3_PYTHON, an interpreter with lerobot 0.3")
    curate.score(shared(f"data/{name}"), "jerk", output=tmp_path / "scored")
    curate.label(tmp_path / "scored", "jerk", prompt=True)
    for version in ("v2.1", "v3.0"):
        curate.select(tmp_path / "scored", episodes="1,2", output=tmp_path / version, format=version, trim_idle="both")
    done = subprocess.run([python, "-c", OLD_LOADER, tmp_path / "v2.1", CAMERA], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    new = load(tmp_path / "v3.0")
    item = new[len(new) - 1]
    picture = (item[CAMERA] * 255).round().long().sum().item()
    assert "quality level" in item["task"]
    assert json.loads(done.stdout) == [2, item["task"], item["curate.jerk_level"].item(), picture]
