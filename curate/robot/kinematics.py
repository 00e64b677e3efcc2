"""Batched forward kinematics of a serial chain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Joint:
    """As in a URDF: a fixed offset, then a turn about (or a slide along) the axis by the arm's `source`-th value."""

    xyz: Vector
    rpy: Vector
    source: int | None = None
    axis: Vector = (0, 0, 1)
    slides: bool = False
    zero: float = 0.0  # added to the value


def forward(chain: Sequence[Joint], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions (frames, 3) and rotation matrices (frames, 3, 3) of the tip, from (frames, joints) values."""
    position = np.zeros((len(values), 3))
    rotation = np.tile(np.eye(3), (len(values), 1, 1))
    for joint in chain:
        rows = rotation.reshape(-1, 3)  # a product with a constant is then one matrix product
        position += (rows @ joint.xyz).reshape(-1, 3)
        rows = rows @ _from_rpy(joint.rpy)
        rotation = rows.reshape(-1, 3, 3)
        if joint.source is None:
            continue
        amount = values[:, joint.source] + joint.zero
        x, y, z = axis = np.array(joint.axis) / np.linalg.norm(joint.axis)
        if joint.slides:
            position += (rows @ axis).reshape(-1, 3) * amount[:, None]
        else:
            cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
            once, twice = (rows @ cross).reshape(-1, 3, 3), (rows @ (cross @ cross)).reshape(-1, 3, 3)
            rotation = rotation + np.sin(amount)[:, None, None] * once + (1 - np.cos(amount))[:, None, None] * twice
    return position, rotation


def _from_rpy(rpy: Vector) -> np.ndarray:
    (sr, sp, sy), (cr, cp, cy) = np.sin(rpy), np.cos(rpy)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def turn_angles(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Geodesic angles between rotation matrices. Unlike arccos, this is exact near zero."""
    chord = np.sqrt(np.square(after - before).sum(axis=(-2, -1)) / 8)
    return 2 * np.arcsin(chord.clip(max=1))
