"""The robots whose dimensions are built in.

SO-100 and SO-101: dimensions from TheRobotStudio/SO-ARM100 (Apache-2.0). Franka: the maker's Denavit-Hartenberg table.
"""

import re
from math import pi

from curate.robot.kinematics import Joint

SO_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")
SO_HALF_RANGES = (1.91986, 1.74533, 1.69, 1.65806, pi)  # radians; lerobot calibrates the roll over a full turn
SO_TICKS = 4096

SO101 = (
    Joint((0.0388353, -8.97657e-09, 0.0624), (3.14159, 0, -3.14159), 0),
    Joint((-0.0303992, -0.0182778, -0.0542), (-1.5708, -1.5708, 0), 1),
    Joint((-0.11257, -0.028, 0), (0, 0, 1.5708), 2),
    Joint((-0.1349, 0.0052, 0), (0, 0, -1.5708), 3),
    Joint((0, -0.0611, 0.0181), (1.5708, 0.0486795, 3.14159), 4),
    Joint((-0.0079, -0.000218121, -0.0981274), (0, 3.14159, 0)),
)

# The SO-100's drawings start from the folded pose. The zeros move that to the middle pose, where lerobot calibrates.
# The first and last entries give it the SO-101's base axes and tip, which its drawings lack.
SO100 = (
    Joint((0, 0, 0), (0, 0, pi / 2)),
    Joint((0, -0.0452, 0.0165), (1.57079, 0, 0), 0, (0, -1, 0)),
    Joint((0, 0.1025, 0.0306), (-1.8, 0, 0), 1, (1, 0, 0), zero=1.8),
    Joint((0, 0.11257, 0.028), (1.57079, 0, 0), 2, (1, 0, 0), zero=-1.57079),
    Joint((0, 0.0052, 0.1349), (-1, 0, 0), 3, (1, 0, 0), zero=1 - pi / 2),
    Joint((0, -0.0601, 0), (0, 1.57079, 0), 4, (0, 1, 0)),
    Joint((0, -0.0981274, 0), (pi / 2, 0, 0)),
)

# Up to the flange, whose z axis points along the tool. The Panda, FER and FR3 share these.
FRANKA = (
    Joint((0, 0, 0.333), (0, 0, 0), 0),
    Joint((0, 0, 0), (-pi / 2, 0, 0), 1),
    Joint((0, -0.316, 0), (pi / 2, 0, 0), 2),
    Joint((0.0825, 0, 0), (pi / 2, 0, 0), 3),
    Joint((-0.0825, 0.384, 0), (-pi / 2, 0, 0), 4),
    Joint((0, 0, 0), (pi / 2, 0, 0), 5),
    Joint((0.088, 0, 0), (pi / 2, 0, 0), 6),
    Joint((0, 0, 0.107), (0, 0, 0)),
)

CHAINS = {"so100": SO100, "so101": SO101, "franka": FRANKA}
TITLES = {"so100": "SO-100", "so101": "SO-101", "franka": "Franka"}

_ROBOT_TYPES = {
    "so100": r"(?<![a-z])so[-_ ]?(arm)?[-_ ]?100",
    "so101": r"(?<![a-z])so[-_ ]?((arm)?[-_ ]?101|follower|leader)|lekiwi",
    "franka": r"franka|panda|fr3",
}


def model_of(robot_type: object) -> str:
    return next((model for model, name in _ROBOT_TYPES.items() if re.search(name, str(robot_type).lower())), "other")


def joint_count(robot_type: str) -> int | None:
    """Of one arm, for robots whose drivers are known to number the gripper as a joint."""
    counts = {
        r"so10[01]|koch": 5,
        r"piper|trossen|widowx|wxai|viperx|aloha|arx|yam|xarm6|\bur[0-9]": 6,
        r"franka|xarm7": 7,
    }
    return next((count for name, count in counts.items() if re.search(name, robot_type)), None)
