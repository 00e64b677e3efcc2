"""Progress read from the state, and how it is stored."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import curate
from curate.progress.calibrated import Calibrated
from tests.builders import build, reach, so101_episodes
from tests.progress.support import edited, take
from tests.support import cli, content, frames, shared


@pytest.fixture
def root(tmp_path):
    return edited(tmp_path / "set")


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_edits_end_where_they_should(tmp_path, version):
    root = edited(tmp_path / "set", version=version)
    original = content(root)
    ends = curate.score_progress(root, "0-7").completion
    real, slow, frozen, stalled, cut, backwards = ends[8:14]
    assert real > 0.9 and abs(slow - real) < 0.05 and frozen == 0
    assert 0.25 < stalled < 0.55 and cut < 0.7 and backwards < 0.2
    assert ends[14:].corr(ends.index[14:].to_series(), "spearman") > 0.9
    stored = frames(root).to_pandas().groupby("episode_index")
    assert list(stored["curate.progress"].last()) == list(stored["curate.completion"].first()) == list(ends)
    assert stored["curate.progress"].is_monotonic_increasing.all()
    assert curate.drop(root, "progress")["labels"] == ["progress", "completion"]
    curate.drop(root, all=True)
    assert content(root) == original


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 80), st.integers(1, 40), st.booleans())
def test_progress_rises_from_0_to_at_most_1_whatever_the_features(seed, count, width, length, state):
    random = np.random.default_rng(seed)
    references = [random.normal(size=(random.integers(2, 30), width)).cumsum(axis=0) for _ in range(count)]
    curves = Calibrated(references, np.zeros(width) if state else None).curves(random.normal(size=(length, width)))
    assert curves.shape == (count, length) and not curves[:, 0].any()
    assert (np.diff(curves) >= 0).all() and (curves <= 1).all()


def test_the_scale_of_the_features_does_not_matter():
    *references, one = (each["observation.state"] for each in so101_episodes(7))
    plain = Calibrated(references, np.zeros(6)).curves(one[:50])
    scaled = Calibrated([1e-3 * each + 0.1 for each in references], np.zeros(6)).curves(1e-3 * one[:50] + 0.1)
    np.testing.assert_allclose(plain, scaled, atol=0.02)


def test_a_reference_is_scored_against_the_others_alone(root):
    with_it, without = (curate.score_progress(root, panel, dry_run=True) for panel in ("0-7,11", "0-7"))
    assert with_it.completion[11] == without.completion[11] < 0.6
    assert with_it.completion[14:17].max() < 0.7  # one stalled reference excuses no others
    assert curate.score_progress(root, [0], dry_run=True).reason[0] == "completion: it is its task's only reference"


def test_default_references_are_the_shortest_successes_of_each_task(tmp_path, caplog):
    episodes = so101_episodes(26)
    episodes[1], episodes[2] = take(episodes[1], np.arange(30)), take(episodes[2], np.arange(0, 90, 2))
    episodes[14:] = [take(each, slice(None, None, -1)) for each in episodes[14:]]
    root = build(tmp_path, episodes, tasks=["out"] * 14 + ["back"] * 12)
    curate.mark(root, failed="2")
    found = curate.score_progress(root)
    by_length = sorted(range(26), key=lambda number: len(episodes[number]["action"]))
    expected = {"out": [n for n in by_length if n < 14 and n not in (1, 2)], "back": [n for n in by_length if n >= 14]}
    assert found.attrs["references"] == {task: sorted(own[:10]) for task, own in expected.items()}
    assert 'The references for "back" are' in caplog.text
    assert found.completion[1] < 0.5 < found.completion.drop(1).min()
    partly = curate.score_progress(root, "3-9")
    assert set(partly.reason[14:]) == {"completion: its task has no reference"}
    assert curate.score_progress(root, "3-9", within="none").completion[14:].max() < 0.3


def test_a_stalled_episode_is_ranked_against_the_references_too(tmp_path):
    episodes = so101_episodes(12)
    episodes[10:] = [take(episodes[number], np.arange(90).clip(max=stop)) for number, stop in ((10, 30), (11, 45))]
    curate.mark(root := build(tmp_path, episodes), succeeded="10-11")  # or they would look aborted
    assert list(curate.score_progress(root, "0-9").completion_level[10:]) == [0, 0]


def test_references_from_another_dataset_at_another_rate(root, tmp_path):
    halved = [take(each, slice(None, None, 2)) for each in so101_episodes(8, seed=5)]
    other = build(tmp_path / "other", halved, fps=15, tasks=["Pick it."] * 8)
    ends = curate.score_progress(root, other).completion
    assert ends[:10].median() > 0.9 and ends[11] < 0.6
    assert str(tmp_path) not in (root / "meta/curate.json").read_text()
    with pytest.raises(curate.CurateError, match="Give it with --reference"):
        curate.pairs(root)


def test_quaternions_that_flip_their_sign(tmp_path):
    random, episodes = np.random.default_rng(0), []
    for _ in range(9):
        path = reach(random, 90, 6)
        episodes.append(np.hstack([0.3 * path[:, :3], Rotation.from_rotvec(path[:, 3:]).as_quat()]))
    flipped = episodes[8] * np.r_[1, 1, 1, -1, -1, -1, -1]
    episodes = [{"observation.state": each, "action": each} for each in (*episodes, flipped)]
    root = build(tmp_path, episodes, names=["x", "y", "z", "qx", "qy", "qz", "qw"], robot_type="arm")
    ends = curate.score_progress(root, "0-7").completion
    assert ends[9] == pytest.approx(ends[8]) and ends[8] > 0.8


def test_subsets_and_appends_leave_nothing_stale(root, tmp_path):
    before = curate.score_progress(root, "0-7")
    curate.select(root, episodes="0-3,11,14", output=tmp_path / "subset", trim_idle="both")
    stored = frames(tmp_path / "subset").to_pandas().groupby("episode_index")
    assert stored.size()[5] < 30
    assert list(stored["curate.progress"].last()) == list(stored["curate.completion"].first())
    np.testing.assert_allclose(stored["curate.completion"].first(), before.completion[[0, 1, 2, 3, 11, 14]], atol=0.05)
    grown = curate.append(root, build(tmp_path / "more", so101_episodes(2, seed=9)))
    assert list(grown.completion[:22]) == list(before.completion) and grown.completion[22:].isna().all()


def test_a_failed_reference_undoes_the_progress(root):
    curate.score_progress(root, "0-7")
    assert len(curate.select(root, by="completion", top=3)) == 3
    curate.mark(root, failed="9")
    assert curate.show(root).completion.notna().all()
    curate.mark(root, failed="2")
    assert curate.show(root).completion.isna().all()
    with pytest.raises(curate.CurateError, match="undefined on every frame"):
        curate.weights(root)
    assert curate.score_progress(root, "0-7").attrs["references"] == {"pick": [0, 1, 3, 4, 5, 6, 7]}


@pytest.mark.parametrize("reference", ["0-9", None])  # four of the ten shortest are failures
def test_known_failures_on_metaworld(reference):
    root = shared("data/metaworld_mixed_v3")
    ends = curate.score_progress(root, reference, dry_run=True).completion.to_numpy()
    success = np.genfromtxt(f"{root}.truth.csv", delimiter=",", skip_header=1)[:, 1] > 0
    assert (1 + np.sign(ends[success][:, None] - ends[~success]).mean()) / 2 > 0.92  # AUROC
    assert np.median(ends[success]) > 0.95 and np.median(ends[~success]) < 0.65


def test_the_command(root):
    done = cli("progress", root, "--reference", "0-7", "--as", "far", "--json")
    assert json.loads(done.stdout)[8]["far"] > 0.9
    assert {"curate.far", "curate.far_level", "curate.frame_far"} <= set(frames(root).column_names)
    assert "played backwards" in cli("progress", root, "--dry-run").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dtw"}, "--method takes"),
        ({"reference": "nobody"}, "no panel"),
        ({"reference": "10"}, "nothing in it changes"),
        ({"cameras": "wrist"}, "no footage of wrist"),
        ({"encoder": "resnet50"}, "is for cameras"),
        ({"within": "operator"}, "--within takes"),
        ({"name": "jerk"}, "reserved"),
    ],
)
def test_bad_input_changes_nothing(root, options, message):
    before = content(root)
    with pytest.raises(curate.CurateError, match=message):
        curate.score_progress(root, **options)
    assert content(root) == before
