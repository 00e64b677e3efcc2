"""Scripted pick-and-place takes, as a teleoperated SO-101 would record them: in degrees, late, and in encoder steps."""

from dataclasses import dataclass

import numpy as np

from curate.robot.models import SO_JOINTS
from curate.robot.units import SO_DEGREE_STEP

FPS = 30
EPISODES = 24
TASK = "Put the red cube on the green mat."
NAMES = [f"{joint}.pos" for joint in (*SO_JOINTS, "gripper")]

SHAKY, LATE, HESITANT, ABORTED, DETOUR = 3, 7, 11, 16, 20
FLAWS = {
    SHAKY: "the arm shakes",
    LATE: "nothing happens for the first 4 s",
    HESITANT: "the operator stops twice on the way",
    ABORTED: "the recording stops half-way",
    DETOUR: "the arm takes a detour",
}

LAG_FRAMES = 3
OPEN, HOLDING, SHUT = 40, 12, 2
MAT_PAN = -35


@dataclass
class Take:
    command: np.ndarray
    state: np.ndarray
    grasp: int  # the frames between which the cube is held; either may lie past the end
    release: int
    uncut: np.ndarray  # the state, had the take run to its end


def simulate(number: int, random: np.random.Generator) -> Take:
    def pose(pan: float, lift: float, elbow: float, gripper: float) -> np.ndarray:
        return np.array([pan, lift, elbow, 88 - lift - elbow + lean, roll, gripper])

    lean, roll, cube, mat = random.normal([0, 0, 32, MAT_PAN], [3, 6, 7, 2])
    home = np.array([0, -85, 80, 60, 0, SHUT]) + random.normal(0, [2, 2, 2, 2, 2, 0])
    stop = 1.8 * (number == HESITANT)
    # Each leg: where to, in how many seconds, and how long to wait there.
    legs = [
        (home, 0.1, 4 if number == LATE else random.uniform(0.5, 1)),
        (pose(cube, -8, 0, OPEN), 1.2, stop),
        (pose(cube, 8, 10, OPEN), 0.6, 0),
        (pose(cube, 8, 10, HOLDING), 0.4, 0),
        (pose(cube, -8, 0, HOLDING), 0.6, stop),
        *[(pose(80, -45, -10, HOLDING), 1.1, 0), (pose(-75, -20, -30, HOLDING), 1.8, 0)] * (number == DETOUR),
        (pose(mat, -8, 0, HOLDING), 1.1, 0),
        (pose(mat, 8, 10, HOLDING), 0.6, 0),
        (pose(mat, 8, 10, OPEN), 0.4, 0),
        (home, 1.3, random.uniform(0.5, 1)),
    ]
    pace, parts, arrivals = random.uniform(0.85, 1.2), [home[None]], []
    for target, seconds, wait in legs:
        share = np.linspace(0, 1, round(seconds * pace * random.uniform(0.9, 1.1) * FPS))[:, None]
        parts.append(parts[-1][-1] + (target - parts[-1][-1]) * share**3 * (10 - 15 * share + 6 * share**2))
        arrivals.append(sum(map(len, parts)))
        parts.append(np.tile(target, (round(wait * FPS) + 1, 1)))
    command = np.vstack(parts)

    time = np.arange(len(command))[:, None] / FPS
    tremor = np.sin(2 * np.pi * random.uniform(4, 6, 5) * time + random.uniform(0, 6, 5))
    hands_on = (time * FPS > arrivals[1] - FPS) & (time * FPS < arrivals[-1])
    command[:, :5] += tremor * hands_on * (2.5 if number == SHAKY else random.uniform(0.02, 0.15))
    state = command[(np.arange(len(command)) - LAG_FRAMES).clip(0)] + random.normal(0, 0.03, command.shape)
    command, state = (np.round(values / SO_DEGREE_STEP) * SO_DEGREE_STEP for values in (command, state))
    end = arrivals[4] if number == ABORTED else len(state)
    return Take(command[:end], state[:end], arrivals[3], arrivals[-3] + LAG_FRAMES, state)
