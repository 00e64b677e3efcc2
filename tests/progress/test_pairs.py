"""Preference pairs, and their table through selecting, appending and outside edits."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import curate
from tests.builders import build, so101_episodes
from tests.progress.support import edited, take
from tests.support import cli, content, episodes_of, shared

TABLE = "meta/curate_pairs/progress.parquet"
SIDES = ("preferred", "rejected")


@pytest.fixture
def root(tmp_path):
    return edited(tmp_path / "set")


def segments(root, pairs):
    """Each pair as the values that it points at."""
    states = [episode["observation.state"] for episode in episodes_of(root)]
    sides = (zip(*(pairs[f"{side}_{part}"] for part in ("episode", "start", "length")), strict=True) for side in SIDES)
    return [tuple(states[e][a : a + n].tobytes() for e, a, n in pair) for pair in zip(*sides, strict=True)]


def stored(root):
    return pq.read_table(root / TABLE).to_pandas()


def test_the_preferred_segment_really_gets_further(root):
    progress = curate.score_progress(root, "0-7").attrs["progress"]
    found = curate.pairs(root, rollouts="14-21", sampling="rollout-rollout", length=40)
    stops = {side: 10 * (found[f"{side}_episode"] - 13) for side in SIDES}
    moving = {side: (stops[side] - found[f"{side}_start"]).clip(0, 40) for side in SIDES}
    assert np.mean(moving["preferred"] > moving["rejected"]) > 0.9
    assert (found.preferred_score - found.rejected_score > found.attrs["threshold"]).all()
    assert found.attrs["kept"][found.attrs["threshold"]] == len(found) == len(found.drop_duplicates())
    starts = [[progress[e][max(a - 1, 0)] for e, a in found[[f"{s}_episode", f"{s}_start"]].values] for s in SIDES]
    assert np.abs(np.subtract(*starts)).max() <= 0.05 + 1e-6
    assert curate.read_pairs(root).equals(found)


def test_sampling_is_seeded_and_keeps_to_tasks_and_kinds(tmp_path):
    episodes = so101_episodes(24)
    episodes[12:] = [take(each, np.arange(90).clip(max=40)) for each in episodes[12:]]
    root = build(tmp_path, episodes, tasks=["a", "b"] * 12)
    first, again, other = (
        curate.pairs(root, "0-11", rollouts="12-23", sampling="demo-rollout", seed=s) for s in (0, 0, 1)
    )
    assert first.equals(again) and not first.equals(other)
    assert (first.preferred_episode % 2 == first.rejected_episode % 2).all()
    assert ((first.preferred_episode < 12) != (first.rejected_episode < 12)).all()


def test_agreement_with_metaworlds_own_reward():
    pytest.importorskip("metaworld")
    from benchmarks.metaworld_data import replayed_rewards, reward_agreement

    root = shared("data/metaworld_mixed_v3")
    found, episodes = curate.pairs(root, "0-9", dry_run=True), episodes_of(root)[:70]
    assert len(found) >= found.attrs["candidates"] / 5
    rewards = [replayed_rewards(each["observation.environment_state"], each["action"])[0] for each in episodes]
    assert reward_agreement(found.query("preferred_episode < 70 and rejected_episode < 70"), rewards) >= 0.9


@pytest.mark.parametrize("trim", [None, "both"])
def test_select_renumbers(root, tmp_path, trim):
    found = curate.pairs(root, "0-7", length=12, threshold=0.05)
    curate.select(root, episodes="3-21", output=tmp_path / "subset", trim_idle=trim)
    kept = segments(tmp_path / "subset", stored(tmp_path / "subset"))
    among = segments(root, found.query("preferred_episode >= 3 and rejected_episode >= 3"))
    assert kept == among if trim is None else set() < set(kept) < set(among)
    assert curate.read_pairs(tmp_path / "subset").equals(stored(tmp_path / "subset"))


def test_append_renumbers_and_marks_rollouts(root, tmp_path):
    stalled = [take(each, np.arange(90).clip(max=20 + 9 * n)) for n, each in enumerate(so101_episodes(8, seed=3))]
    other = build(tmp_path / "rollouts", stalled)
    expected = [pair for each in (root, other) for pair in segments(each, curate.pairs(each, root, threshold=0.2))]
    curate.append(root, other)
    assert segments(root, stored(root)) == expected
    again = curate.pairs(root, "0-7")
    assert (
        again.attrs["sampling"] == "both" and (again[["preferred_episode", "rejected_episode"]].max(axis=1) >= 22).all()
    )


def test_a_table_made_stale_by_another_tool(root, tmp_path, caplog):
    found = curate.pairs(root, "0-7")
    renumbered = build(tmp_path / "renumbered", [{**each} for each in episodes_of(root)[2:]])
    shutil.copytree(root / "meta/curate_pairs", renumbered / "meta/curate_pairs")
    expected = segments(root, found.query("preferred_episode >= 2 and rejected_episode >= 2"))
    assert segments(renumbered, curate.read_pairs(renumbered)) == expected and "is stale" in caplog.text
    with pytest.raises(curate.CurateError, match="pairs are stale"):
        curate.push(renumbered, "me/set", dry_run=True)
    unrelated = build(tmp_path / "unrelated", so101_episodes(22, seed=7))
    shutil.copytree(root / "meta/curate_pairs", unrelated / "meta/curate_pairs")
    with pytest.raises(curate.CurateError, match="none of them"):
        curate.read_pairs(unrelated)


def test_the_command_and_dropping(root):
    original = content(root)
    assert "chosen" in cli("pairs", root, "--reference", "0-7").stdout
    records = json.loads(cli("pairs", root, "--reference", "0-7", "--json", "--dry-run").stdout)
    assert records == stored(root).to_dict("records")
    assert curate.drop(root, "pairs")["pairs"] == ["progress"]
    assert content(root) == original


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 1}, "largest margin"),
        ({"threshold": float("nan")}, "--threshold takes"),
        ({"candidates": 10**9}, "--candidates takes"),
        ({"sampling": "demo-rollout"}, "needs rollouts"),
        ({"rollouts": "8", "sampling": "rollout-rollout"}, "No task has two"),
        ({"name": "../x"}, "cannot name"),
        ({"name": "judge"}, "another producer"),
    ],
)
def test_bad_input_changes_nothing(root, options, message):
    before = content(root)
    with pytest.raises(curate.CurateError, match=message):
        curate.pairs(root, "0-7", **options)
    assert content(root) == before


def test_pairs_are_stale_while_one_of_their_references_is_a_failure(tmp_path):
    root = edited(tmp_path / "set")
    count = len(curate.pairs(root, "0-7"))
    curate.mark(root, failed="4,11")
    assert "a reference failed" in curate.inspect(root)["faults"][-1]
    with pytest.raises(curate.CurateError, match="stale"):
        curate.read_pairs(root)
    curate.select(root, episodes="8-21", output=tmp_path / "subset")
    assert not (tmp_path / "subset/meta/curate_pairs").exists()
    curate.append(root, build(tmp_path / "more", so101_episodes(2, seed=9)))
    curate.mark(root, succeeded="4")
    assert len(curate.read_pairs(root)) == count
    curate.drop(root, all=True)
    assert not (root / "meta/curate_pairs").exists()


def test_a_reference_is_known_when_trimmed_and_told_from_its_copy(tmp_path):
    episodes = [take(each, np.arange(-30, len(each["action"])).clip(0)) for each in so101_episodes(10)]
    root = build(tmp_path / "set", [*episodes, episodes[2], take(episodes[9], np.arange(120).clip(max=70))])
    curate.mark(root, failed="10")
    assert len(curate.pairs(root, "0-7", threshold=0)) == len(curate.read_pairs(root))
    curate.select(root, output=tmp_path / "trimmed", trim_idle="start")
    assert len(curate.read_pairs(tmp_path / "trimmed"))
    curate.mark(tmp_path / "trimmed", failed="4")
    with pytest.raises(curate.CurateError, match="stale"):
        curate.read_pairs(tmp_path / "trimmed")


def test_it_does_not_guess_between_two_scores_of_progress(tmp_path):
    root = edited(tmp_path / "set")
    for name, panel in (("early", "0-4"), ("late", "3-7")):
        curate.score_progress(root, panel, name=name)
    with pytest.raises(curate.CurateError, match="several scores of progress"):
        curate.pairs(root)
