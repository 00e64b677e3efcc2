"""For spear.py: a Meta-World task in coarse steps, and the menu of cues from which a warm-up reward is made."""

import argparse
import json
import warnings

import metaworld
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

TASKS = {"window-open": "Slide the window open.", "drawer-open": "Pull the drawer open."}
REPEAT, HORIZON = 4, 30  # control steps for each action, and actions in an episode
HAND, OPENING, HANDLE, OFFSET = slice(0, 3), 3, slice(4, 7), slice(7, 10)
CENTRE, UNIT = np.array([0, 0.65, 0.15]), 0.1  # metres; observations are in these units
WIDTH = 10

# What a real robot can measure. None of them says where the handle should end up.
CUES = {
    "approach": ("the gripper is near the handle", lambda seen: -np.linalg.norm(seen[:, OFFSET], axis=1)),
    "align": ("the gripper is above or below the handle", lambda seen: -np.linalg.norm(seen[:, OFFSET][:, :2], axis=1)),
    "level": ("the gripper is at the handle's height", lambda seen: -np.abs(seen[:, OFFSET][:, 2])),
    "contact": (
        "the gripper is within a few cm of it",
        lambda seen: np.exp(-4 * np.square(seen[:, OFFSET]).sum(axis=1)),
    ),
    "open": ("the gripper is open", lambda seen: seen[:, OPENING]),
}
MOST_WEIGHT = 10


def cue_prompt(task: str) -> str:
    menu = "\n".join(f"- {name}: {meaning}" for name, (meaning, _) in CUES.items())
    return (
        f"A robot arm is to learn this task: {TASKS[task]}\nIts first reward only has to bring it to where the task "
        f"begins. Choose among these cues, and weight each from -{MOST_WEIGHT} to {MOST_WEIGHT}:\n{menu}\n"
        'Reply with JSON alone, such as {"approach": 1, "open": 0.2}.'
    )


def cue_weights(text: str) -> dict[str, float]:
    """A model's reply is read as names and numbers, and nothing else."""
    try:
        weights = {name: float(weight) for name, weight in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError):
        weights = {}
    if not any(weights.values()) or not all(n in CUES and abs(w) <= MOST_WEIGHT for n, w in weights.items()):
        raise argparse.ArgumentTypeError(
            f"takes JSON that gives some of {', '.join(CUES)} a weight within ±{MOST_WEIGHT}"
        )
    return weights


def warm_up_reward(weights: dict[str, float], seen: np.ndarray) -> np.ndarray:
    return sum(weight * CUES[name][1](seen) for name, weight in weights.items()) / sum(map(abs, weights.values()))


class World:
    def __init__(self, task: str) -> None:
        self.env, self.script = metaworld.ALL_V3_ENVIRONMENTS[f"{task}-v3"](), ENV_POLICY_MAP[f"{task}-v3"]()
        # A fresh place for the object at each reset, instead of the benchmark's fifty.
        self.env._set_task_called, self.env._freeze_rand_vec, self.env.seeded_rand_vec = True, False, True

    def play(self, start: int, act) -> dict[str, np.ndarray]:
        """One episode of `act(seen, step)`. `progress` is Meta-World's reward, for the simulated judge alone."""
        env = self.env
        env.seed(start)
        self._raw, _ = env.reset()
        seen, steps = [self._observe()], []
        for step in range(HORIZON):
            action = np.clip(act(seen[-1], step), -1, 1).astype(np.float32)
            for _ in range(REPEAT - 1):  # Meta-World's reward costs more than the physics
                env.set_xyz_action(action[:3])
                env.do_simulation([action[3], -action[3]], env.frame_skip)
            self._raw, progress, _, _, info = env.step(action)
            seen.append(self._observe())
            steps.append((action, progress, info["success"]))
        actions, progress, success = map(np.array, zip(*steps, strict=True))
        return {"before": np.array(seen[:-1]), "after": np.array(seen[1:]), "action": actions} | {
            "progress": progress,
            "success": success,
        }

    def _observe(self) -> np.ndarray:
        hand, handle = ((self._raw[part] - CENTRE) / UNIT for part in (HAND, HANDLE))
        return np.r_[hand, self._raw[OPENING], handle, handle - hand].astype(np.float32)

    def scripted(self, seen: np.ndarray, step: int) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # the script warns whenever it asks for more than the limit
            return self.script.get_action(self._raw.copy())
