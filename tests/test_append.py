import numpy as np
import pytest
from scipy.stats import iqr, wasserstein_distance

import curate
from tests.builders import SO_NAMES, build, so101_episodes
from tests.support import cli, content, edit_json, file_bytes, frames, read_json, shared, task_texts
from tests.test_subset import pictures

QUICK = so101_episodes(6, seed=1, length=(50, 70))


@pytest.fixture(params=["v3.0", "v2.1"])
def rollouts(request, tmp_path):
    """Quicker than the demonstrations, recorded under the inference prompt. Episode 2 fails."""
    episodes = [
        e | {"next.success": np.arange(len(e["action"])) + (n != 2) >= len(e["action"])} for n, e in enumerate(QUICK)
    ]
    return build(tmp_path / "rollouts", episodes, version=request.param, tasks=["pick (quality level: 3)"] * 6)


def test_successes_are_added_and_everyone_is_labelled_again(small, rollouts, tmp_path):
    before = curate.score(small, "speed,jerk", span="full", bins=3)
    curate.label(small, "speed", prompt=True)
    curate.panel(small, "trusted", "1,4")
    recorded = frames(small)["observation.state"]
    found = curate.append(small, rollouts)

    whole = build(tmp_path / "whole", so101_episodes(12) + QUICK[:2] + QUICK[3:])
    curate.mark(whole, succeeded="12-16")
    expected = curate.score(whole, "speed,jerk", span="full", bins=3)
    for table in (found, curate.show(small)):
        np.testing.assert_allclose(table[["speed", "jerk"]], expected[["speed", "jerk"]], rtol=1e-3)
        assert list(table.speed_level) == list(expected.speed_level)
    assert found.attrs["added"] == {0: 12, 1: 13, 3: 14, 4: 15, 5: 16}
    table = frames(small)
    assert table["observation.state"][: len(recorded)].equals(recorded)
    assert table["index"].to_pylist() == list(range(len(table)))
    assert task_texts(small) == [f"pick (quality level: {level})" for level in table["curate.speed_level"].to_pylist()]
    assert curate.panel(small, "trusted") == [1, 4]
    assert curate.inspect(small)["faults"] == []

    move = found.attrs["moves"][0]
    assert move["edges"][0]["before"] == before.attrs["labels"]["speed"]["groups"][0]["edges"]
    assert move["wasserstein_over_iqr"] == pytest.approx(
        wasserstein_distance(before.speed, found.speed[12:]) / iqr(before.speed)
    )
    assert move["better"]


def test_the_same_episodes_are_added_once(v3, rollouts, tmp_path):
    curate.score(v3, "speed")
    before = file_bytes(v3)
    assert "Dry run" in cli("append", v3, "--from", rollouts, "--dry-run").stdout
    curate.append(v3, rollouts, output=tmp_path / "copy")
    assert file_bytes(v3) == before
    assert "Round 1: added 5 episodes, as 12-16" in cli("append", v3, "--from", rollouts).stdout
    assert content(v3) == content(tmp_path / "copy")
    assert read_json(v3 / "meta/stats.json")["action"]["count"] == [len(frames(v3))]
    once = file_bytes(v3)
    for source in (rollouts, v3):
        assert curate.append(v3, source).attrs["added"] == {}
    assert file_bytes(v3) == once
    assert curate.append(v3, rollouts, episodes="2").reason.iloc[-1] == "it failed"


def test_what_cannot_be_computed_is_undefined_on_the_new_episodes(v3, rollouts, tmp_path):
    (tmp_path / "ratings.csv").write_text("episode,rating\n0,5\n")
    curate.mark(v3, tmp_path / "ratings.csv")
    before = curate.score(v3, curate.scorer(unit="", prefer="lower")(lambda episode: len(episode)), name="mine")
    found = curate.append(v3, rollouts)
    assert list(found.mine[:12]) == list(before.mine)
    assert (found[["mine_level", "rating_level"]][12:] == -2).all(axis=None)
    assert found.rating[0] == 5


def test_the_sources_labels_and_prompts_do_not_linger(small, rollouts, tmp_path):
    (tmp_path / "ratings.csv").write_text("episode,rating\n0,5\n1,2\n")
    curate.mark(rollouts, tmp_path / "ratings.csv")
    curate.score(rollouts, "speed")
    curate.label(rollouts, "rating", prompt=True)
    curate.append(small, rollouts)
    assert set(task_texts(small)) == {"pick"}
    curate.drop(small, all=True)
    assert not [name for name, raw in file_bytes(small / "meta").items() if b"curate." in raw]


def test_rollouts_end_at_their_first_success(v3, tmp_path):
    curate.score(v3, "completion_time")
    late = build(tmp_path / "late", [QUICK[0] | {"next.success": np.arange(len(QUICK[0]["action"])) >= 44}])
    assert curate.append(v3, late).completion_time[12] == 1.5
    assert curate.append(v3, late).attrs["added"] == {}
    never = build(tmp_path / "never", [QUICK[1] | {"next.success": np.zeros(len(QUICK[1]["action"]), bool)}])
    assert curate.append(v3, never).attrs["added"] == {}
    assert curate.append(v3, never, episodes="0").reason[13] == "it failed"
    curate.select(v3, output=tmp_path / "copy")
    assert curate.append(tmp_path / "copy", late).attrs["added"] == {}


@pytest.mark.parametrize(
    ("episodes", "options", "message"),
    [
        (QUICK, {"names": ["ee.x", "ee.y", "ee.z", "ee.wx", "ee.wy", "gripper"]}, "has ee.x"),
        (QUICK, {"fps": 20}, "20 fps"),
        (QUICK, {"names": SO_NAMES[::-1]}, "another order"),
        ([{"observation.state": e["action"]} for e in QUICK], {}, "no action"),
        ([{key: values[:, :5] for key, values in e.items()} for e in QUICK], {}, "of shape"),
        ([{key: np.radians(values) for key, values in e.items()} for e in QUICK], {}, "in radians"),
    ],
)
def test_rollouts_that_do_not_fit_are_refused(v3, tmp_path, episodes, options, message):
    before = file_bytes(v3)
    with pytest.raises(curate.CurateError, match=message):
        curate.append(v3, build(tmp_path / "other", episodes, **options))
    assert file_bytes(v3) == before


def test_only_the_added_episodes_footage_comes_along(tmp_path):
    source, root = shared("data/g1_v3"), tmp_path / "base"
    curate.select(source, episodes="0-1", output=root)
    curate.append(root, source, episodes="1-2")
    expected = pictures(next(source.rglob("*.mp4")))[: len(frames(root))]
    assert [picture for path in sorted(root.rglob("*.mp4")) for picture in pictures(path)] == expected
    assert curate.inspect(root)["episodes"] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [({"shape": [96, 64, 1]}, "of shape"), ({"info": {"video.depth_max": 3}}, "depths would be misread")],
)
def test_a_camera_that_does_not_fit_is_refused(v3, rollouts, change, message):
    camera = {"dtype": "video", "shape": [64, 96, 1], "info": {"video.depth_max": 10}}
    edit_json(v3 / "meta/info.json", lambda info: info["features"].update(depth=camera))
    edit_json(rollouts / "meta/info.json", lambda info: info["features"].update(depth=camera | change))
    with pytest.raises(curate.CurateError, match=message):
        curate.append(v3, rollouts)
