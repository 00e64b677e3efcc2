"""What a reader should know before trusting a ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from curate.feedback import counted
from curate.labels.label import MARK, SUCCESS, Label
from curate.labels.levels import POOL
from curate.labels.screening import Facts
from curate.robot.actions import correlation

TRACKS = 0.8  # rank correlation
FEWEST_TO_CORRELATE = 10
FEWEST_A_LEVEL = 3

_ARE_DURATION = ("speed", "completion_time")
_ARE_SPEED = (*_ARE_DURATION, "eef_speed")


def caveats(label: Label, facts: Sequence[Facts]) -> list[str]:
    if label.name == SUCCESS:
        return []
    ranked = label.levels >= 0
    if not ranked.any():
        return [f"No episode has a level for {label.name}."]
    if ranked.sum() > len(label.apart):
        ranked[list(label.apart)] = False  # they did not set the edges
    found = [f"{label.name} is approximate, as the joints' calibration is not recorded."] * label.approximate
    if label.per_frame:
        return found
    values, bins = label.values[ranked], label.binning.bins
    if len(values) > 1 and (values == values[0]).all():
        return [*found, f"Every episode has the same {label.name}, so all tie at level {bins - 1}."]
    if small := [group for group in label.groups if group["episodes"] < FEWEST_A_LEVEL * bins]:
        whose = f"{len(small)} of {len(label.groups)} groups have" if len(label.groups) > 1 else "The dataset has"
        found.append(f"{whose} under {FEWEST_A_LEVEL * bins} ranked episodes: too few for {bins} levels to mean much.")
    elif (largest := np.bincount(label.levels[ranked]).max()) > 2 * len(values) / bins:
        found.append(f"Many episodes tie on {label.name}, so {largest} of {len(values)} share one level.")
    if pool := next((group for group in label.groups if group["group"] == POOL), None):
        found.append(
            f"Pooled {counted(pool['episodes'], 'episode')} whose {label.binning.by} has too few to bin alone."
        )
    if len(values) >= FEWEST_TO_CORRELATE and label.producer != MARK:
        measures = np.array([(fact.duration, fact.mean_speed) for fact in facts])[ranked].T
        for what, measure, same in zip(("length", "speed"), measures, (_ARE_DURATION, _ARE_SPEED), strict=True):
            if label.attribute not in same and abs(rho := rank_correlation(values, measure)) >= TRACKS:
                found.append(f"{label.name} mostly tracks the episodes' {what} (rank correlation {rho:+.2f}).")
    return found


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's. Importing scipy.stats would take longer than scoring a million frames."""
    ranks = []
    for values in (first, second):
        ordered = np.sort(values)
        ranks.append(np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right"))
    return correlation(*ranks)


def shift(first: np.ndarray, newest: np.ndarray, prefer: str) -> dict[str, Any]:
    """QCP's measure of a round's gain: its Wasserstein distance from the first round, over the first round's IQR."""
    if not len(first) or not len(newest):
        return {"wasserstein_over_iqr": None, "better": None}
    gain = float(newest.mean() - first.mean()) * (1 if prefer == "higher" else -1)
    # The area between the distribution functions. Importing scipy.stats would take longer than a small append.
    points, spread = np.sort(np.r_[first, newest]).astype(float), float(np.ptp(np.quantile(first, [0.25, 0.75])))
    below = [np.searchsorted(np.sort(each), points[:-1], "right") / len(each) for each in (first, newest)]
    distance = float(np.abs(below[0] - below[1]) @ np.diff(points)) / spread if spread else None
    return {"wasserstein_over_iqr": distance, "better": gain > 0 if gain else None}
