"""Meta-World episodes from its scripted policies, with noise: 20 successes, then 100 more mixed with 100 failures.

uv run python benchmarks/metaworld_data.py push-v3 push.npz
"""

import sys
import warnings
from functools import cache

import metaworld
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

ANCHORS, EACH = 20, 100
OBJECT, GOAL = slice(4, 7), slice(36, 39)
FLAWS = ("misses the object", "misses the goal", "veers off")


def roll_out(env, policy, random, flaw, limit):
    """Returns each step's observation, action and reward, and whether the task was done."""
    observation, _ = env.reset()
    pace, noise = random.uniform(0.45, 1), np.zeros(3)
    angle = random.uniform(0, 2 * np.pi)
    aside, turn = np.array([np.cos(angle), np.sin(angle), 0]), random.uniform(0.4, 0.7) * limit
    error, rows = aside * random.uniform(*((0.04, 0.08) if flaw == FLAWS[0] else (0.1, 0.2))), []
    for step in range(limit):
        seen = observation.copy()
        if flaw in FLAWS[:2]:
            seen[OBJECT if flaw == FLAWS[0] else GOAL] += error
        action = policy.get_action(seen).clip(-1, 1)
        if flaw == FLAWS[2] and step > turn:
            action[:3] = 0.7 * aside
        noise = 0.7 * noise + random.normal(0, 0.1, 3)
        action[:3] = (pace * action[:3] + noise).clip(-1, 1)
        before, (observation, reward, _, _, info) = observation, env.step(action)
        rows.append(np.r_[before, action, reward])
        if info["success"]:
            return np.float32(rows), True
    return np.float32(rows), False


def generate(task):
    random, suite = np.random.default_rng(0), metaworld.MT1(task, seed=0)
    env, policy = suite.train_classes[task](), ENV_POLICY_MAP[task]()

    def take(flaw, limits):
        while True:
            env.set_task(suite.train_tasks[0])
            env._freeze_rand_vec, env.seeded_rand_vec = False, True  # new places every time, not the suite's fifty
            env.seed(int(random.integers(2**31)))
            rows, succeeded = roll_out(env, policy, random, flaw, int(random.choice(limits)))
            if succeeded == (flaw is None):
                return rows

    good = [take(None, [250]) for _ in range(ANCHORS + EACH)]
    bad = [take(FLAWS[number % 3], [len(rows) for rows in good]) for number in range(EACH)]  # as long as the successes
    order = np.r_[np.arange(ANCHORS), ANCHORS + random.permutation(2 * EACH)]
    episodes = [(good + bad)[number] for number in order]
    rows, lengths = np.vstack(episodes), [len(rows) for rows in episodes]
    return {"rows": rows[:, :-1], "rewards": rows[:, -1], "lengths": lengths, "success": order < len(good)}


def replayed_rewards(observations, actions):
    """The simulator's reward after each step of a recorded pick-place episode, and how far the replay strayed."""
    env = _pick_place()
    env._last_rand_vec = np.r_[observations[0, OBJECT], observations[0, GOAL]].astype(float)
    env.reset()
    steps = [env.step(action)[:2] for action in actions]
    strayed = max(np.abs(now - then)[:7].max() for (now, _), then in zip(steps, observations[1:], strict=False))
    return np.array([reward for _, reward in steps]), strayed


def reward_agreement(pairs, rewards):
    """The share of pairs whose preferred segment gains more reward. A step's reward is that of the next frame."""

    def gains(side):
        rows = zip(*(pairs[f"{side}_{part}"] for part in ("episode", "start", "length")), strict=True)
        return np.array([rewards[e][start + length - 2] - rewards[e][max(start - 2, 0)] for e, start, length in rows])

    return np.mean(gains("preferred") > gains("rejected"))


@cache
def _pick_place():
    suite = metaworld.MT1("pick-place-v3", seed=0)
    env = suite.train_classes["pick-place-v3"]()
    env.set_task(suite.train_tasks[0])
    return env


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.savez(sys.argv[2], **generate(sys.argv[1]))
