"""Working out the robot from names and values."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import spearmanr

import curate
from curate.robot import models
from curate.robot.kinematics import forward
from tests.builders import SO_NAMES, TICK, Real, build, reach, so101_episodes
from tests.support import edit_json, frames, read_json, reference, shared


def score(root, attr, **options):
    return curate.score(root, attr, dry_run=True, **options)[attr].to_numpy()


def mapped(episodes, change):
    return [{key: change(values) if values.ndim == 2 else values for key, values in e.items()} for e in episodes]


def test_so101_kinematics_match_pinocchio():
    cases = reference("so101_fk")["cases"]
    position, rotation = forward(models.SO101, np.array([case["joints_rad"] for case in cases]))
    np.testing.assert_allclose(position, [case["position"] for case in cases], atol=1e-8)
    np.testing.assert_allclose(rotation, [case["rotation"] for case in cases], atol=1e-8)


def test_the_so100_moves_like_its_successor():
    angles = np.random.default_rng(0).uniform(-1.5, 1.5, (50, 5))
    (old_position, old_rotation), (position, rotation) = forward(models.SO100, angles), forward(models.SO101, angles)
    assert np.linalg.norm(old_position - position, axis=1).max() < 0.04
    np.testing.assert_allclose(old_rotation, rotation, atol=0.06)


def test_franka_kinematics_match_a_simulator():
    table = frames(shared("data/franka_sim_v21"))
    joints, position, wxyz = (
        np.array(table[f"state.{k}"].to_pylist()) for k in ("joints", "eef_position", "eef_quaternion")
    )
    found_position, found_rotation = forward(models.FRANKA, joints)
    np.testing.assert_allclose(found_position, position, atol=1e-5)
    np.testing.assert_allclose(
        found_rotation[:, :, 2], Rotation.from_quat(wxyz, scalar_first=True).as_matrix()[:, :, 2], atol=1e-5
    )


@pytest.mark.parametrize("names", [SO_NAMES, [*(f"joint_{n}" for n in range(5)), "gripper"]])
def test_a_urdf_gives_what_the_built_in_model_does_and_is_remembered(tmp_path, v3, names):
    root = build(tmp_path / "custom", so101_episodes(12), robot_type="homemade", names=names)
    with pytest.raises(curate.CurateError, match="--urdf"):
        score(root, "tilt")
    urdf = shared("reference/so101.urdf")
    curate.inspect(root, urdf=urdf, joint_unit="degrees")
    assert str(urdf.parent) not in (root / "meta/curate.json").read_text()
    for attr in ("tilt", "cartesian_path_length"):
        np.testing.assert_allclose(score(root, attr), score(v3, attr), rtol=1e-5)


def test_one_arms_urdf_serves_two():
    root = shared("data/bi_so101_v3")
    np.testing.assert_allclose(score(root, "tilt", urdf=shared("reference/so101.urdf")), score(root, "tilt"), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<robot", "as a URDF"),
        ("<robot/>", "no joints"),
        ('<robot><joint name="a" type="fixed"/></robot>', "as a URDF"),
    ],
)
def test_a_bad_urdf(v3, tmp_path, text, message):
    (tmp_path / "arm.urdf").write_text(text)
    with pytest.raises(curate.CurateError, match=message):
        score(v3, "tilt", urdf=tmp_path / "arm.urdf")


def test_tilt_of_a_real_recording_in_any_unit(tmp_path, caplog):
    real = Real("bi_so101_v3")
    expected = score(real.root, "tilt")
    halves = np.tile([118, 104, 97, 103, 180, 100], 2)
    normalized = real.build(tmp_path / "normalized", mapped(real.episodes, lambda values: values * 100 / halves))
    assert "approximate" not in caplog.text
    np.testing.assert_allclose(score(normalized, "tilt"), expected, atol=0.002)
    assert "tilt is approximate" in caplog.text
    radians = real.build(tmp_path / "radians", mapped(real.episodes, np.radians))
    np.testing.assert_allclose(score(radians, "tilt"), expected, rtol=1e-3)
    ticks = real.build(tmp_path / "ticks", mapped(real.episodes, lambda values: np.round(values / TICK + 2048.2)))
    np.testing.assert_allclose(score(ticks, "path_length"), score(real.root, "path_length"), rtol=0.02)
    with pytest.raises(curate.CurateError, match="--joint-unit ticks"):
        score(ticks, "tilt")
    assert spearmanr(score(ticks, "tilt", joint_unit="ticks"), expected)[0] > 0.99


def test_the_old_so_calibration(tmp_path, v3):
    old = mapped(so101_episodes(12), lambda values: values * [1, -1, 1, 1, 1, 1] + [0, 90, 90, 0, 0, 0])
    root = build(tmp_path / "old", old, names=[f"main_{name[:-4]}" for name in SO_NAMES], robot_type="so101")
    np.testing.assert_allclose(score(root, "tilt"), score(v3, "tilt"), rtol=1e-4)


def test_an_unsettled_unit_stays_native_until_the_user_says(tmp_path):
    random = np.random.default_rng(0)
    episodes = mapped(so101_episodes(8), lambda values: values + random.normal(0, 0.05, values.shape))
    root = build(tmp_path, episodes)
    native = curate.score(root, "path_length", span="full")
    lengths = [np.linalg.norm(np.diff(e["observation.state"][:, :5], axis=0), axis=1).sum() for e in episodes]
    np.testing.assert_allclose(native.path_length, lengths, rtol=1e-5)
    assert native.attrs["labels"]["path_length"]["unit"] == "native"
    with pytest.raises(curate.CurateError, match="--joint-unit"):
        curate.score(root, "tilt")

    curate.score(root, "tilt", joint_unit="degrees")
    np.testing.assert_allclose(curate.show(root).path_length, np.radians(lengths), rtol=1e-5)
    assert score(root, "tilt").all()
    curate.inspect(root, joint_unit="auto")
    assert curate.show(root).tilt.isna().all()


def test_a_wrist_that_wraps(tmp_path, v3):
    def turn(values):
        return np.column_stack([values[:, :4], (values[:, 4] + 176 + 180) % 360 - 180, values[:, 5]])

    root = build(tmp_path / "wrapped", mapped(so101_episodes(12), turn))
    for attr in ("path_length", "jerk", "tracking_error", "action_jerk"):
        np.testing.assert_allclose(score(root, attr), score(v3, attr), rtol=1e-2, atol=1e-6)


POINTING_DOWN = Rotation.from_euler("x", 180, degrees=True)
FORMS = {
    "xyzw": lambda turns: turns.as_quat() * (-1) ** np.arange(len(turns))[:, None],
    "wxyz": lambda turns: turns.as_quat(scalar_first=True),
    "euler": lambda turns: turns.as_euler("xyz"),
    "degrees": lambda turns: turns.as_euler("xyz", degrees=True),
    "axis-angle": lambda turns: turns.as_rotvec(),
}


def pose_dataset(root, form, names, metre=1):
    """A tool that points nearly down, where Euler angles wrap and axis-angle flips. Also its true tilt and turning."""
    random, episodes, truth = np.random.default_rng(0), [], []
    for _ in range(6):
        position = reach(random, 80, 3) * 0.2 + 0.2
        turns = Rotation.from_rotvec((reach(random, 80, 3) - 0.5) * [0.6, 0.4, 1.5]) * POINTING_DOWN
        fingers = np.linspace([0.04, -0.04], [0.01, -0.01], 80)
        if form == "matrix":
            rigid = np.tile(np.eye(4), (80, 1, 1))
            rigid[:, :3, :3], rigid[:, :3, 3] = turns.as_matrix(), position
            state = rigid.transpose(0, 2, 1).reshape(80, 16)
        else:
            state = np.hstack([position * metre, FORMS[form](turns), fingers])[:, : len(names) if names else 8]
        episodes.append({"observation.state": state})
        truth.append(
            [np.arccos(-turns.apply([0, 0, 1])[:, 2]).mean(), (turns[1:] * turns[:-1].inv()).magnitude().sum()]
        )
    return build(root, episodes, names=names, robot_type="panda"), np.array(truth).T


@pytest.mark.parametrize(
    ("form", "names", "metre"),
    [
        ("xyzw", "x y z qx qy qz qw", 1),
        ("wxyz", "eef_pos_x eef_pos_y eef_pos_z eef_quat_w eef_quat_x eef_quat_y eef_quat_z gripper", 1),
        ("euler", "x y z roll pitch yaw gripper", 1),
        ("degrees", "X Y Z Rx Ry Rz", 1000),
        ("axis-angle", "ee.x ee.y ee.z ee.wx ee.wy ee.wz ee.gripper_pos", 1),
        ("axis-angle", "x y z roll pitch yaw", 1),
        ("axis-angle", "x y z rx ry rz rw gripper", 1),
        ("axis-angle", "", 1),
        ("matrix", " ".join(f"ee_pose.{n:02d}" for n in range(16)), 1),
    ],
)
def test_recorded_poses(tmp_path, form, names, metre):
    root, (tilt, turning) = pose_dataset(tmp_path, form, names.split() or None, metre)
    np.testing.assert_allclose(score(root, "tilt"), tilt, rtol=1e-4)
    np.testing.assert_allclose(score(root, "orientation_path_length"), turning, rtol=1e-3)
    np.testing.assert_allclose(score(root, "lift_amplitude"), 0.2, rtol=0.1)


def test_an_unnamed_quaternion_needs_its_order(tmp_path):
    root, (tilt, _) = pose_dataset(tmp_path, "wxyz", [f"eef_pose_{n}" for n in range(7)])
    with pytest.raises(curate.CurateError, match="--rotation xyzw or wxyz"):
        score(root, "tilt")
    np.testing.assert_allclose(score(root, "tilt", rotation="wxyz"), tilt, rtol=1e-4)


def test_an_euler_column_decides_the_order_of_a_quaternion(real):
    root = real("franka_sim_v21")
    edit_json(root / "meta/info.json", lambda info: info.update(robot_type="other"))
    assert np.degrees(score(root, "tilt")).max() < 3
    assert np.degrees(score(root, "tilt", rotation="xyzw")).min() > 40


def test_options_name_the_channels(tmp_path, v3):
    root = build(tmp_path / "bare", so101_episodes(12), names=None, robot_type=None)
    assert curate.inspect(root)["motion"] == "state"
    options = {"joints": "observation.state[0:5]", "gripper": "observation.state[5]", "robot": "so101"}
    for attr in ("tilt", "tracking_error", "grasp_timing"):
        np.testing.assert_allclose(score(root, attr, **options), score(v3, attr), rtol=1e-5)
    with pytest.raises(curate.CurateError, match="matches nothing"):
        score(root, "jerk", joints="observation.state[0:9]")


# For each arm: how many joints, position values and gripper values.
LAYOUTS = {
    "bi_so_follower_v30": [(5, 0, 1)] * 2,
    "cr5_v21": [(6, 0, 1)],
    "custom_ee_robot_v30": [(0, 3, 1)],
    "dobot_cr5_v30": [(6, 3, 1)],
    "franka_fer_v21": [(7, 0, 0)],
    "franka_fer_xhand_v21": [(7, 3, 12)],
    "franka_robotiq_v21": [(7, 3, 6)],
    "gr1armsonly_v20": [(0, 0, 0)],
    "nero_follower_v30": [(7, 0, 1)],
    "none_v21": [],
    "panda_v21": [(0, 0, 0)],
    "panda_v21_2": [(7, 0, 2)],
    "panda_v30": [(6, 0, 0)],
    "so100_follower_v21": [(5, 0, 1)],
    "so100_v20": [(5, 0, 1)],
    "so101_follower_dual_v21": [(5, 0, 1)] * 2,
    "so101_follower_dual_v21_2": [(5, 0, 1)] * 2,
    "so101_follower_v30": [(5, 0, 1)],
    "unitree_g1_inspire_v21": [(7, 0, 6)] * 2,
    "xhand_v21": [(12, 0, 0)],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_published_layouts(tmp_path, name):
    info, random = read_json(shared(f"data/infos/{name}.json")), np.random.default_rng(0)
    widths = {
        k: f["shape"][0] for k, f in info["features"].items() if f["dtype"].startswith("float") and k != "timestamp"
    }
    episodes = [{key: reach(random, 60, width) for key, width in widths.items()} for _ in range(4)]
    root = build(
        tmp_path, episodes, names={k: info["features"][k].get("names") for k in widths}, robot_type=info["robot_type"]
    )
    arms = curate.inspect(root)["arms"]
    assert [
        tuple(arm.get(p, {}).get("count", 0) for p in ("joints", "position", "gripper")) for arm in arms
    ] == LAYOUTS[name]
    assert (curate.score(root, "all").speed_level >= 0).all()


def test_joint_groups_from_modality_json():
    left, right = curate.inspect(shared("data/gr1_sim_v20"))["arms"]
    assert left["joints"]["channels"].startswith("observation.state[0:7]")
    assert right["gripper"]["channels"].startswith("observation.state[29:35]")


def test_joints_flattened_into_one_value_are_not_used():
    report = curate.inspect(shared("data/droid_1ep_v3"))
    assert report["motion"] == "Cartesian"
    assert any("joint_positions holds one value" in fault for fault in report["faults"])


@pytest.mark.parametrize("name", ["cr5_v21", "metaworld_mixed_v3"])
def test_velocities_and_deltas_are_not_taken_for_positions(name):
    report = curate.inspect(shared(f"data/{name}"))
    assert "tracking_error" in report["unavailable"]
    assert "action_jerk" in report["attributes"]


def test_an_action_narrower_than_the_state(tmp_path):
    episodes = [e | {"action": e["action"][:, [3, 1]]} for e in so101_episodes(6)]
    root = build(tmp_path, episodes, names={"observation.state": SO_NAMES, "action": [SO_NAMES[3], SO_NAMES[1]]})
    assert score(root, "tracking_error").max() < 1e-6


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda wrist, random: wrist + 70, "right_wrist_flex.pos stays "),
        (lambda wrist, random: 0 * wrist + 12, "right_wrist_flex.pos never changes"),
        (
            lambda wrist, random: 12 + TICK * random.integers(2, size=len(wrist)),
            "right_wrist_flex.pos ignores its command",
        ),
    ],
)
def test_faults_that_all_episodes_share(tmp_path, change, fault):
    real, random = Real("bi_so101_v3"), np.random.default_rng(0)
    for episode in real.episodes:
        episode["observation.state"][:, 9] = change(episode["observation.state"][:, 9], random)
    faults = curate.inspect(real.build(tmp_path, real.episodes))["faults"]
    assert any(fault in found for found in faults)
    assert all("right_wrist_flex" in found for found in faults)


@pytest.mark.parametrize("name", ["bi_so101_v3", "g1_v21", "g1_v3", "cr5_v21", "pusht_human_v3", "metaworld_mixed_v3"])
def test_sound_recordings_have_no_faults_but_absent_videos(name):
    assert [fault for fault in curate.inspect(shared(f"data/{name}"))["faults"] if "no video file" not in fault] == []


def test_a_video_at_another_rate(real):
    root = real("cr5_v21")
    edit_json(root / "meta/info.json", lambda info: info.update(fps=30))
    assert any("observation.images.top runs at 10" in fault for fault in curate.inspect(root)["faults"])


def assert_scores_alike(first, second, attrs=("jerk", "path_length", "tracking_error", "action_jerk")):
    for attr in attrs:
        np.testing.assert_allclose(score(first, attr), score(second, attr), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "robot_type"),
    [
        ("base shoulder elbow wrist_pitch wrist_roll gripper", "so101"),
        ("Rotation Pitch Elbow Wrist_Pitch Wrist_Roll Jaw", "so101"),
        ("base_yaw shoulder_pitch upperarm_roll elbow wrist gripper", "so101"),
        ("joint1 joint2 joint3 joint4 joint5 joint6", "so101_follower"),
    ],
)
def test_other_names_for_the_same_joints(tmp_path, v3, names, robot_type):
    other = build(tmp_path / "other", so101_episodes(12), names=names.split(), robot_type=robot_type)
    assert_scores_alike(other, v3, ("jerk", "path_length", "tracking_error", "action_jerk", "grasp_timing"))


@pytest.mark.parametrize("names", [SO_NAMES, None])
def test_columns_that_are_not_the_robots_change_nothing(tmp_path, v3, names):
    random, episodes = np.random.default_rng(0), so101_episodes(12)
    for episode in episodes:
        count = len(episode["action"])
        episode["observation.cube_pose"] = np.hstack([reach(random, count, 3), np.tile([0, 0, 0, 1], (count, 1))])
        episode["observation.cube_pose"][7] = np.nan
        episode |= {"advantage": np.r_[np.ones(count - 1), np.nan], "stage": np.arange(count) // 30 - 1.0}
    assert_scores_alike(build(tmp_path / "more", episodes, names=names), v3, ("jerk", "cartesian_path_length", "tilt"))


def test_angles_that_wrap_in_an_unnamed_state(tmp_path):
    states = [reach(np.random.default_rng(n), 80, 6) * 0.4 + [0, 0, 0, 3, 0, 0] for n in range(4)]
    wrapped = [(state + np.pi) % (2 * np.pi) - np.pi for state in states]
    roots = [
        build(tmp_path / name, [{"observation.state": state} for state in each], names=None, robot_type=None)
        for name, each in (("plain", states), ("wrapped", wrapped))
    ]
    assert_scores_alike(*roots, ("jerk", "path_length"))


def test_a_whole_arm_or_a_gripper_that_ignores_its_command(tmp_path):
    real, random = Real("bi_so101_v3"), np.random.default_rng(0)
    for episode in real.episodes:
        state = episode["observation.state"]
        state[:, :6] = 10 + TICK * random.integers(3, size=(len(state), 6))
    faults = curate.inspect(real.build(tmp_path, real.episodes))["faults"]
    assert {fault.split()[0] for fault in faults if "ignores" in fault} >= {"left_elbow_flex.pos", "left_gripper.pos"}
    assert not any("right" in fault for fault in faults)


def test_a_simulators_so_arm_gets_no_kinematics_on_a_guessed_zero(tmp_path):
    folded = mapped(so101_episodes(4), lambda values: np.radians(values) + np.array([0, 2.5, -1.6, 0, 0, 0]))
    root = build(tmp_path, folded, robot_type="so100")
    with pytest.raises(curate.CurateError, match="zeros are unknown"):
        score(root, "tilt")
    assert score(root, "cartesian_path_length", urdf=shared("reference/so100.urdf")).all()
