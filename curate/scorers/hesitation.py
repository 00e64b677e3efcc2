"""Standing still, and falling behind the command."""

import itertools

import numpy as np

from curate.robot.actions import lagged_error
from curate.robot.episode import Episode
from curate.scorers.registry import scorer


@scorer(unit="s", prefer="lower")
def idle_start(episode: Episode) -> float:
    """Time before the first movement."""
    return episode.idle_start


@scorer(unit="s", prefer="lower")
def idle_end(episode: Episode) -> float:
    """Time after the last movement."""
    return episode.idle_end


@scorer(unit="share", prefer="lower")
def pauses(episode: Episode) -> float:
    """Share of the time spent still between movements."""
    time, movements = episode.time, episode.movements
    paused = sum(time[after.start] - time[before.stop - 1] for before, after in itertools.pairwise(movements))
    return paused / episode.duration if movements else 1.0


@scorer(unit="{motion}", prefer="lower", needs="command")
def tracking_error(episode: Episode) -> float:
    """Mean distance of a joint from its command, once the lag is removed."""
    errors = [np.abs(lagged_error(arm.command, arm.followed, episode.fps)).mean(axis=0) for arm in episode.arms]
    return float(np.concatenate(errors).mean())
