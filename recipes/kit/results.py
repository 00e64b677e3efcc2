"""Means with intervals, and a run's report: results.md, results.png and rollouts.csv."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

DRAWS = 2000


def draws(rows: pd.DataFrame, column: str) -> np.ndarray:
    """The mean over seeds of each seed's mean, followed by bootstrap draws of it. Missing values are left out.

    Seeds are resampled, and then each one's rows. Every call resamples the same seeds, so that arithmetic on the
    results, such as a difference, gives the draws of that contrast.
    """
    seeds = [values.dropna().to_numpy(float) for _, values in rows.groupby("seed")[column]]
    if not seeds or not all(map(len, seeds)):
        return np.full(1 + DRAWS, np.nan)
    chosen = np.random.default_rng(0).integers(len(seeds), size=(DRAWS, len(seeds)))
    random, means = np.random.default_rng(zlib.crc32(np.concatenate(seeds))), np.empty(chosen.shape)
    for place, values in enumerate(seeds):
        means[chosen == place] = random.choice(values, (np.sum(chosen == place), len(values))).mean(axis=1)
    return np.r_[np.mean([values.mean() for values in seeds]), means.mean(axis=1)]


def bounds(drawn: np.ndarray) -> np.ndarray:
    """The estimate, and the ends of its 95% interval."""
    return np.r_[drawn[0], np.quantile(drawn[1:], [0.025, 0.975], method="nearest")]


def interval(drawn: np.ndarray, style: str = ".3g") -> str:
    """Such as `0.82 (0.75 to 0.88)`."""
    mean, low, high = bounds(drawn)
    return f"{mean:{style}} ({low:{style}} to {high:{style}})" if np.isfinite(mean) else "undefined"


def curve(axes: Axes, points: Mapping[float, np.ndarray], label: str, **style: object) -> None:
    """A line through the draws at each x, with their intervals as a band."""
    mean, low, high = np.transpose([bounds(drawn) for drawn in points.values()])
    (line,) = axes.plot(list(points), mean, label=label, **{"marker": "o", "markersize": 4} | style)
    axes.fill_between(list(points), low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(4 * count + 2.5, 3.2), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def markdown(records: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(key for record in records for key in record))
    lines = [columns, ["---"] * len(columns), *([record.get(key, "") for key in columns] for record in records)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def publish(folder: Path, rows: pd.DataFrame, tables: Mapping[str, Sequence[Mapping]], figure: Figure) -> None:
    """`rows` has a row for each rollout, and `tables` are by heading."""
    seeds = ", ".join(map(str, rows["seed"].unique()))
    parts = [f"## {heading}\n\n{markdown(records)}" for heading, records in tables.items()]
    text = "\n\n".join([*parts, f"Seeds: {seeds}. In brackets: 95% intervals, over seeds and rollouts.\n"])
    (folder / "results.md").write_text(text, encoding="utf-8")
    rows.to_csv(folder / "rollouts.csv", index=False)
    if (legend := figure.axes[0].get_legend_handles_labels())[0]:
        figure.legend(*legend, loc="outside right center", frameon=False, fontsize=8)
    figure.savefig(folder / "results.png", dpi=90)
    print(f"{text}\nWrote results.md, results.png and rollouts.csv in {folder}")
