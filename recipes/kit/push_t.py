"""PushT, with recorded human demonstrations."""

import functools
import os
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import ndimage

import curate
from kit.simulator import ACTION, CAMERA, SCENE, STATE, Episode, Simulator, observations

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
from gym_pusht.envs import PushTEnv

COVERAGE = 0.9  # counts as success. gym-pusht asks for 0.95, but the human demonstrations stop short of 0.9
PICTURE = 96
FLAWS = MISSES_BLOCK, MISSES_TARGET, VEERS_OFF = range(3)
CORNERS = np.array([-60, 60, -60 + 30j, 60 + 30j, -15 + 120j, 15 + 120j])  # of the T, in its own frame
CENTROID = 40.7  # along the stem


class PushT(Simulator):
    name, task, fps = "pusht", "Push the T-shaped block onto the T-shaped target.", 10
    names: ClassVar = {STATE: ["x", "y"], SCENE: ["block_x", "block_y", "block_angle"], ACTION: ["x", "y"]}
    action_range, limit, horizon, executed = (0, 512), 300, 16, 4

    def __init__(self, source: str) -> None:
        self.source = source

    def start(self, number: int) -> "Board":
        return Board(number)

    def inputs(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The pusher as the block and the target see it, coarsely and finely. Points are complex numbers."""
        pusher, block, turn = now[:, 0] + 1j * now[:, 1], now[:, 2] + 1j * now[:, 3], np.exp(1j * now[:, 4])
        corners = block[:, None] + turn[:, None] * CORNERS
        errors = (256 + 256j + np.exp(1j * np.pi / 4) * CORNERS - corners)[:, [0, 1, 4]]
        reach = corners - pusher[:, None]
        moved = (now - before)[:, 0] + 1j * (now - before)[:, 1]
        near = [part / (abs(part) + 20) for part in (reach, errors)]
        points = np.column_stack([pusher, block, turn, moved, (pusher - block) / turn, reach, *near])
        return np.hstack([points.real, points.imag]).astype(np.float32)

    def origin(self, now: np.ndarray) -> np.ndarray:
        return now[:, :2]

    @functools.cached_property
    def recorded(self) -> list[Episode]:
        """lerobot/pusht records no pose of the block, so that is read from its pictures."""
        found = curate.read_episodes(self.source)
        if any(np.shape(episode.get(key))[1:] != (2,) for episode in found.values() for key in (STATE, ACTION)):
            raise curate.CurateError(f"{self.source} is not PushT: its state and action must be an x and a y.")
        if any(np.shape(episode.get(SCENE))[1:] != (3,) for episode in found.values()):
            for index, episode in curate.read_episodes(self.source, CAMERA, size=PICTURE).items():
                found[index][SCENE] = block_poses(episode[CAMERA])
        return [self.episode(observations(episode), episode[ACTION]) for episode in found.values()]

    def demonstrations(self, count: int, seed: int) -> list[Episode]:
        if count > len(self.recorded):
            raise curate.CurateError(
                f"This needs {count} episodes, and {self.source} has {len(self.recorded)}. Lower --demos."
            )
        return [self.recorded[n] for n in np.random.default_rng(seed).permutation(len(self.recorded))[:count]]

    def failures(self, like: Sequence[Episode], seed: int) -> list[Episode]:
        random = np.random.default_rng([seed, 1])
        return [self._botch(episode, FLAWS[n % 3], random) for n, episode in enumerate(like)]

    def _botch(self, episode: Episode, flaw: int, random: np.random.Generator) -> Episode:
        """Play a demonstration again in the simulator, with a flaw, until it fails."""
        while True:
            start, path = observations(episode)[0].astype(float), episode[ACTION].astype(float)
            angle, frames = random.uniform(0, 2 * np.pi), np.arange(len(path))[:, None]
            aside = np.array([np.cos(angle), np.sin(angle)])
            if flaw == MISSES_BLOCK:
                path += aside * random.uniform(20, 40) * (frames / 10).clip(max=1)
            elif flaw == MISSES_TARGET:
                shift = aside * random.uniform(30, 60)
                start, path = start + np.r_[shift, shift, 0], path + shift
            else:
                turn = int(random.uniform(0.4, 0.7) * len(path))
                path[turn:] = path[turn] + 4 * aside * frames[: len(path) - turn]
            board, seen, done = Board(0), [], False
            board.place(start)
            for action in (path := path.clip(*self.action_range)):
                seen.append(board.observe())
                done |= board.step(action)
            if not done:
                return self.episode(seen, path)

    def film(self, episode: Episode) -> Episode:
        board = Board(0)
        return episode | {CAMERA: np.stack([board.place(frame).render() for frame in observations(episode)])}


class Board:
    def __init__(self, number: int) -> None:
        self.env = PushTEnv(observation_width=PICTURE, observation_height=PICTURE)
        self.env.success_threshold = COVERAGE
        self.env.reset(seed=number)

    def observe(self) -> np.ndarray:
        return self.env.get_obs()

    def step(self, action: np.ndarray) -> bool:
        return bool(self.env.step(action)[2])

    def place(self, observation: np.ndarray) -> "Board":
        env, (x, y, block_x, block_y, angle) = self.env, observation.tolist()
        env.block.angle = angle  # first, since it turns the block about its centre of mass
        env.agent.position, env.block.position = (x, y), (block_x, block_y)
        for body in (env.agent, env.block):
            env.space.reindex_shapes_for_body(body)
        return self

    def render(self) -> np.ndarray:
        return self.env._render()


def block_poses(pictures: np.ndarray) -> np.ndarray:
    """The block's x, y and angle in each picture, from the moments of its slate-grey pixels."""
    poses = []
    for picture in pictures.astype(float):
        red, green, blue = np.moveaxis(picture, -1, 0)
        patches, _ = ndimage.label((red < 200) & (abs(green - red - 17) < 40) & (abs(blue - red - 30) < 50))
        rows, columns = np.nonzero(patches == 1 + np.bincount(patches.ravel(), minlength=2)[1:].argmax())
        if len(rows) < 50:
            raise curate.CurateError(f"The block is not to be seen in {CAMERA}. Record its pose as {SCENE}.")
        points = (columns + 0.5 + 1j * (rows + 0.5)) * 512 / PICTURE
        offsets = points - points.mean()
        # Three arms stand out, which gives the stem's direction closely but only to a third of a turn.
        ways = np.exp(1j * (np.angle(np.sum(offsets**3)) + 2 * np.pi * np.arange(3)) / 3)
        stem = ways[(ways**2 * np.sum(offsets**2).conj()).real.argmax()]  # the T is longest along its stem
        origin = points.mean() - CENTROID * stem
        poses.append([origin.real, origin.imag, np.angle(stem / 1j) % (2 * np.pi)])
    return np.float32(poses)
