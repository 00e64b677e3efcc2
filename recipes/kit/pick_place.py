"""Meta-World's pick-place, with scripted operators of mixed skill."""

import atexit
import copy
import functools
import warnings
from collections.abc import Sequence
from typing import ClassVar

import metaworld
import mujoco
import numpy as np
from metaworld.policies import SawyerPickPlaceV3Policy

import curate
from kit.simulator import ACTION, CAMERA, SCENE, START, STATE, SUCCESS, Episode, Simulator, succeeded

HAND, PUCK, GOAL = slice(0, 3), slice(4, 7), slice(7, 10)
GOAL_RADIUS = 0.07
PICTURE, HELD = 128, 6
FLAWS = MISSES_PUCK, MISSES_GOAL, VEERS_OFF = range(3)


class PickPlace(Simulator):
    name, task, fps = "metaworld", "Pick up the puck and carry it to the goal.", 80
    names: ClassVar = {
        STATE: ["x", "y", "z", "gripper"],
        SCENE: [f"{thing}_{axis}" for thing in ("puck", "goal") for axis in "xyz"],
        ACTION: ["dx", "dy", "dz", "gripper"],
    }
    action_range, limit, horizon, executed = (-1, 1), 200, 8, 8

    def __init__(self) -> None:
        self.env = metaworld.ALL_V3_ENVIRONMENTS["pick-place-v3"]()
        # Fresh places for the puck and the goal at each reset, instead of the benchmark's fifty.
        self.env._set_task_called, self.env._freeze_rand_vec, self.env.seeded_rand_vec = True, False, True
        self._reset = functools.lru_cache(1000)(self._reset)

    def _reset(self, number: int) -> tuple[mujoco.MjData, np.ndarray]:
        self.env.seed(number)
        self.env.reset()
        return copy.copy(self.env.data), self.env._target_pos.copy()

    def start(self, number: int) -> "Table":
        data, goal = self._reset(number)
        return Table(self.env, copy.copy(data), goal)

    def inputs(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        hand = now[:, HAND]
        return np.hstack([now, (now - before)[:, :4], np.tanh(20 * (now[:, PUCK] - hand)), now[:, GOAL] - hand])

    def demonstrations(self, count: int, seed: int) -> list[Episode]:
        random = np.random.default_rng([seed, 0])
        return [self._take(random, None, self.limit) for _ in range(count)]

    def failures(self, like: Sequence[Episode], seed: int) -> list[Episode]:
        random = np.random.default_rng([seed, 1])
        return [self._take(random, FLAWS[n % 3], len(episode[ACTION])) for n, episode in enumerate(like)]

    def _take(self, random: np.random.Generator, flaw: int | None, limit: int) -> Episode:
        while succeeded(episode := self._operate(random, flaw, limit)) != (flaw is None):
            pass
        return {key: values for key, values in episode.items() if key != SUCCESS}

    def _operate(self, random: np.random.Generator, flaw: int | None, limit: int) -> Episode:
        """Meta-World's script, with a pace that wanders well below the action limit, and a shaky hand."""
        start = int(random.integers(2**31, 2**32))
        world, script = self.start(start), SawyerPickPlaceV3Policy()
        knots = random.uniform(0.3, 0.6) * np.exp(random.normal(0, 0.3, limit // 20 + 2))
        paces = np.interp(np.arange(limit) / 20, np.arange(len(knots)), knots)
        shake, tremor = random.uniform(0.1, 0.25), np.zeros(3)
        angle, turn = random.uniform(0, 2 * np.pi), random.uniform(0.4, 0.7) * limit
        aside = np.array([np.cos(angle), np.sin(angle), 0])
        error = np.zeros(10)
        error[PUCK] = aside * random.uniform(0.04, 0.08) * (flaw == MISSES_PUCK)
        error[GOAL] = aside * random.uniform(0.1, 0.2) * (flaw == MISSES_GOAL)
        seen, acted, done = [], [], False
        with warnings.catch_warnings(action="ignore"):  # the script warns whenever it asks for more than the limit
            while not done and len(acted) < limit:
                seen.append(world.observe())
                believed = seen[-1] + error
                action = script.get_action(np.concatenate([believed[:7], np.zeros(29), believed[GOAL]]))
                way = aside if flaw == VEERS_OFF and len(acted) > turn else action[:3]
                tremor = 0.7 * tremor + random.normal(0, shake, 3)
                action[:3] = paces[len(acted)] * (way / max(np.linalg.norm(way), 0.3) + tremor)
                acted.append(action.clip(-1, 1))
                done = world.step(acted[-1])
        return self.episode(seen, acted, done) | {START: start}

    @functools.cached_property
    def _renderer(self) -> "mujoco.Renderer":
        self.env.model.vis.quality.offsamples = 0
        try:
            renderer = mujoco.Renderer(self.env.model, PICTURE, PICTURE)
        except mujoco.FatalError as error:
            raise curate.CurateError(
                "MuJoCo cannot render here. Without a display, install libosmesa6 and set MUJOCO_GL=osmesa."
            ) from error
        for effect in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            renderer.scene.flags[effect] = False
        atexit.register(renderer.close)
        return renderer

    def film(self, episode: Episode) -> Episode:
        """Plays it again. Software rendering is slow, so each picture is held for several steps."""
        world, camera, pictures = self.start(episode[START]), mujoco.MjvCamera(), []
        camera.lookat, camera.distance, camera.azimuth, camera.elevation = (0, 0.74, 0.13), 0.6, 215, -25
        for step, action in enumerate(episode[ACTION], 1):
            if step % HELD == 1 or step == len(episode[ACTION]):
                world.data.site("goal").xpos = world.goal
                self._renderer.update_scene(world.data, camera)
                picture = self._renderer.render()
            pictures.append(picture)
            world.step(action)
        return episode | {CAMERA: np.stack(pictures)}


class Table:
    """Meta-World's step without its reward, which costs more than the physics. The episodes share one model."""

    def __init__(self, env: metaworld.SawyerXYZEnv, data: mujoco.MjData, goal: np.ndarray) -> None:
        self.env, self.data, self.goal = env, data, goal
        self.hand, self.puck, self.left, self.right = (
            data.body(name).xpos for name in ("hand", "obj", "leftclaw", "rightclaw")
        )

    def observe(self) -> np.ndarray:
        opening = min(np.linalg.norm(self.left - self.right) / 0.1, 1)
        return np.concatenate([self.hand, [opening], self.puck, self.goal])

    def step(self, action: np.ndarray) -> bool:
        env, data = self.env, self.data
        data.mocap_pos = (data.mocap_pos + action[:3] * env.action_scale).clip(env.mocap_low, env.mocap_high)
        data.ctrl = action[3], -action[3]
        mujoco.mj_step(env.model, data, env.frame_skip)
        mujoco.mj_kinematics(env.model, data)
        return bool(np.linalg.norm(self.puck - self.goal) <= GOAL_RADIUS)
