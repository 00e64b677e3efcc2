"""Tiny recordings that stock lerobot loads, and the writing commands to try on them."""

import os
import shutil

import numpy as np

import curate
from tests.builders import SO_NAMES, so101_episodes

# The suite runs a seeded sample. CURATE_HARDENING=20 runs every case that can be listed, and 20 times the random ones.
EFFORT = int(os.environ.get("CURATE_HARDENING", "1"))
VERSIONS = ("v3.0", "v2.1")
CAMERA = "observation.images.front"


def takes(count, seed=0, tasks=("pick",)):
    """Each has a plain picture whose brightness tells it from the others."""
    episodes = so101_episodes(count, seed, length=(30, 36))
    for number, episode in enumerate(episodes):
        episode[CAMERA] = np.full((len(episode["action"]), 16, 16, 3), 20 + (70 * seed + 16 * number) % 220, np.uint8)
        episode["task"] = tasks[number % len(tasks)]
    return episodes


def record(root, episodes, version="v3.0"):
    names = dict.fromkeys(("observation.state", "action"), SO_NAMES)
    first = root if version == "v3.0" else root.with_name(f"{root.name}-v3")
    curate.write_episodes(first, episodes, fps=30, task="pick", names=names, robot_type="so101_follower")
    if first != root:
        curate.select(first, output=root, format=version)
        (root / "meta/curate.json").unlink()
        shutil.rmtree(first)
    return root


def label_in_every_way(root):
    """All that needs no torch."""
    curate.score(root, "jerk")
    curate.mark(root, failed=[3])
    curate.panel(root, "good", "0-1")
    curate.score_progress(root, "good", cameras="none")
    curate.pairs(root, candidates=20, threshold=0)
    curate.label(root, "jerk", bins=2, prompt=True)
    if (root / "meta/tasks.parquet").exists():
        curate.weights(root)
    return root


# Each takes a labelled dataset, beside which lie `more` to append and room for an `output`.
WRITES = {
    "score": lambda root: curate.score.results(root, "speed"),
    "score --output": lambda root: curate.score.results(root, "speed", output=root.parent / "output"),
    "label": lambda root: curate.label.results(root, "completion", bins=3),
    "label --prompt": lambda root: curate.label.results(root, "completion", prompt=True),
    "mark": lambda root: curate.mark.results(root, failed=[2]),
    "panel": lambda root: curate.panel(root, "other", "1-2"),
    "progress": lambda root: curate.score_progress.results(root, "1-2", cameras="none"),
    "pairs": lambda root: curate.pairs(root, candidates=20, threshold=0, seed=1),
    "weights": lambda root: curate.weights(root, episodes="0-1", repo_id="local/test"),
    "select --output": lambda root: curate.select.results(root, episodes="0,2", output=root.parent / "output"),
    "append": lambda root: curate.append.results(root, root.parent / "more"),
    "drop": lambda root: curate.drop(root, all=True),
}
