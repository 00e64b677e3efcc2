"""A drawing of the arm, the cube and the mat, seen from the front."""

import itertools

import numpy as np

from curate.robot.kinematics import forward
from curate.robot.models import SO101
from curate.simulation.episodes import MAT_PAN, OPEN, Take

HEIGHT, WIDTH = 144, 192
PIXELS_PER_METRE = 330
BASE_ROW = 96

WALL, TABLE, MAT, CUBE = (226, 231, 238), (199, 176, 142), (70, 160, 96), (214, 56, 50)
LINK, SERVO = (244, 148, 40), (44, 48, 56)


def film(take: Take) -> np.ndarray:
    count, angles = len(take.state), np.radians(take.uncut[:, :5])
    joints = [forward(SO101[:link], angles)[0] for link in (0, 2, 3, 4, 5)]
    tip, rotation = forward(SO101, angles)

    scene = np.empty((1, HEIGHT, WIDTH, 3), np.uint8)
    scene[:, : BASE_ROW - 14], scene[:, BASE_ROW - 14 :] = WALL, TABLE
    mat = forward(SO101, np.radians([[MAT_PAN, 8, 10, 70, 0]]))[0] * [1, 1, 0]
    _stamp(scene, mat[:, None], _box(7, 18), MAT)
    frames = scene.repeat(count, axis=0)

    for start, end in itertools.pairwise(joints):
        _stamp(frames, _line(start, end)[:count], _disc(4), LINK)
    _stamp(frames, np.stack(joints, axis=1)[:count], _disc(5), SERVO)
    _stamp(frames, tip[np.arange(count).clip(take.grasp, take.release), None], _box(4, 4), CUBE)
    gap = rotation[:, :, 1] * (0.008 + 0.022 * take.uncut[:, 5:] / OPEN)
    for side in (-1, 1):
        _stamp(frames, _line(joints[-1] + side * gap / 2, tip + side * gap)[:count], _disc(1), SERVO)
    return frames


def _line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.linspace(start, end, 20, axis=1)


def _box(half_height: int, half_width: int) -> np.ndarray:
    return np.mgrid[-half_height : half_height + 1, -half_width : half_width + 1].reshape(2, -1)


def _disc(radius: int) -> np.ndarray:
    box = _box(radius, radius)
    return box[:, np.hypot(*box) <= radius + 0.3]


def _stamp(frames: np.ndarray, points: np.ndarray, shape: np.ndarray, colour: tuple[int, int, int]) -> None:
    """Paint the shape at each frame's (points, 3) positions."""
    x, y, z = np.moveaxis(points * PIXELS_PER_METRE, -1, 0)
    rows = (np.rint(BASE_ROW + 0.4 * x - 0.9 * z).astype(int)[..., None] + shape[0]).clip(0, HEIGHT - 1)
    columns = (np.rint(WIDTH / 2 + y).astype(int)[..., None] + shape[1]).clip(0, WIDTH - 1)
    frames[np.arange(len(frames))[:, None, None], rows, columns] = colour
