"""Meta-World episodes from its scripted policies, with noise: 20 successes, then 100 more mixed with 100 failures.

uv run --isolated --no-project --with metaworld python benchmarks/metaworld_data.py push-v3 push.npz
"""

import sys
import warnings

import metaworld
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

ANCHORS, EACH = 20, 100
OBJECT, GOAL = slice(4, 7), slice(36, 39)
FLAWS = ("misses the object", "misses the goal", "veers off")


def roll_out(env, policy, random, flaw, limit):
    """Returns the observations and actions, and whether the task was done."""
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
        rows.append(np.r_[observation, action])
        observation, _, _, _, info = env.step(action)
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
    return {"rows": np.vstack(episodes), "lengths": [len(rows) for rows in episodes], "success": order < len(good)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.savez(sys.argv[2], **generate(sys.argv[1]))
