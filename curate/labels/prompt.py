"""QCP for language-conditioned policies: levels as part of the task text."""

from collections.abc import Mapping, Sequence
from typing import Any

from curate.dataset.tasks import suffix
from curate.labels.label import Label, binning_of, producers
from curate.labels.levels import Binning


def best_suffix(features: Mapping[str, Any]) -> str:
    """What to add to the task at inference. Empty if no label is in the prompts."""
    return best_suffix_of({name: binning_of(features, name) for name in producers(features)})


def best_suffix_of(binnings: Mapping[str, Binning]) -> str:
    return suffix({name: binning.bins - 1 for name, binning in binnings.items() if binning.prompt})


def episode_suffixes(prompted: Sequence[Label], count: int) -> list[str]:
    return [suffix({label.name: int(label.levels[at]) for label in prompted}) for at in range(count)]
