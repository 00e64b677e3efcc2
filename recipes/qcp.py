"""QCP: condition a policy on quality levels, ask for the best, add the successes, relabel and train again."""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from kit import results
from kit.learning import BINS, actor, train
from kit.run import Run, kept, main, number
from kit.simulator import succeeded
from scipy.stats import iqr, wasserstein_distance

import curate

BEST = BINS - 1
QCP, ACCUMULATED, TOP, DEMOS = "QCP", "accumulated BC", "top-10% BC", "demonstrations"
FEWEST = 20  # episodes that top-10% BC trains on, as in the paper
DEFAULTS = {
    "metaworld": {"demos": 100, "steps": 2000, "rollouts": 100, "rounds": 3},
    "pusht": {"demos": 206, "steps": 4000, "rollouts": 100, "rounds": 2},
    "quick": {"demos": 40, "steps": 350, "rollouts": 12, "rounds": 1, "attr": ["completion_time"]},
}


def improve(run: Run, seed: int, demos: Path, method: str, goal: list[str], attrs: list[str]) -> list[pd.DataFrame]:
    """Algorithm 1 of the paper. The baselines run the same loop without levels. Returns the rollouts' scores."""
    dataset, tables, conditions = demos, [], goal if method == QCP else []
    for round_ in range(run.rounds + 1):
        folder = run.path(seed, "-".join([method.replace("%", "").replace(" ", "-"), *goal]), f"round-{round_}")
        episodes = curate.read_episodes(dataset)
        if method == TOP:
            best = curate.select(dataset, by=goal[0], top=max(math.ceil(len(episodes) / 10), min(FEWEST, run.demos)))
            episodes = {index: episodes[index] for index in best["episode_index"]}
        policy = train(run.sim, episodes.values(), folder / "policy.pt", run.steps, seed, conditions)

        # Rollouts at the best level evaluate this round, and then become training data for the next.
        for level in range(BINS) if conditions and round_ in (0, run.rounds) else [BEST]:
            rollouts, starts = folder / f"rollouts-{level}", run.starts(seed, run.rollouts, round_)
            if not rollouts.exists():
                run.sim.write(rollouts, run.sim.roll_out(actor(policy, seed, [level] * len(conditions)), starts))
            table = kept(rollouts.with_suffix(".csv"), measure, rollouts, attrs)
            tables.append(table.assign(method=method, goal=",".join(goal), round=round_, level=level))
        if round_ < run.rounds:
            if not (folder / "grown").exists():
                curate.append(dataset, rollouts, output=folder / "grown")
            dataset = folder / "grown"
    return tables


def measure(rollouts: Path, attrs: list[str]) -> pd.DataFrame:
    """Each rollout's success and, if it succeeded, its scores."""
    success = np.array([succeeded(episode) for episode in curate.read_episodes(rollouts).values()])
    scores = curate.score(rollouts, attrs, span="full", dry_run=True)[attrs]
    scores[~success] = np.nan
    return scores.assign(success=success)


def recipe(run: Run) -> None:
    asked = [[item.strip().partition(":") for item in goal.split(",")] for goal in run.attr]
    goals = [[attr for attr, _, _ in goal] for goal in asked]
    prefer = {attr: direction or None for goal in asked for attr, _, direction in goal}
    if any(prefer[attr] != (direction or None) for goal in asked for attr, _, direction in goal):
        raise curate.CurateError("Give an attribute one direction throughout a run.")
    attrs, tables = list(prefer), []
    for seed in run.seeds:
        if not (demos := run.path(seed, "demonstrations")).exists():
            run.sim.write(demos, run.sim.demonstrations(run.demos, seed))
        curate.mark(demos, succeeded="rest")
        for attr in attrs:
            labels = curate.score(demos, attr, span="full", bins=BINS, prefer=prefer[attr]).attrs["labels"]
            if attr not in labels:
                raise curate.CurateError(f"Name single attributes that `curate score --list` shows; got {attr}.")
            prefer[attr] = labels[attr]["prefer"]
        found = [curate.show(demos)[attrs].assign(method=DEMOS, goal="", round=0, level=BEST, success=True)]
        for method, goal in [(ACCUMULATED, []), *((TOP, [attr]) for attr in attrs), *((QCP, goal) for goal in goals)]:
            found += improve(run, seed, demos, method, goal, attrs)
        tables.append(pd.concat(found).assign(seed=seed))
    report(run, pd.concat(tables), prefer)


def report(run: Run, rows: pd.DataFrame, prefer: dict[str, str]) -> None:
    demos, rollouts = rows[rows["method"] == DEMOS], rows[rows["method"] != DEMOS]
    names = rollouts["method"] + rollouts["goal"].map(lambda goal: goal and f" ({goal})")
    methods = dict(list(rollouts.groupby(names.to_numpy(), sort=False)))
    best = {name: own[own["level"] == BEST] for name, own in methods.items()}
    plain = best[ACCUMULATED].query("round == 0")

    def means(part: pd.DataFrame) -> dict[str, str]:
        success = results.interval(100 * results.draws(part, "success"), ".0f")
        return {"success, %": success} | {attr: results.interval(results.draws(part, attr)) for attr in prefer}

    def gains(part: pd.DataFrame) -> dict[str, str]:
        success = results.draws(part, "success") - results.draws(plain, "success")
        record = {"success, points": results.interval(100 * success, "+.0f")}
        for attr in prefer:
            record[f"{attr}, %"] = results.interval(
                100 * (results.draws(part, attr) / results.draws(plain, attr) - 1), "+.0f"
            )
            pairs = zip(demos.groupby("seed")[attr], part.groupby("seed")[attr], strict=True)
            shifts = [shift(first.dropna(), last.dropna()) for (_, first), (_, last) in pairs]
            record[f"{attr}, W/IQR by seed"] = ", ".join(f"{each:.2f}" for each in shifts)
        return record

    last = {name: own[own["round"] == run.rounds] for name, own in best.items()}
    policies = {DEMOS: demos, "BC": plain} | last
    tables = {
        f"After round {run.rounds}": [{"policy": name} | means(part) for name, part in policies.items()],
        "Change from BC, and distance from the demonstrations": [{"policy": n} | gains(p) for n, p in last.items()],
        "By round and requested level": [
            {"policy": name, "round": round_, "level": level} | means(part)
            for name, own in methods.items()
            if name.startswith(QCP)
            for (round_, level), part in own.groupby(["round", "level"])
        ],
    }
    figure, axes = results.panels(1 + len(prefer))
    titles = {"success": "success"} | {attr: f"{attr} ({way} is better)" for attr, way in prefer.items()}
    for panel, (column, title) in zip(axes, titles.items(), strict=True):
        for name, own in best.items():
            points = {round_: results.draws(part, column) for round_, part in own.groupby("round")}
            results.curve(panel, points, name, linestyle="-" if name.startswith(QCP) else "--")
        panel.set(title=title, xlabel="round", xticks=range(run.rounds + 1))
    results.publish(run.folder, rows, tables, figure)


def shift(first: pd.Series, last: pd.Series) -> float:
    return wasserstein_distance(first, last) / iqr(first) if len(last) and iqr(first) else np.nan


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--attr",
        nargs="+",
        default=["completion_time", "action_jerk"],
        help="a policy for each: A, or A,B for both at once; A:higher or A:lower sets the direction",
    )
    parser.add_argument("--rounds", type=number(0, 99), help="how often rollouts are added")
    main(parser, DEFAULTS, recipe)
