"""Random sequences of commands, against a list of what was recorded, with stock lerobot as the reader."""

import numpy as np
import pytest

import curate
from tests.hardening.support import CAMERA, EFFORT, record, takes

pytest.importorskip("lerobot")

from tests.trainer import load

STEPS = 8
TASKS = ("pick", "place (gently)")


class Story:
    """A dataset, and what it must hold."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.seed = folder, np.random.default_rng(seed), seed
        self.episodes = takes(9, seed, TASKS)
        self.root, self.labels, self.prompted = record(folder / "start", self.episodes), set(), None

    def some(self, fewest):
        count = self.random.integers(fewest, len(self.episodes) + 1)
        return sorted(self.random.permutation(len(self.episodes))[:count].tolist())

    def score(self, step):
        attr = self.random.choice(["jerk", "speed", "path_length"]).item()
        curate.score(self.root, attr, bins=int(self.random.integers(2, 5)))
        self.labels.add(attr)

    def mark(self, step):
        number, succeeded = self.some(1)[0], bool(self.random.integers(2))
        curate.mark(self.root, **{"succeeded" if succeeded else "failed": [number]})
        self.episodes[number]["success"] = succeeded
        self.labels.add("success")

    def prompt(self, step):
        if not (scores := sorted(self.labels - {"success"})):
            return self.score(step)
        self.prompted = self.random.choice(scores).item()
        curate.label(self.root, self.prompted, prompt=True)

    def select(self, step):
        kept, output = self.some(3), self.folder / f"subset-{step}"
        curate.select(self.root, episodes=kept, output=output)
        self.root, self.episodes = output, [self.episodes[number] for number in kept]

    def append(self, step):
        more = takes(2, 1000 * (self.seed + 1) + step, (self.random.choice([*TASKS, "stack"]).item(),))
        curate.append(self.root, record(self.folder / f"more-{step}", more))
        self.episodes += more

    def drop(self, step):
        if not self.labels:
            return self.mark(step)
        name = self.random.choice([*sorted(self.labels), "all"]).item()
        curate.drop(self.root, all=True) if name == "all" else curate.drop(self.root, name)
        self.labels -= self.labels if name == "all" else {name}
        self.prompted = self.prompted if self.prompted in self.labels else None
        for episode in self.episodes if "success" not in self.labels else ():
            episode.pop("success", None)

    def check(self):
        loaded, shown = load(self.root), curate.show(self.root) if self.labels else None
        columns = {f"curate.{name}{suffix}" for name in self.labels for suffix in ("", "_level")}
        assert {key for key in loaded.features if key.startswith("curate.")} == columns
        assert len(loaded) == sum(len(episode["action"]) for episode in self.episodes)
        table, start = loaded.hf_dataset.with_format("numpy")[:], 0
        for number, episode in enumerate(self.episodes):
            rows, start = slice(start, start + len(episode["action"])), start + len(episode["action"])
            for key in ("observation.state", "action"):
                np.testing.assert_array_equal(table[key][rows], np.float32(episode[key]))
            item = loaded[start - 1]
            assert item["episode_index"] == number and abs(255 * item[CAMERA].mean() - episode[CAMERA].mean()) < 5
            for name in self.labels:
                assert {*table[f"curate.{name}_level"][rows]} == {shown[f"{name}_level"][number]}
                assert np.isfinite(table[f"curate.{name}"][rows]).all()
                assert loaded.meta.episodes[number][f"curate.{name}_level"] == shown[f"{name}_level"][number]
            if "success" in self.labels:
                np.testing.assert_equal(shown.success[number], float(episode.get("success", np.nan)))
            level = shown[f"{self.prompted}_level"][number] if self.prompted else -1
            assert item["task"] == episode["task"] + f" (quality level: {level})" * bool(level >= 0)


@pytest.mark.parametrize("seed", range(4 * EFFORT))
def test_any_sequence_keeps_the_recording_and_loads(tmp_path, seed):
    story, told = Story(tmp_path, seed), []
    for step in range(STEPS):
        told.append(story.random.choice(["score", "mark", "prompt", "select", "append", "drop"]).item())
        print(told)
        getattr(story, told[-1])(step)
        story.check()
