"""The list of episodes to look at first."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curate
from curate.commands.flags.basis import Peers
from curate.commands.flags.checks import Checker
from curate.commands.flags.listing import Checks, flag_episodes
from curate.commands.workspace import open_workspace
from curate.labels.label import INFLUENCE, PROGRESS, Label
from curate.labels.levels import Binning
from tests.builders import build, so101_episodes
from tests.support import shared

STATE = "observation.state"


def listed(root, *labels):
    """The page's own pass, which borrows from the survey, must measure what a full one does."""
    with open_workspace(root) as space:
        space.read(visitors=[full := Checks(space)])
    checks = Checker()(space)
    np.testing.assert_array_equal(checks.columns, full.columns)
    assert checks.copies == full.copies
    for label in labels:
        space.put(label)
    space.screen()
    return {each.episode: "; ".join(r.text for r in each.reasons) for each in flag_episodes(space, checks)}


def take(episode, rows):
    return {key: values[rows] for key, values in episode.items()}


def shaken(episode, size=0.5):
    return episode | {STATE: episode[STATE] + size * np.sin(0.8 * np.arange(len(episode[STATE])))[:, None]}


def test_each_fault_is_put_in_words_and_in_order_with_nothing_stored(tmp_path):
    episodes = so101_episodes(24, length=(100, 101))
    episodes[1] = take(episodes[1], np.r_[[0] * 60, :100])
    episodes[2] = take(episodes[2], np.r_[:100, [99] * 126])
    episodes[3] = take(episodes[3], np.r_[:50, [50] * 90, 50:100])
    episodes[4] = shaken(episodes[4])
    episodes[5] = take(episodes[5], np.r_[:40])
    episodes[6] = episodes[0]
    episodes[7][STATE][30, 2] = np.nan
    expected = {
        7: ".*NaN.*",
        6: "a copy of episode 0",
        5: "it looks aborted.*",
        4: r"jerk [0-9.]+x the task's median",
        2: r"4\.2 s idle at the end",
        1: r"2\.0 s idle at the start",
        3: r"a pause of 3\.0 s",
    }
    found = listed(build(tmp_path, episodes))
    assert list(found) == list(expected)
    assert all(re.fullmatch(expected[episode], text) for episode, text in found.items()), found

    curate.mark(tmp_path, failed=[5])
    assert list(listed(tmp_path)) == [7, 6, 4, 2, 1, 3]


def test_an_episode_is_compared_within_its_task(tmp_path):
    episodes = [shaken(episode) if n >= 13 else episode for n, episode in enumerate(so101_episodes(20))]
    found = listed(build(tmp_path, episodes, tasks=["pick"] * 14 + ["stir"] * 5 + ["wave"]))
    assert set(found) == {13, 19}
    assert found[19].endswith("the dataset's median")


def test_stored_labels_add_their_reasons(v3):
    def label(name, producer, prefer, values, runs=None):
        return Label(name, np.array(values, np.float32), producer, "", Binning(prefer), runs=runs)

    usual, runs = np.linspace(0.9, 1, 11), np.ones(12, int)
    assert listed(
        v3,
        label("completion", PROGRESS, "higher", [0.4, *usual], runs),
        label("influence", INFLUENCE, "higher", [*usual, 0.1], runs),
        label("tracking_error", "score:tracking_error", "lower", [1] * 5 + [5] + [1] * 6),
        label("operator", "mark", "lower", [1] * 11 + [9]),
    ) == {
        0: "progress stops at 40%",
        11: "influence far below the task's median",
        5: "tracking_error 5.0x the task's median",
    }


def test_a_video_is_missed_only_where_others_have_one():
    assert sum("has no video file" in text for text in listed(shared("data/g1_v21")).values()) == 7
    assert not listed(shared("data/franka_sim_v21"))


@pytest.mark.parametrize("count", [1, 2])
def test_datasets_with_next_to_nothing_in_them(tmp_path, count):
    assert not listed(build(tmp_path / "few", so101_episodes(count)))
    short = listed(build(tmp_path / "short", so101_episodes(count, length=(2, 4))))
    assert list(short.values()) == ["it is too short: under 8 frames"] * count
    assert not listed(
        build(tmp_path / "armless", [{"next.reward": np.arange(20.0), "action": np.ones((20, 1))}] * count)
    )


@given(st.lists(st.tuples(st.integers(-1, 2), st.floats(-9, 9) | st.just(np.nan)), min_size=1, max_size=40))
def test_medians_agree_with_numpy(rows):
    tasks, values = map(np.array, zip(*rows, strict=True))
    for task, median in zip(tasks, Peers(tasks).medians(values), strict=True):
        own, everyone = values[(tasks == task) & ~np.isnan(values)], values[~np.isnan(values)]
        peers = own if task >= 0 and len(own) >= 5 else everyone
        assert median == pytest.approx(np.median(peers)) if len(peers) else np.isnan(median)
