"""From the judge's answers and the reward that was learned to labels and a table of pairs."""

from typing import Any

import numpy as np

from curate.commands.features import Features
from curate.commands.judging.scenes import Pool, Scenes
from curate.commands.takes import Episodes
from curate.dataset.pair_table import SIDES
from curate.labels.label import JUDGE, Label, episode_return, frames_name, run_numbers
from curate.labels.levels import Binning
from curate.preference.spear.learner import PreferenceLearner

UNIT = "model-labelled"


def reward_labels(
    name: str, scenes: Scenes, features: Features, learner: PreferenceLearner, tasks: set[int], made_by: str
) -> list[Label]:
    """The episodes' score, and the reward on each frame. Only `tasks` have one, and in each it runs from 0 to 1."""
    space, rows = scenes.space, scenes.space.rows
    numbers = {episode: scenes.task_numbers[scenes.by_subject[key].task] for episode, key in scenes.subjects.items()}
    learned = {episode: task for episode, task in numbers.items() if task in tasks}
    reasons = scenes.reasons | dict.fromkeys(
        numbers.keys() - learned, "the answers on its task are too few or too poor"
    )
    rewards: dict[int, dict[int, np.ndarray]] = {task: {} for task in tasks}
    for position, found in features.of(Episodes(space, learned), "Scoring"):
        if isinstance(found, str):
            reasons[space.episodes[position]] = found
            continue
        task = learned[space.episodes[position]]
        sampled = learner.reward(found.values.astype(np.float32), task)
        rewards[task][position] = np.interp(np.arange(rows.lengths[position]), found.frames, sampled)
    by_frame, returns = (np.full(size, np.nan, np.float32) for size in (rows.offsets[-1], len(space.episodes)))
    for own in rewards.values():
        low, high = min(map(np.min, own.values())), max(map(np.max, own.values()))
        for position, values in own.items():
            by_frame[rows.offsets[position] : rows.offsets[position + 1]] = scaled = (values - low) / (high - low)
            returns[position] = episode_return(scaled)
    common: dict[str, Any] = {"producer": JUDGE, "unit": UNIT, "binning": Binning("higher")}
    runs = run_numbers(made_by, np.zeros(len(returns), bool))
    return [
        Label(name, returns, reasons=reasons, runs=runs, recipe={"cameras": [scenes.camera]}, **common),
        Label(frames_name(name), by_frame, per_frame=True, **common),
    ]


def pair_columns(scenes: Scenes, pool: Pool, pairs: np.ndarray, reward: Label | None) -> dict[str, np.ndarray]:
    """`pairs` have the preferred frame first. A side is the one frame that the judge saw, and its score the reward."""
    rows = scenes.space.rows
    columns: dict[str, np.ndarray] = {}
    for side, own in zip(SIDES, pairs.T.tolist(), strict=True):
        episodes = [scenes.by_subject[pool.frames[at].subject].episodes[0] for at in own]
        starts = np.array([pool.frames[at].number for at in own])
        places = rows.offsets[[rows.position[episode] for episode in episodes]] + starts
        scores = reward.values[places] if reward else np.full(len(own), np.nan, np.float32)
        parts = {"episode": np.array(episodes), "start": starts, "length": np.ones_like(starts), "score": scores}
        columns |= {f"{side}_{part}": values for part, values in parts.items()}
    return columns
