"""The attributes against their authors' outputs and their formulas, and plug-ins."""

import json
from pathlib import Path

import numpy as np
import pytest

import curate
from curate.scorers.registry import built_in
from curate.scorers.smoothness import log_dimensionless_jerk, spectral_arc_length
from tests.builders import build, so101_episodes
from tests.support import cli, reference

ROBOEVAL = {
    "cartesian_path_length": ("total_cartesian_path_length", "cartesian_path_length"),
    "joint_path_length": ("total_joint_path_length", "joint_path_length"),
    "orientation_path_length": ("total_orientation_path_length", "orientation_path_length"),
    "cartesian_jerk": ("overall_avg_cartesian_jerk", "avg_cartesian_jerk"),
    "joint_jerk": ("overall_avg_joint_jerk", "avg_joint_jerk"),
    "arm_velocity_difference": ("bimanual_arm_velocity_difference",),
    "gripper_height_difference": ("bimanual_gripper_vertical_difference",),
}
COLUMNS = {
    "position": "eef_position",
    "quat_wxyz": "eef_quat_wxyz",
    "joints": "joints",
    "joint_velocity": "joint_velocity",
}


@pytest.mark.parametrize("number", range(8))
def test_roboeval_matches_its_own_code(tmp_path, number):
    case = reference("roboeval")["cases"][number]
    arms, rate = case["inputs"]["arms"], case["inputs"]["control_hz"]
    episode = {
        f"state.{side}_{COLUMNS[key]}": np.array(rows) for side, arm in arms.items() for key, rows in arm.items()
    }
    root = build(tmp_path, [episode], version="v2.1", names=None, fps=rate, robot_type=None)
    found = curate.score(root, "roboeval", span="full", dry_run=True).iloc[0]
    assert found.completion_time == pytest.approx(len(next(iter(episode.values()))) / rate)
    for attr, keys in ROBOEVAL.items():
        expected = next((case["expected"][key] for key in keys if key in case["expected"]), None)
        if expected is None:
            assert attr not in found
        elif isinstance(expected, dict):  # too short for a jerk
            assert np.isnan(found[attr])
        else:
            assert found[attr] == pytest.approx(expected, rel=2e-7, abs=1e-7), attr


@pytest.mark.parametrize("number", range(8))
def test_smoothness_matches_its_own_code(number):
    cases = reference("smoothness")["cases"]
    inputs = cases[number]["inputs"]
    # The reference lets the cutoff pass fs / 2; capped, that case gives the next one's value.
    expected = cases[number + (cases[number]["name"] == "fs10_default_cutoff")]["expected"]
    speeds = np.array(inputs["speed"])
    sparc = spectral_arc_length(speeds, inputs["fs"], inputs["padlevel"], inputs["fc"], inputs["amp_th"])
    assert sparc == pytest.approx(expected["sparc"], rel=1e-9)
    assert log_dimensionless_jerk(speeds, inputs["fs"]) == pytest.approx(expected["ldlj"], rel=1e-9)


def test_smoothness_is_per_movement(tmp_path):
    bell = np.exp(-5 * np.arange(-1, 1, 0.01) ** 2)
    profiles = [bell, np.r_[bell, np.zeros(100), bell]]
    episodes = [{"observation.state": np.cumsum(np.r_[0, speeds])[:, None] * [0.01, 0.02]} for speeds in profiles]
    found = curate.score(build(tmp_path, episodes, version="v2.1", fps=100), "sparc,ldlj", span="full")
    assert (found.sparc[0], found.ldlj[0]) == pytest.approx((-1.41403, -5.81636), abs=1e-5)
    assert (found.sparc[1], found.ldlj[1]) == pytest.approx((-1.41403, -5.81636), rel=0.1)


def test_qcp_formulas(tmp_path):
    random = np.random.default_rng(0)
    deltas = random.normal(0.004, 0.002, (50, 3))
    position, closing = 0.2 + deltas.cumsum(axis=0), np.arange(50)[:, None] >= 20
    episode = {"observation.state": position, "action": np.hstack([deltas, 2.0 * closing - 1])}
    names = {"observation.state": ["x", "y", "z"], "action": ["dx", "dy", "dz", "gripper"]}
    found = curate.score(build(tmp_path, [episode], names=names, fps=20, version="v2.1", robot_type=None), "all").iloc[
        0
    ]
    step = np.linalg.norm(np.diff(position, axis=0), axis=1).mean()
    expected = {
        "speed": 20 / 50,
        "path_length": step * 49,
        "action_jerk": np.square(np.diff(deltas, axis=0)).sum(axis=1).mean() / np.square(deltas).sum(axis=1).mean(),
        "eef_jerk": np.square(np.diff(position, 2, axis=0)).sum(axis=1).mean() / step,
        "eef_speed": step * 20,
        "grasp_timing": 20 / 50,
        "lift_amplitude": np.ptp(position[:, 2]),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-6)


