"""Score the demonstrations in a LeRobot dataset, and write the labels back as columns.

>>> import curate
>>> curate.score("path/to/dataset", ["jerk"])
"""

import importlib
from typing import TYPE_CHECKING, Any

from curate.errors import CurateError, Undefined

if TYPE_CHECKING:
    from curate.commands.append import append
    from curate.commands.demo import demo
    from curate.commands.drop import drop
    from curate.commands.episodes import read_episodes, write_episodes
    from curate.commands.influence import score_influence
    from curate.commands.inspect import inspect
    from curate.commands.judge import judge
    from curate.commands.label import label
    from curate.commands.mark import mark
    from curate.commands.pair_tables import read_pairs
    from curate.commands.pairs import pairs
    from curate.commands.panel import panel
    from curate.commands.progress import score_progress
    from curate.commands.push import push
    from curate.commands.report import report
    from curate.commands.score import score
    from curate.commands.select import select
    from curate.commands.show import show
    from curate.commands.weights import weights
    from curate.policy.chunks import ChunkPolicy
    from curate.preference.cpl import cpl_loss
    from curate.preference.segments import PairDataset
    from curate.preference.spear.learner import PreferenceLearner
    from curate.preference.spear.simulated import SimulatedJudge
    from curate.robot.episode import Episode
    from curate.scorers.registry import scorer
    from curate.training import LevelSampler, with_levels

__all__ = [
    "ChunkPolicy",
    "CurateError",
    "Episode",
    "LevelSampler",
    "PairDataset",
    "PreferenceLearner",
    "SimulatedJudge",
    "Undefined",
    "append",
    "cpl_loss",
    "demo",
    "drop",
    "inspect",
    "judge",
    "label",
    "mark",
    "pairs",
    "panel",
    "push",
    "read_episodes",
    "read_pairs",
    "report",
    "score",
    "score_influence",
    "score_progress",
    "scorer",
    "select",
    "show",
    "weights",
    "with_levels",
    "write_episodes",
]

_HOMES = {"Episode": "curate.robot.episode", "scorer": "curate.scorers.registry"}
_HOMES |= {"score_influence": "curate.commands.influence", "score_progress": "curate.commands.progress"}
_HOMES |= {"read_pairs": "curate.commands.pair_tables"}
_HOMES |= {"PairDataset": "curate.preference.segments", "cpl_loss": "curate.preference.cpl"}
_HOMES |= {"PreferenceLearner": "curate.preference.spear.learner"}
_HOMES |= {"SimulatedJudge": "curate.preference.spear.simulated"}
_HOMES |= dict.fromkeys(("LevelSampler", "with_levels"), "curate.training")
_HOMES |= dict.fromkeys(("read_episodes", "write_episodes"), "curate.commands.episodes")
_HOMES |= {"ChunkPolicy": "curate.policy.chunks"}


def __getattr__(name: str) -> Any:
    """Imports wait until first use, so that `curate --help` loads neither numpy nor pyarrow."""
    if name not in __all__:
        raise AttributeError(f"module 'curate' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, f"curate.commands.{name}")), name)


def __dir__() -> list[str]:
    return __all__
