"""Default references, where nothing records success."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import curate
from curate.progress.strays import strays
from tests.builders import build


def carries(count, seed, miss=0.0, to=0.0, frames=40):
    """An object goes to a goal that is elsewhere each time, or ends `miss` away from it. Columns: object, goal."""
    random, found = np.random.default_rng(seed), []
    for _ in range(count):
        start, goal, aside = random.normal([[-1], [1], [0]], [[0.2], [0.2], [1]], (3, 3))
        end = goal + [to, 0, 0] + miss * aside / np.linalg.norm(aside) + random.normal(0, 0.01, 3)
        found.append(np.hstack([np.linspace(start, end, frames), np.tile(goal, (frames, 1))]).astype(np.float32))
    return found


def dataset(root, paths):
    return build(root, [{"observation.state": each, "action": each} for each in paths], names=None, robot_type="arm")


def flagged(episodes):
    return np.flatnonzero(strays(episodes, np.zeros(6))).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_many_may_fail_by_no_more_than_the_goals_differ(seed):
    found = flagged(carries(20, seed, miss=0.4) + carries(30, seed + 10))
    assert found[:20] == list(range(20)) and len(found) <= 22


@pytest.mark.parametrize("count", [10, 20, 100])
def test_sound_episodes_are_no_strays(count):
    assert flagged(carries(count, 0)) == []


def test_a_second_ending_counts_once_it_is_common():
    assert len(flagged(carries(12, 0, to=1) + carries(28, 1))) <= 2
    assert flagged(carries(3, 0, to=1) + carries(37, 1))[:3] == [0, 1, 2]


def test_so_does_the_opposite_direction():
    def turned(count):
        return [each[::-1] for each in carries(count, 0)] + carries(30 - count, 1)

    assert flagged(turned(7)) == list(range(7))
    kept = np.setdiff1d(range(30), flagged(turned(14)))
    assert min((kept < 14).sum(), (kept >= 14).sum()) >= 7


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(0, 30), st.integers(1, 80), st.integers(1, 9), st.sampled_from([0, 1e-9, 1]))
def test_some_are_left_whatever_the_features(seed, count, width, length, scale):
    episodes = 1 + scale * np.random.default_rng(seed).normal(size=(count, length, width))
    found = strays(list(episodes), np.zeros(width) if seed % 2 else None)
    assert found.shape == (count,) and (~found).sum() >= min(count, 1)


def test_short_failures_do_not_become_the_references(tmp_path, caplog):
    root = dataset(tmp_path, carries(6, 0, miss=1, frames=38) + carries(14, 1))
    found = curate.score_progress(root, dry_run=True)
    assert found.attrs["references"] == {"pick": list(range(6, 16))}
    assert "Passed over, since they end or run unlike most: 0-5." in caplog.text
    curate.mark(root, succeeded="0-7")  # the user's word holds
    assert curate.score_progress(root, dry_run=True).attrs["references"] == {"pick": list(range(8))}


def test_a_few_known_successes_are_joined_by_the_shortest_others(tmp_path):
    root = dataset(tmp_path, carries(12, 0) + carries(2, 1, frames=45))
    curate.mark(root, succeeded="12-13")
    assert curate.score_progress(root, dry_run=True).attrs["references"] == {"pick": [*range(8), 12, 13]}


def test_rollouts_that_ran_out_of_time_do_not_outvote_the_few_successes(tmp_path):
    steps = np.arange(150)
    dithering = np.where(steps < 40, steps, 39 - abs(steps % 12 - 6))
    root = dataset(tmp_path, carries(6, 0) + [each[dithering] for each in carries(16, 1, to=-1)])
    found = curate.score_progress(root, dry_run=True)
    assert found.attrs["references"] == {"pick": list(range(6))}
    assert found.reason.isna().all() and found.completion[:6].median() > found.completion[6:].quantile(0.9)


def test_takes_cut_short_still_look_aborted_where_all_others_are_equally_long(tmp_path):
    slowing = np.r_[0:600:15, 600:800:5]  # a large reach and then small work, which could pass for being stuck
    paths = [each[slowing] for each in carries(30, 0, frames=800)]
    root = dataset(tmp_path, [each[:25] for each in paths[:6]] + paths[6:])
    found = curate.score_progress(root, dry_run=True)
    assert list(found.index[found.completion_level == -1]) == list(range(6))
    assert found.attrs["references"] == {"pick": list(range(6, 16))}
