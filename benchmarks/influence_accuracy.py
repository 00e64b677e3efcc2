"""How many true successes influence puts in the top half, beside its baselines; and which planted faults it finds.

uv run python -m benchmarks.influence_accuracy simulated [FILE.npz ...]    # files from metaworld_data.py
uv run python -m benchmarks.influence_accuracy planted [spread]
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import curate
from tests.builders import Real, build
from tests.plants import STATE, auroc
from tests.support import episodes_of, shared

SEEDS = 5
METHODS = {
    "`--method qoq --match mean`": {"method": "qoq", "match": "mean"},
    "`--method qoq`": {"method": "qoq"},
    "default": {},
}
NAMES = {STATE: ["x", "y", "z", "gripper"], "action": ["dx", "dy", "dz", "gripper"]}


def nearest_neighbour(episodes, anchors):
    rows = [np.hstack([values for key, values in episode.items() if key != "timestamp"]) for episode in episodes]
    spread = np.vstack(rows).std(axis=0) + 1e-6
    tree = KDTree(np.vstack(rows[:anchors]) / spread)
    return np.array([-tree.query(each / spread)[0].mean() for each in rows])


def simulated(name, root, success):
    def accuracy(scores):
        return success[20:][np.argsort(-np.asarray(scores)[20:], kind="stable")[:100]].mean()

    episodes = episodes_of(root)
    row = {"shortest first": accuracy([-len(episode["action"]) for episode in episodes])}
    row["nearest neighbour"] = accuracy(nearest_neighbour(episodes, 20))
    for method, options in METHODS.items():
        runs = [curate.score_influence(root, "0-19", seed=seed, dry_run=True, **options) for seed in range(SEEDS)]
        row[method] = np.mean([accuracy(run.influence) for run in runs])
    print(name, {key: round(float(value), 3) for key, value in row.items()}, flush=True)


def generated(file, folder):
    stored = np.load(file)
    parts = np.split(stored["rows"], np.cumsum(stored["lengths"])[:-1])
    episodes = [
        {STATE: rows[:, :4], "observation.environment_state": rows[:, :39], "action": rows[:, 39:]} for rows in parts
    ]
    return build(folder, episodes, names=NAMES, fps=80, robot_type="metaworld"), stored["success"]


def faults(real):
    first, second = np.argsort(-real.ranges)[:2]

    def changed(episode, key, columns, values):
        array = episode[key].copy()
        array[:, columns] = values
        return episode | {key: array}

    def steps(episode):
        return np.arange(len(episode[STATE]))

    def stretched(episode, other):
        return other["action"][steps(episode) * len(other[STATE]) // len(episode[STATE])]

    lag = round(0.3 * real.fps)
    return {
        "action 0.3 s late": lambda e, _: e | {"action": e["action"][(steps(e) - lag).clip(0)]},
        "two joints swapped": lambda e, _: changed(e, "action", [first, second], e["action"][:, [second, first]]),
        "a frozen sensor": lambda e, _: changed(e, STATE, first, e[STATE][0, first]),
        "another episode's actions": lambda e, other: e | {"action": stretched(e, other)},
    }


def planted(name, folder, spread):
    """Ten anchors: the first ten, or ten spread over the recording. Every third other episode has one of the faults."""
    real, episodes = Real(name), []
    if spread:
        chosen = np.linspace(0, len(real.episodes) - 1, 10).round().astype(int).tolist()
        real.episodes = [real.episodes[n] for n in chosen + [n for n in range(len(real.episodes)) if n not in chosen]]
    plants = list(faults(real).items())
    kinds = np.array(
        [(number // 3) % 4 if number >= 10 and number % 3 == 0 else -1 for number in range(len(real.episodes))]
    )
    for number, (episode, kind) in enumerate(zip(real.episodes, kinds, strict=True)):
        episodes.append(plants[kind][1](episode, real.episodes[number - 1]) if kind >= 0 else episode)
    root = real.build(folder, episodes)
    scores = {"nearest neighbour": nearest_neighbour(episodes, 10)}
    for method in ("`--method qoq`", "default"):
        scores[method] = curate.score_influence(root, "0-9", dry_run=True, **METHODS[method]).influence.to_numpy()
    for method, found in scores.items():
        clean = found[10:][kinds[10:] < 0]
        print(
            name,
            method,
            {fault: round(float(auroc(clean, found[kinds == kind])), 2) for kind, (fault, _) in enumerate(plants)},
            flush=True,
        )


if __name__ == "__main__":
    logging.getLogger("curate").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "planted":
            for name in ("bi_so101_v3", "g1_v21", "cr5_v21", "pusht_human_v3"):
                planted(name, Path(scratch, name), spread=sys.argv[2:] == ["spread"])
        elif not sys.argv[2:]:
            truth = pd.read_csv(shared("data/metaworld_mixed_v3.truth.csv")).success.to_numpy()
            simulated("metaworld_mixed_v3", shared("data/metaworld_mixed_v3"), truth)
        else:
            for file in map(Path, sys.argv[2:]):
                simulated(file.stem, *generated(file, Path(scratch, file.stem)))
