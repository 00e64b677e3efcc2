"""Datasets as arrays, and the policy that trains on them."""

import numpy as np
import pytest

import curate
from tests.support import data_files, edit_parquet, episodes_of, shared, task_texts

OPTIONS = {"fps": 10, "task": "push"}


def rollouts(count=3, camera=False):
    random = np.random.default_rng(0)
    for length in range(12, 12 + count):
        episode = {"observation.state": random.normal(size=(length, 3)), "action": random.normal(size=(length, 2))}
        episode |= {"next.success": np.arange(length) == 12, "next.reward": random.random(length)}
        episode |= {"stage": np.arange(length)[:, None] // 4}
        if camera:
            episode["observation.image"] = np.uint8(
                np.ones((length, 32, 48, 3)) * [10, 0, 5] * np.c_[:length][..., None, None]
            )
        yield episode


@pytest.mark.parametrize("name", ["pusht_human_v3", "cr5_v21"])
def test_real_datasets_read_as_stored(name):
    found, truth = curate.read_episodes(shared(f"data/{name}")), episodes_of(shared(f"data/{name}"))
    assert list(found) == list(range(len(truth)))
    for episode, expected in zip(found.values(), truth, strict=True):
        for key, values in expected.items():
            np.testing.assert_array_equal(episode[key], values)


def test_what_is_written_reads_back(tmp_path):
    given = list(rollouts(camera=True))
    given[1]["task"] = "pull"
    root = curate.write_episodes(tmp_path / "new", iter(given), names={"action": ["x", "y"]}, **OPTIONS)
    assert task_texts(root) == ["push"] * 12 + ["pull"] * 13 + ["push"] * 14
    found = curate.read_episodes(root, given[0], episodes="1-2", size=(48, 32))
    assert list(found) == [1, 2]
    for index, episode in found.items():
        np.testing.assert_array_equal(episode["action"], np.float32(given[index]["action"]))
        np.testing.assert_array_equal(episode["next.success"], given[index]["next.success"], strict=True)
        np.testing.assert_array_equal(episode["stage"], given[index]["stage"][:, 0], strict=True)
        np.testing.assert_allclose(episode["observation.image"], given[index]["observation.image"], atol=4.5)


def test_lerobot_reads_what_is_written(tmp_path):
    pytest.importorskip("lerobot")
    from tests.trainer import load

    given = list(rollouts(camera=True))
    item = load(curate.write_episodes(tmp_path / "new", given, **OPTIONS))[12 + 12]
    assert (item["episode_index"], item["task"], item["next.success"], item["stage"]) == (1, "push", True, 3)
    np.testing.assert_array_equal(item["action"], np.float32(given[1]["action"][12]))
    np.testing.assert_allclose(item["observation.image"].mean(dim=(1, 2)) * 255, [120, 0, 60], atol=4.5)


def test_written_rollouts_can_be_appended(v3, tmp_path):
    episodes = list(curate.read_episodes(v3).values())
    curate.score(v3, "jerk")
    changed = [episode | {"action": episode["action"] + 1} for episode in episodes[:2]]
    changed = [episode | {"next.success": episode["frame_index"] == 80 + 99 * n} for n, episode in enumerate(changed)]
    added = curate.append(v3, curate.write_episodes(tmp_path / "new", changed, fps=30, task="pick")).attrs["added"]
    assert added == {0: 12}
    levels = curate.read_episodes(v3, "curate.jerk_level")
    assert [episode["curate.jerk_level"][0] for episode in levels.values()] == list(curate.show(v3)["jerk_level"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action": np.zeros((5, 2))}, "one length"),
        ({"action": np.zeros((13, 3))}, "differ in action"),
        ({"action": np.full((13, 2), np.nan)}, "NaN"),
        ({"action": np.full((13, 2), 1e40)}, "infinity"),
        ({"action": [[1], [1, 2]]}, "not an array"),
        ({"note": ["text"] * 13}, "must be numbers"),
        ({"camera": np.zeros((13, 3, 32, 32), np.uint8)}, "height, width, 3"),
        ({"a/b": np.zeros(13)}, "no /"),
    ],
)
def test_a_bad_episode_leaves_nothing(tmp_path, change, message):
    first, second = rollouts(2)
    with pytest.raises(curate.CurateError, match=message):
        curate.write_episodes(tmp_path / "new", [first, second | change], **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_refusals(v3, tmp_path):
    for call, message in [
        (lambda: curate.write_episodes(v3, rollouts(), **OPTIONS), "does not overwrite"),
        (lambda: curate.write_episodes(tmp_path / "new", [], **OPTIONS), "no episodes"),
        (lambda: curate.write_episodes(tmp_path / "new", rollouts(), fps=29.97, task=""), "whole number"),
        (
            lambda: curate.write_episodes(tmp_path / "new", rollouts(), names={"action": ["x"]}, **OPTIONS),
            "names has 1",
        ),
        (lambda: curate.read_episodes(v3, "actoin"), "Did you mean action"),
        (lambda: curate.read_episodes(v3, episodes=[99]), "no episode 99"),
    ]:
        with pytest.raises(curate.CurateError, match=message):
            call()


def test_stale_levels_are_not_handed_out(v3):
    curate.score(v3, "jerk")
    edit_parquet(data_files(v3)[0], lambda table: table.set_column(1, "observation.state", table["action"]))
    assert len(curate.read_episodes(v3, "action")) == 12
    with pytest.raises(curate.CurateError, match="curate label --attr jerk"):
        curate.read_episodes(v3)


def test_the_policy_learns_both_modes_in_their_units():
    """Under autocast too, whose cache of weights would otherwise stop the learning."""
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    observations, sides = random.uniform(100, 200, (2000, 1)), random.choice([-80, 80], (2000, 1))
    chunks, before = (observations + sides)[:, None].repeat(2, axis=1), torch.get_rng_state()
    with torch.autocast("cpu"):
        policy = curate.ChunkPolicy(observations, chunks, width=32).fit(observations, chunks, 600, learning_rate=1e-2)
    offsets = policy.sample(observations, torch.Generator().manual_seed(0))[:, 1] - observations
    assert np.mean(abs(abs(offsets) - 80) < 15) > 0.85
    assert 0.4 < np.mean(offsets > 0) < 0.6
    assert torch.equal(before, torch.get_rng_state())
    with pytest.raises(curate.CurateError, match="shape"):
        policy.sample(np.zeros((4, 2)))
