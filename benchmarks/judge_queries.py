"""How many comparisons each way of choosing them needs, under a simulated judge.

uv run python -m benchmarks.judge_queries [--seeds 5] [--lapse 0.5] [DATASET ...]
"""

import argparse
import time

import numpy as np

import curate
from curate.commands.features import Features
from curate.commands.judging.scenes import Scenes
from curate.commands.workspace import open_workspace
from tests.support import SHARED

DATASETS = ("metaworld_mixed_v3", "g1_v21", "cr5_v21")
QUERIES, BATCH = 384, 16
BASELINE, RANDOM = "random, abstentions dropped", "random"
RULES = {BASELINE: RANDOM} | {rule: rule for rule in (RANDOM, "entropy", "answerability", "combined")}
SCENE = "observation.environment_state"


def simulated(root):
    """Progress is how near the hand is to the puck and, counting twice, the puck to the goal."""
    episodes = [each[SCENE] for each in curate.read_episodes(root, SCENE).values()]
    states = np.vstack([each[np.linspace(0, len(each) - 1, 24).astype(int)] for each in episodes])
    reach, carry = (np.linalg.norm(states[:, 4:7] - states[:, other], axis=1) for other in (slice(3), slice(36, 39)))
    return states, None, np.exp(-reach / 0.1) + 2 * np.exp(-carry / 0.15), np.arange(len(episodes)).repeat(24)


def filmed(root):
    """The frames and features that the command would use. Progress is the share of the active span that has passed."""
    with open_workspace(root) as space:
        space.read()
    scenes = Scenes(space, None, None)
    pool = scenes.pool(Features(space, scenes.camera, None, "cpu"), ())
    positions = [space.rows.position[scenes.by_subject[frame.subject].episodes[0]] for frame in pool.frames]
    spans = [space.facts[position].span for position in positions]
    progress = [
        np.interp(f.number, [span.start, span.stop], [0, 1]) for f, span in zip(pool.frames, spans, strict=True)
    ]
    return pool.features, pool.patches, np.array(progress), np.array(positions)


def learning_curve(data, method, seed, lapse):
    """After each batch: the accuracy on held-out pairs, weighted by their chance of an answer, and the abstentions."""
    features, patches, progress, episodes = data
    random, numbers = np.random.default_rng(seed), np.unique(episodes)
    held = np.isin(episodes, random.permutation(numbers)[: len(numbers) // 4])
    tested, (first, second) = features[held], random.integers(held.sum(), size=(2, 20_000))
    true, progress = progress[held][first] - progress[held][second], progress[~held]
    judge = curate.SimulatedJudge(np.subtract(*random.choice(progress, (2, 5000))), seed)
    patches = None if patches is None else patches[~held]
    learner = curate.PreferenceLearner(features[~held], patches, rule=RULES[method], seed=seed)
    pairs, answers, curve = np.zeros((0, 2), int), np.zeros(0, int), []
    while len(pairs) < QUERIES:
        pairs = np.vstack([pairs, batch := learner.choose(BATCH)])
        answers = np.r_[answers, judge(np.subtract(*progress[batch.T])) * (random.random(BATCH) >= lapse)]
        used = answers != 0 if method == BASELINE else slice(None)
        learner.learn(pairs[used], answers[used])
        reward = learner.reward(tested)
        right = (reward[first] - reward[second]) * true > 0
        curve.append([np.average(right, weights=judge.answer_chance(true)), np.mean(answers == 0)])
    return 100 * np.array(curve)


def saving(accuracy, reference):
    """The queries that the reference needs for its final accuracy, over those that this curve needs for the same."""
    if accuracy.max() < reference[-1]:
        return "not reached"
    return f"{(1 + np.argmax(reference >= reference[-1])) / (1 + np.argmax(accuracy >= reference[-1])):.1f}x"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--lapse", type=float, default=0, help="the chance of a further abstention, whatever the gap")
    settings = parser.parse_args()
    print(
        f"| Dataset | Choice | Abstained, % | Accuracy at {QUERIES // 4}, % | At {QUERIES}, % | Saving | Over random |"
    )
    print("|---" * 7 + "|")
    for name in settings.datasets:
        data = (simulated if name.startswith("metaworld") else filmed)(SHARED / "data" / name)
        means = {}
        for method in RULES:
            curves = np.array(
                [learning_curve(data, method, 1 + seed, settings.lapse) for seed in range(settings.seeds)]
            )
            means[method], abstained = curves.mean(axis=0).T
            final = f"{means[method][-1]:.1f} ± {curves[:, -1, 0].std():.1f}"
            savings = [
                saving(means[method], means[each]) if each in [*means][:-1] else "" for each in (BASELINE, RANDOM)
            ]
            cells = name, method, f"{abstained[-1]:.0f}", f"{means[method][QUERIES // 4 // BATCH - 1]:.1f}", final
            print(f"| {' | '.join([*cells, *savings])} |", flush=True)
    print(f"{time.process_time():.0f} CPU s")
