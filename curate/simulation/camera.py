"""A drawing of the arm, the cube and the mat, seen from above a corner of the table."""

import itertools

import numpy as np

from curate.robot.kinematics import forward
from curate.robot.models import SO101
from curate.simulation.episodes import MAT_PAN, OPEN, Take

HEIGHT, WIDTH = 192, 256
BASE = np.array([122, 84])  # the row and column at which the arm stands
# Pixels down and to the right, for a metre along each of the base's axes.
VIEW = 450 * np.array([[0.34, 0.24, -0.88], [0.80, -0.60, 0]]).T
HORIZON = 84
FLAT = np.array([1, 1, 0])
TABLE_TOP = np.array([0, 0, 0.018])  # just under the cube at rest

Colour = tuple[int, int, int]
WALL, TABLE = ((238, 241, 246), (216, 222, 232)), ((208, 186, 152), (230, 210, 178))  # each from top to bottom
SHADOW, MAT, CUBE, CUBE_TOP = (190, 168, 136), (74, 164, 108), (200, 48, 46), (240, 96, 84)
LINK, SHINE, SERVO, HUB = (236, 132, 30), (255, 178, 88), (46, 50, 60), (160, 168, 182)


def film(take: Take) -> np.ndarray:
    count, angles = len(take.state), np.radians(take.uncut[:, :5])
    joints = [forward(SO101[:link], angles[:count])[0] for link in (1, 2, 3, 4, 5)]
    tips, rotation = forward(SO101, angles)
    cube, tip = tips[np.arange(count).clip(take.grasp, take.release), None], tips[:count]
    gap = rotation[:count, :, 1] * (0.012 + 0.02 * take.state[:, 5:] / OPEN)

    frames = _scene(joints[0][:1]).repeat(count, axis=0)
    for start, end in itertools.pairwise(joints):
        _stamp(frames, _line(start, end, 18), _oval(6, 6), LINK)
        _stamp(frames, _line(start, end, 50), _box(1, 1) - 2, SHINE)
    _stamp(frames, cube, _box(5, 5), CUBE)
    _stamp(frames, cube, _box(1, 5) - [[5], [0]], CUBE_TOP)
    for side in (-1, 1):
        knuckle = (2 * joints[-1] + tip) / 3 + side * gap
        finger = np.hstack([_line(joints[-1], knuckle, 14), _line(knuckle, tip + side * gap, 22)])
        _stamp(frames, finger, _oval(2, 2), SERVO)
    for radius, colour in ((7, SERVO), (2, HUB)):
        _stamp(frames, np.stack(joints[1:], axis=1), _oval(radius, radius), colour)
    return frames


def _scene(shoulder: np.ndarray) -> np.ndarray:
    rows = np.vstack([np.linspace(*WALL, HORIZON), np.linspace(*TABLE, HEIGHT - HORIZON)]).astype(np.uint8)
    scene = rows[None, :, None].repeat(WIDTH, axis=2)
    mat = forward(SO101, np.radians([[MAT_PAN, 8, 10, 70, 0]]))[0] * FLAT + TABLE_TOP
    square = np.mgrid[-0.045:0.045:80j, -0.045:0.045:80j, 0:1].reshape(3, -1).T
    _stamp(scene, (mat + square)[None], _box(0, 0), MAT)
    _stamp(scene, (shoulder * FLAT)[None], _oval(11, 24) + np.array([[3], [0]]), SHADOW)
    _stamp(scene, _line(shoulder * FLAT, shoulder * [1, 1, 0.2], 6), _oval(9, 20), SERVO)
    _stamp(scene, _line(shoulder * [1, 1, 0.3], shoulder, 20), _oval(5, 11), LINK)
    return scene


def _line(start: np.ndarray, end: np.ndarray, points: int) -> np.ndarray:
    return np.linspace(start, end, points, axis=1)


def _box(half_height: int, half_width: int) -> np.ndarray:
    return np.mgrid[-half_height : half_height + 1, -half_width : half_width + 1].reshape(2, -1)


def _oval(half_height: int, half_width: int) -> np.ndarray:
    box = _box(half_height, half_width)
    return box[:, np.hypot(box[0] / (half_height + 0.4), box[1] / (half_width + 0.4)) <= 1]


def _stamp(frames: np.ndarray, points: np.ndarray, shape: np.ndarray, colour: Colour) -> None:
    """Paint the shape at each frame's (points, 3) positions. A shape that would cross the edge stops at it."""
    reach = np.abs(shape).max(axis=1)
    centres = np.rint(BASE + points @ VIEW).astype(int).clip(reach, np.array([HEIGHT, WIDTH]) - 1 - reach)
    places = centres @ [WIDTH, 1] + HEIGHT * WIDTH * np.arange(len(frames))[:, None]
    frames.reshape(-1).view("V3")[places[..., None] + [WIDTH, 1] @ shape] = np.void(bytes(colour))
