"""Rankings that are right by default, on real recordings with planted faults."""

import functools

import numpy as np
import pytest
from scipy.stats import spearmanr

import curate
from tests.builders import SO_NAMES, Real, build, so101_episodes
from tests.plants import STATE, auroc, cut_every_fifth, freeze, pad, shake

HUMAN = ["bi_so101_v3", "g1_v21", "cr5_v21", "pusht_human_v3"]

load = functools.cache(Real)


def score(root, attr, **options):
    return curate.score(root, attr, dry_run=True, **options)


@pytest.mark.parametrize("name", HUMAN)
@pytest.mark.parametrize("hertz", [None, 4])
def test_planted_shake_is_caught(tmp_path, name, hertz):
    real, random = load(name), np.random.default_rng(0)
    episodes = [shake(real, e, random, hertz) if n % 3 == 0 else e for n, e in enumerate(real.episodes)]
    found = score(real.build(tmp_path, episodes), "jerk,sparc")
    shaken = found.episode_index % 3 == 0
    assert auroc(found.jerk[shaken], found.jerk[~shaken]) >= 0.95
    assert auroc(found.sparc[~shaken], found.sparc[shaken]) >= 0.9


@pytest.mark.parametrize("name", [*HUMAN, "metaworld_mixed_v3"])
def test_a_freeze_is_a_pause_and_does_not_look_smooth(tmp_path, name):
    real = load(name)
    attrs = "jerk,pauses,completion_time"
    before, after = (
        score(real.root, attrs),
        score(real.build(tmp_path, [freeze(real, e) for e in real.episodes]), attrs),
    )
    assert (after.jerk / before.jerk).min() > 0.95
    added = after.pauses * after.completion_time - before.pauses * before.completion_time
    assert np.median(added) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("name", [*HUMAN, "metaworld_mixed_v3"])
def test_jerk_is_neither_speed_nor_duration(name):
    found = score(load(name).root, "jerk,speed,path_length")
    lengths = [len(episode[STATE]) for episode in load(name).episodes]
    for other in (found.speed, found.path_length * found.speed, lengths):
        assert abs(spearmanr(found.jerk, other)[0]) <= 0.5


def test_the_episode_that_ran_out_of_time_is_not_called_smooth(caplog):
    found = score(load("bi_so101_v3").root, "jerk,joint_jerk,pauses")
    assert (found.jerk_level[19], found.joint_jerk_level[19]) == (0, 3)
    assert found.pauses[19] == pytest.approx(0.46, abs=0.05)
    assert "joint_jerk mostly tracks" in caplog.text
    assert " jerk mostly tracks" not in caplog.text


@pytest.mark.parametrize("name", HUMAN)
def test_noisy_idle_ends_are_left_out(tmp_path, name):
    real, random = load(name), np.random.default_rng(0)
    attrs, root = (
        "idle_start,idle_end,completion_time,jerk",
        real.build(tmp_path, [pad(real, e, random) for e in real.episodes]),
    )
    before, after = score(real.root, attrs), score(root, attrs)
    assert (abs(after.idle_start - before.idle_start - 2) < 0.35).mean() >= 0.9
    assert (abs(after.idle_end - before.idle_end - 3) < 0.35).mean() >= 0.9
    assert np.median(abs(after.completion_time / before.completion_time - 1)) < 0.03
    assert spearmanr(after.jerk, before.jerk)[0] > 0.9
    full = [score(each, "completion_time", span="full").completion_time for each in (root, real.root)]
    np.testing.assert_allclose(full[0] - full[1], 5, atol=0.05)


def held(episode, before=0, after=0):
    return {key: np.pad(values, [(before, after), (0, 0)], "edge") for key, values in episode.items()}


def test_only_half_a_second_of_stillness_is_left_out(tmp_path):
    episode = so101_episodes(1)[0]
    found = score(
        build(tmp_path, [episode, held(episode, 12), held(episode, 15), held(episode, 0, 15)]), "completion_time"
    )
    np.testing.assert_allclose((found.completion_time - found.completion_time[0]) * 30, [0, 12, 0, 0], atol=1e-3)


def test_a_moving_gripper_is_motion(tmp_path):
    still = held(so101_episodes(1)[0], after=90)
    opening = {key: values.copy() for key, values in still.items()}
    opening[STATE][-45:, 5] += np.minimum(np.arange(45), 15)
    np.testing.assert_allclose(score(build(tmp_path, [still, opening]), "idle_end").idle_end, [3, 1], atol=0.07)