def test_an_irregular_clock_adds_no_jerk(tmp_path):
    time = np.cumsum(np.random.default_rng(0).uniform(0.05, 0.2, 40))
    episode = {"observation.state": 0.01 * time[:, None] ** 3 * [1, 2], "timestamp": time}
    root = build(tmp_path, [episode], names=["joint_0", "joint_1"], fps=10, version="v2.1")
    assert curate.score(root, "joint_jerk", span="full").joint_jerk[0] == pytest.approx(0.06 * 5**0.5)


def test_tracking_error_sees_an_offset_but_no_lag(tmp_path):
    episodes = so101_episodes(6)
    episodes[2]["action"][:, :5] += 5
    errors = np.degrees(curate.score(build(tmp_path, episodes), "tracking_error").tracking_error)
    np.testing.assert_allclose(errors, [0, 0, 5, 0, 0, 0], atol=1e-4)


def test_the_gripper_and_the_calibration_zero_do_not_count(tmp_path, v3):
    scale, shift = np.array([1, 1, 1, 1, 1, 2.5]), np.array([20, 0, -20, 0, 0, 0])
    changed = build(tmp_path / "changed", [{k: v * scale + shift for k, v in e.items()} for e in so101_episodes(12)])
    attrs = ["jerk", "path_length", "joint_jerk", "action_jerk"]
    np.testing.assert_allclose(curate.score(changed, attrs)[attrs], curate.score(v3, attrs)[attrs], rtol=1e-3)


PLUG_IN = '''
import curate

@curate.scorer(unit="rad", prefer="higher", needs="joints")
def sweep(episode):
    """How far the base turns."""
    if episode.index == 1:
        raise curate.Undefined("no reason at all")
    return episode.arms[0].joints[:, 0].max() - episode.arms[0].joints[:, 0].min()

@curate.scorer(unit="", prefer="lower")
def broken(episode):
    return episode.path
'''


def test_a_plug_in_from_a_file(v3, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    found = curate.score(v3, f"{tmp_path}/mine.py:sweep")
    assert np.degrees(found.sweep[0]) == pytest.approx(np.ptp(so101_episodes(1)[0]["observation.state"][:, 0]))
    assert found.reason[1] == curate.show(v3).reason[1] == "sweep: no reason at all"
    assert "mine.py" not in (v3 / "meta/curate.json").read_text()
    for name, message in (("broken", "failed on episode 0"), ("absent", "It has: sweep, broken")):
        with pytest.raises(curate.CurateError, match=message):
            curate.score(v3, f"{tmp_path}/mine.py:{name}")


def test_a_plug_in_from_an_entry_point(v3, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[curate.scorers]\nsweep = mine:sweep\n")
    env = {"PYTHONPATH": str(tmp_path)}
    assert "How far the base turns." in cli("score", "--list", env=env).stdout
    assert json.loads(cli("score", v3, "--attr", "sweep", "--json", env=env).stdout)[1]["sweep_level"] == -2


def test_a_plug_in_may_read_any_column(tmp_path):
    @curate.scorer(unit="N", prefer="lower", needs="next.reward")
    def peak(episode):
        return episode.column("next.reward").max()

    episodes = [e | {"next.reward": np.full(len(e["action"]), n, float)} for n, e in enumerate(so101_episodes(4))]
    assert list(curate.score(build(tmp_path / "with", episodes), peak).peak) == [0, 1, 2, 3]
    with pytest.raises(curate.CurateError, match=r"needs 'next\.reward'"):
        curate.score(build(tmp_path / "without", so101_episodes(4)), peak)


def test_the_manual_gives_every_attribute_its_direction():
    rows = Path(__file__).parents[1].joinpath("docs/attributes.md").read_text().splitlines()
    for name, scorer in built_in().items():
        assert any(row.startswith(f"| `{name}` |") and f"| {scorer.prefer} |" in row for row in rows), name
