import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curate
from curate.labels.levels import Binning, bin_episodes
from curate.scorers.registry import built_in
from tests.builders import Real, build, so101_episodes
from tests.support import frames, read_json

values = st.lists(st.sampled_from([0.0, 1.0, np.nan]) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=40)


@given(values, st.sampled_from(["lower", "higher"]), st.integers(2, 7), st.randoms())
def test_a_level_counts_the_edges_at_or_below_the_score(scores, prefer, bins, random):
    scores, eligible = np.float32(scores), np.array([random.random() < 0.8 for _ in scores])
    levels, _ = bin_episodes(scores, eligible, ["task"] * len(scores), Binning(prefer, bins))
    merit, ranked = scores.astype(float) * (1 if prefer == "higher" else -1), eligible & ~np.isnan(scores)
    for level, own, takes_part in zip(levels, merit, ranked, strict=True):
        if takes_part:
            assert level == sum(np.quantile(merit[ranked], k / bins) <= own for k in range(1, bins))
        else:
            assert level == (-2 if np.isnan(own) else -1)


def two_tasks(root):
    episodes = so101_episodes(8, length=(60, 75)) + so101_episodes(8, length=(200, 250))
    return build(root, episodes, tasks=["short"] * 8 + ["long"] * 8)


def test_bins_are_within_each_task(tmp_path):
    root = two_tasks(tmp_path)
    levels = curate.score(root, "speed").speed_level
    assert set(levels[:8]) == set(levels[8:]) == {0, 1, 2, 3}
    assert list(curate.label(root, "speed", by="none", bins=2).speed_level) == [1] * 8 + [0] * 8
    assert list(curate.label(root, "speed", prefer="lower").speed_level) == [0] * 8 + [1] * 8
    assert list(curate.score(root, "speed").speed_level) == [0] * 8 + [1] * 8


def test_unique_instructions_are_pooled(tmp_path, v3, caplog):
    root = build(tmp_path / "free", so101_episodes(12), tasks=[f"do thing {n}" for n in range(12)])
    assert list(curate.score(root, "jerk").jerk_level) == list(curate.score(v3, "jerk").jerk_level)
    assert "Pooled 12 episodes" in caplog.text


def test_a_lone_task_is_not_best_by_default(tmp_path):
    root = build(tmp_path, so101_episodes(8) + so101_episodes(1, length=(300, 301)), tasks=["usual"] * 8 + ["odd"])
    assert curate.score(root, "speed").speed_level[8] == 0


def test_ties_and_small_datasets_are_called_that(tmp_path, caplog):
    root = build(tmp_path, so101_episodes(5, length=(90, 91)))
    assert set(curate.score(root, "speed,jerk").speed_level) == {3}
    assert "same speed, so all tie at level 3" in caplog.text
    assert "too few for 4 levels" in caplog.text


def test_binning_by_a_mark(v3, tmp_path):
    (tmp_path / "who.csv").write_text("episode,operator\n" + "".join(f"{n},{n % 3}\n" for n in range(12)))
    curate.mark(v3, tmp_path / "who.csv")
    found = curate.score(v3, "jerk", by="operator")
    assert all(sorted(found.jerk_level[first::3]) == [0, 1, 2, 3] for first in range(3))
    with pytest.raises(curate.CurateError, match="binned by operator"):
        curate.drop(v3, "operator")


def test_segments_are_windows_binned_within_stages(small):
    curate.label(small, "path_length", segments=True)
    table = frames(small).to_pandas()
    first = table[table.episode_index == 0]
    joints = np.radians(np.stack(first["observation.state"])[:, :5])
    for frame, start in ((0, 0), (30, 22), (len(first) - 1, len(first) - 17)):
        expected = np.linalg.norm(np.diff(joints[start : start + 17], axis=0), axis=1).sum()
        assert first["curate.path_length_segment"][frame] == pytest.approx(expected, rel=1e-4)
    stages = table.frame_index * 10 // table.groupby("episode_index").frame_index.transform("size")
    for _, stage in table.groupby(stages):
        assert list(stage.sort_values("curate.path_length_segment")["curate.path_length_segment_level"]) == sorted(
            stage["curate.path_length_segment_level"], reverse=True
        )
        np.testing.assert_allclose(np.bincount(stage["curate.path_length_segment_level"]) / len(stage), 0.25, atol=0.06)
    assert read_json(small / "meta/info.json")["features"]["curate.path_length_segment"]["info"]["per"] == "frame"

    curate.mark(small, failed=[2])
    table = frames(small).to_pandas()
    assert list(table["curate.path_length_segment_level"] == -1) == list(table.episode_index == 2)
    with pytest.raises(curate.CurateError, match="whole episode"):
        curate.label(small, "speed", segments=True)


@pytest.mark.parametrize("name", ["bi_so101_v3", "cr5_v21"])
def test_a_window_scores_as_an_episode_of_its_frames_would(tmp_path, name):
    real = Real(name)
    episodes = [real.episodes[0], real.take(real.episodes[0], np.arange(100, 117)), *real.episodes[1:4]]
    root = real.build(tmp_path, episodes)
    attrs = [attr for attr in curate.inspect(root)["attributes"] if built_in()[attr].windows and attr != "action_jerk"]
    whole = curate.score(root, attrs, span="full")
    curate.label(root, attrs, segments=True)
    for attr in attrs:
        assert frames(root)[f"curate.{attr}_segment"][108].as_py() == pytest.approx(whole[attr][1], rel=2e-3), attr
