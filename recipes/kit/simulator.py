"""What a recipe needs of a simulator, and rollouts of many episodes side by side."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

import curate

STATE, SCENE, ACTION = "observation.state", "observation.environment_state", "action"
SUCCESS, CAMERA = "next.success", "observation.image"
START = "start"  # the number of an episode's start state, from which it can be played again; it is not stored

Episode = dict[str, Any]  # by column, a row for each frame
Actor = Callable[[np.ndarray], np.ndarray]  # from a batch of inputs to a batch of action chunks


class World(Protocol):
    """One episode under way."""

    def observe(self) -> np.ndarray:
        """The robot's state, followed by the scene's."""

    def step(self, action: np.ndarray) -> bool:
        """True once the task is done."""


class Simulator:
    """For a task of your own, fill these in."""

    name: str
    task: str
    fps: int
    names: dict[str, list[str]]  # of the dimensions of STATE, SCENE and ACTION
    action_range: tuple[float, float]
    limit: int  # steps, after which a rollout has failed
    horizon: int  # actions in a chunk
    executed: int  # of them, before the policy looks again

    def start(self, number: int) -> World:
        """The same number gives the same start state."""
        raise NotImplementedError

    def demonstrations(self, count: int, seed: int) -> list[Episode]:
        raise NotImplementedError

    def failures(self, like: Sequence[Episode], seed: int) -> list[Episode]:
        """A botched demonstration for each of these, and just as long, so that length gives nothing away."""
        raise NotImplementedError

    def inputs(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        """What the policy sees, from a batch of observations and of those one step earlier."""
        return np.hstack([now, now - before])

    def origin(self, now: np.ndarray) -> np.ndarray:
        """What the policy's actions are relative to."""
        return np.zeros((len(now), len(self.names[ACTION])), np.float32)

    def episode(self, observations: Any, actions: Any, succeeded: bool | None = None) -> Episode:
        state, scene = np.split(np.float32(observations), [len(self.names[STATE])], axis=1)
        episode = {STATE: state, SCENE: scene, ACTION: np.float32(actions)}
        if succeeded is not None:
            episode[SUCCESS] = succeeded & (np.arange(len(state)) == len(state) - 1)
        return episode

    def roll_out(self, actor: Actor, starts: Sequence[int]) -> list[Episode]:
        """An episode from each start state, which ends at success. The actor is asked for all of them at once."""
        worlds = [self.start(number) for number in starts]
        seen, acted = [[world.observe()] for world in worlds], [[] for _ in worlds]
        done = np.zeros(len(worlds), bool)
        for _ in range(self.limit // self.executed):
            if not len(running := np.flatnonzero(~done)):
                break
            now, before = np.float32([(seen[n][-1], seen[n][-2:][0]) for n in running]).swapaxes(0, 1)
            chunks = (actor(self.inputs(now, before)) + self.origin(now)[:, None]).clip(*self.action_range)
            for n, chunk in zip(running, chunks, strict=True):
                for action in chunk[: self.executed]:
                    done[n] = worlds[n].step(action)
                    acted[n].append(action)
                    seen[n].append(worlds[n].observe())
                    if done[n]:
                        break
        return [self.episode(seen[n][:-1], acted[n], done[n]) | {START: start} for n, start in enumerate(starts)]

    def film(self, episode: Episode) -> Episode:
        """The episode, with a camera."""
        raise NotImplementedError

    def write(self, folder: Path, episodes: Iterable[Episode]) -> None:
        stored = ({key: values for key, values in episode.items() if key != START} for episode in episodes)
        curate.write_episodes(folder, stored, fps=self.fps, task=self.task, names=self.names, robot_type=self.name)


def observations(episode: Episode) -> np.ndarray:
    return np.hstack([episode[STATE], episode[SCENE]])


def succeeded(episode: Episode) -> bool:
    return bool(episode[SUCCESS].any())