def test_a_moving_base_is_motion(tmp_path):
    episode = held(so101_episodes(1)[0], before=60)
    driving = np.zeros((len(episode[STATE]), 3))
    driving[30:50, 0] = 0.2
    names = [f"arm_{name}" for name in SO_NAMES]
    root = build(
        tmp_path, [{STATE: np.hstack([episode[STATE], driving])}], names=[*names, "x.vel", "y.vel", "theta.vel"]
    )
    assert score(root, "idle_start").idle_start[0] == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("name", [*HUMAN, "metaworld_mixed_v3"])
def test_takes_cut_short_do_not_win_on_speed(tmp_path, name):
    real, best = load(name), []
    for share in range(5):
        episodes = cut_every_fifth(real, share)
        found = score(real.build(tmp_path / str(share), episodes), "speed")
        best += list(found.speed_level[share::5] == 3)
    assert np.mean(best) <= 0.1
    assert (score(real.root, "speed").speed_level < 0).mean() <= 0.04


def test_a_mark_overrides_the_look_of_an_aborted_take(tmp_path):
    episodes = so101_episodes(12)
    episodes[4] = {key: values[:40] for key, values in episodes[4].items()}
    episodes[7] = {key: values[::2] for key, values in episodes[7].items()}
    root = build(tmp_path, episodes)
    found = curate.score(root, "speed")
    assert (found.speed_level[4], found.speed_level[7]) == (-1, 3)
    assert "aborted" in found.reason[4]
    curate.mark(root, failed=[0])
    assert curate.show(root).speed_level[4] == -1
    curate.mark(root, succeeded=[4])
    assert curate.show(root).speed_level[4] == 3


def with_success(episode, frame):
    return episode | {"next.success": np.arange(len(episode[STATE])) >= frame}


def test_the_span_ends_at_first_success(tmp_path):
    episodes = so101_episodes(4)
    root = build(tmp_path, [with_success(e, frame) for e, frame in zip(episodes, (59, 29, 0, 999), strict=True)])
    found = score(root, "completion_time")
    np.testing.assert_allclose(found.completion_time[:3] * 30, [60, 30, len(episodes[2][STATE])], rtol=1e-6)
    assert (found.completion_time_level[3], found.reason[3]) == (-1, "it failed")


def test_a_success_column_that_is_never_true(tmp_path, caplog):
    root = build(tmp_path, [with_success(episode, 999) for episode in so101_episodes(8)])
    assert (score(root, "speed").speed_level >= 0).all()
    assert "next.success is never true" in caplog.text


def test_unranked_episodes_do_not_shift_the_bins(tmp_path, v3):
    extra, random = so101_episodes(4, seed=1), np.random.default_rng(0)
    still = {key: values[:1] + random.normal(0, 0.1, values.shape) for key, values in extra[0].items()}
    short = [{key: values[:count] for key, values in extra[1].items()} for count in (5, 1)]
    root = build(tmp_path / "more", [*so101_episodes(12), still, *short, extra[3]])
    curate.mark(root, failed=[15])
    found, expected = score(root, "all"), score(v3, "all")
    for name, label in expected.attrs["labels"].items():
        assert list(found[f"{name}_level"][:12]) == list(expected[f"{name}_level"])
        assert (found[f"{name}_level"][12:] < 0).all()
        assert found.attrs["labels"][name]["groups"] == label["groups"]
    for episode, reason in {12: "barely moves", 13: "too short", 14: "too short", 15: "failed"}.items():
        assert reason in found.reason[episode]


def test_a_dropped_frame_does_not_look_smooth(tmp_path):
    real = load("bi_so101_v3")
    episodes = [real.take(e, np.delete(np.arange(len(e[STATE])), 200)) for e in real.episodes[:10]] + real.episodes[10:]
    ratios = score(real.build(tmp_path, episodes), "jerk").jerk / score(real.root, "jerk").jerk
    np.testing.assert_allclose(ratios, 1, atol=0.03)


def test_short_tasks_are_not_taken_for_aborted_long_ones(tmp_path):
    episodes = so101_episodes(60)
    for number, episode in enumerate(episodes):
        moved = {key: values + 8 * (number // 5) for key, values in episode.items()}
        episodes[number] = {key: values[: 40 if number % 10 < 5 else None] for key, values in moved.items()}
    for size in (5, 1):
        root = build(tmp_path / str(size), episodes, tasks=[f"task {number // size}" for number in range(60)])
        assert (score(root, "speed").speed_level >= 0).all()


def test_aborted_takes_are_found_among_reworded_instructions(tmp_path):
    real = load("bi_so101_v3")
    names = real.info["features"][STATE]["names"]
    root = build(tmp_path, cut_every_fifth(real, 0), names=names, tasks=[f"wording {n}" for n in range(50)])
    assert list(np.flatnonzero(score(root, "speed").speed_level < 0)) == list(range(0, 50, 5))
