"""`duplicate`, and other scores that depend on the rest of the dataset."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

import curate
from curate.scorers.copies import repeated_shares
from tests.builders import Real, build, so101_episodes
from tests.plants import copy
from tests.support import data_files


def wander(random, length=200):
    return gaussian_filter1d(random.normal(size=(length, 3)).cumsum(axis=0), 4, axis=0).astype(np.float32)


def copied(shares):
    return {episode: next(iter(parts)) for episode, parts in shares.items() if parts}


@given(st.integers(0, 10**6), st.integers(0, 80), st.integers(120, 200), st.sampled_from([0, 0.001, 0.005]))
def test_a_trimmed_and_noisy_copy_is_traced_to_its_source(seed, start, length, noise):
    random = np.random.default_rng(seed)
    paths = [wander(random) for _ in range(8)]
    part = paths[3][start : start + length]
    paths.append(part + random.normal(0, noise, part.shape) * np.ptp(part, axis=0))
    assert copied(repeated_shares(dict(enumerate(paths)))) == {8: "episode 3"}


def test_of_many_copies_one_whole_one_is_kept():
    random = np.random.default_rng(0)
    path = wander(random)
    paths = [path[:120], *[path] * 40, *(path + random.normal(0, 0.01, path.shape) for _ in range(40)), wander(random)]
    assert copied(repeated_shares(dict(enumerate(paths)))) == dict.fromkeys([0, *range(2, 81)], "episode 1")


def test_a_close_take_and_a_shared_opening_are_no_copies():
    random = np.random.default_rng(0)
    path = wander(random)
    paths = [path, path + 0.02 * wander(random), np.vstack([path[:120], path[119] + wander(random, 80)])]
    assert not copied(repeated_shares(dict(enumerate(paths))))


@pytest.mark.parametrize("noise", [0, 0.003])
def test_a_scripts_runs_are_no_copies_however_densely_they_lie(noise):
    random, time = np.random.default_rng(0), np.linspace(0, 1, 200)[:, None]
    goals = np.linspace(0, 0.3, 300)
    paths = [np.sin(time * [3, 4, 5]) + time * goal + random.normal(0, noise, (200, 3)) for goal in goals]
    assert not copied(repeated_shares(dict(enumerate(paths))))


def test_copies_among_real_takes(tmp_path):
    real, random = Real("bi_so101_v3"), np.random.default_rng(0)
    twins = [copy(real, real.episodes[7], random, 0.6), copy(real, real.episodes[20], random, noise=0.005)]
    found = curate.score(real.build(tmp_path, [*real.episodes, *twins]), "duplicate")
    assert list(found.index[found.duplicate > 0]) == list(found.index[found.duplicate > 0.9]) == [50, 51]


@pytest.fixture
def twice(tmp_path):
    """Episode 9 repeats episode 2. Each has a file of its own."""
    episodes = so101_episodes(9)
    root = build(tmp_path / "twice", [*episodes, episodes[2]], version="v2.1")
    assert list(curate.score(root, "duplicate").duplicate) == [0] * 9 + [1]
    return root


@pytest.mark.parametrize("trim", [None, "both"])
def test_a_copy_without_its_source_is_none(twice, tmp_path, trim):
    curate.select(twice, episodes="3-9", output=tmp_path / "alone", trim_idle=trim)
    alone = curate.show(tmp_path / "alone")
    assert (set(alone.duplicate), set(alone.duplicate_level)) == ({0}, {3})
    curate.select(twice, episodes="1-9", output=tmp_path / "both", trim_idle=trim)
    assert list(curate.show(tmp_path / "both").duplicate_level) == [3] * 8 + [0]


def test_an_appended_original_makes_a_copy_of_its_part(tmp_path):
    episodes = so101_episodes(8)
    part = {key: values[10:70] for key, values in episodes[7].items()}
    root = build(tmp_path / "base", [part, *episodes[:7]])
    assert not curate.score(root, "duplicate").duplicate.any()
    curate.append(root, build(tmp_path / "more", episodes[7:]))
    assert list(curate.show(root).duplicate) == [1] + [0] * 8


@pytest.mark.parametrize("manifest", [True, False])
def test_an_outside_deletion_is_followed(twice, manifest, caplog):
    data_files(twice)[2].unlink()
    if not manifest:
        (twice / "meta/curate.json").unlink()
    found = curate.show(twice)
    assert (set(found.duplicate), set(found.duplicate_level)) == ({0}, {3})
    assert "curate label --attr duplicate" in caplog.text


def test_losing_the_manifest_changes_nothing(twice, caplog):
    before = curate.show(twice)
    (twice / "meta/curate.json").unlink()
    caplog.clear()
    assert curate.show(twice).equals(before)
    assert not caplog.text


def test_a_plug_in_may_compare(v3, tmp_path):
    def against_the_shortest(lengths):
        return {episode: length - min(lengths.values()) for episode, length in lengths.items()}

    @curate.scorer(unit="frames", prefer="lower", compare=against_the_shortest)
    def extra(episode):
        return len(episode)

    lengths = np.array([len(episode["action"]) for episode in so101_episodes(12)])
    assert list(curate.score(v3, extra).extra) == list(lengths - lengths.min())
    curate.select(v3, episodes="0-5", output=tmp_path / "some")
    assert curate.show(tmp_path / "some").extra.isna().all()

    with pytest.raises(curate.CurateError, match="compare function of extra"):
        curate.score(v3, curate.scorer(unit="", prefer="lower", compare=list)(extra.function))
