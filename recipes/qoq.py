"""QoQ: rank a contaminated dataset by its influence on a few trusted episodes, keep the best, and train on those."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from kit import results
from kit.learning import evaluate, train
from kit.run import Run, kept, main, number
from kit.simulator import ACTION, Episode, observations
from scipy.spatial import KDTree

import curate

ANCHORS = 20
ALL, TRUE, INFLUENCE = "all data", "true successes", "influence"
SCORES = {INFLUENCE: ("influence", "default"), "influence, as in the paper": ("plain_influence", "qoq")}
DEFAULTS = {
    "metaworld": {"demos": 100, "steps": 2000, "rollouts": 200, "keep": [25, 50, 75]},
    "pusht": {"demos": 93, "steps": 4000, "rollouts": 100, "keep": [50]},
    "quick": {"demos": 20, "steps": 250, "rollouts": 20, "keep": [50], "influence_steps": 150},
}


def contaminate(run: Run, seed: int) -> pd.DataFrame:
    """Write the trusted episodes, and a pool of which half are botched. Returns the truth, which curate never sees."""
    demos = run.sim.demonstrations(ANCHORS + 2 * run.demos, seed)
    trusted, good, spoiled = demos[:ANCHORS], demos[ANCHORS::2], demos[ANCHORS + 1 :: 2]
    pool = good + run.sim.failures(spoiled, seed)
    order = np.random.default_rng(seed).permutation(len(pool))
    for name, episodes in {"trusted": trusted, "pool": [pool[n] for n in order]}.items():
        if not run.path(seed, name).exists():
            run.sim.write(run.path(seed, name), episodes)
    return pd.DataFrame({"good": order < len(good)})


def selections(run: Run, seed: int, pool: Path, trusted: Path) -> pd.DataFrame:
    """A row for each method, share kept and episode chosen."""
    episodes, chosen = curate.read_episodes(pool), []
    baselines = {
        "random": np.random.default_rng([seed, 1]).random(len(episodes)),
        "shortest first": [len(episode[ACTION]) for episode in episodes.values()],
        "nearest neighbour": distances(list(episodes.values()), list(curate.read_episodes(trusted).values())),
    }
    for name, method in SCORES.values():
        curate.score_influence(pool, trusted, method=method, name=name, steps=run.influence_steps, seed=seed)
    for share in run.keep:
        count = max(1, round(share / 100 * len(episodes)))
        picks = {
            method: curate.select(pool, by=name, top=count)["episode_index"] for method, (name, _) in SCORES.items()
        }
        picks |= {method: np.argsort(costs, kind="stable")[:count] for method, costs in baselines.items()}
        chosen += [(method, share, episode) for method, own in picks.items() for episode in own]
    return pd.DataFrame(chosen, columns=["method", "share", "episode"])


def distances(episodes: list[Episode], trusted: list[Episode]) -> list[float]:
    """Each episode's mean distance to the nearest trusted frame, in standardised observations and actions."""
    frames, anchors = ([np.hstack([observations(e), e[ACTION]]) for e in group] for group in (episodes, trusted))
    spread = np.vstack(frames).std(axis=0) + 1e-9
    tree = KDTree(np.vstack(anchors) / spread)
    return [tree.query(rows / spread)[0].mean() for rows in frames]


def trial(run: Run, seed: int, episodes: list[int], weights: Path) -> pd.DataFrame:
    chosen = curate.read_episodes(run.path(seed, "pool"), episodes=episodes)
    return evaluate(run, seed, train(run.sim, chosen.values(), weights, run.steps, seed))


def recipe(run: Run) -> None:
    tables = []
    for seed in run.seeds:
        good = kept(run.path(seed, "truth.csv"), contaminate, run, seed)["good"].to_numpy()
        chosen = kept(
            run.path(seed, "selections.csv"), selections, run, seed, *(run.path(seed, n) for n in ("pool", "trusted"))
        )
        subsets = {(ALL, 100): range(len(good)), (TRUE, 50): np.flatnonzero(good)}
        subsets |= dict(list(chosen.groupby(["method", "share"], sort=False)["episode"]))
        for (method, share), episodes in subsets.items():
            file = run.path(seed, "policies", f"{method.replace(',', '').replace(' ', '-')}-{share}.csv")
            table = kept(file, trial, run, seed, list(episodes), file.with_suffix(".pt"))
            tables.append(table.assign(seed=seed, method=method, share=share, purity=good[list(episodes)].mean()))
    report(run, pd.concat(tables))


def report(run: Run, rows: pd.DataFrame) -> None:
    parts = dict(list(rows.groupby(["method", "share"], sort=False)))
    success = {key: 100 * results.draws(part, "success") for key, part in parts.items()}
    floor, gap = success[ALL, 100], success[TRUE, 50] - success[ALL, 100]
    records = []
    for (method, share), drawn in success.items():
        record = {
            "trained on": method,
            "kept, %": share,
            "good, %": f"{100 * parts[method, share]['purity'].mean():.0f}",
        }
        record["success, %"] = results.interval(drawn, ".0f")
        if method not in (ALL, TRUE):
            clear = results.bounds(gap)[1] > 0  # a share of a gap that may be zero means nothing
            recovered = 100 * (drawn - floor) / np.where(gap > 0, gap, 1e-9)
            record["gap recovered, %"] = results.interval(recovered, ".0f") if clear else "no clear gap"
        if method not in (ALL, TRUE, INFLUENCE):
            record["influence leads by, points"] = results.interval(success[INFLUENCE, share] - drawn, "+.0f")
        records.append(record)

    figure, (axes,) = results.panels(1)
    for method in rows["method"].unique():
        if method == TRUE:
            results.curve(axes, dict.fromkeys([min(run.keep), 100], success[TRUE, 50]), TRUE, marker="", color="gray")
        elif method != ALL:
            points = {share: success[method, share] for share in sorted(run.keep)} | {100: floor}
            results.curve(axes, points, method, linestyle="-" if method in SCORES else "--")
    axes.set(xlabel="episodes kept, %", ylabel="success, %", xticks=[*run.keep, 100])
    results.publish(run.folder, rows, {"Success by training set": records}, figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=number(1, 99), nargs="+", help="percentages of the pool to train on")
    parser.add_argument("--influence-steps", type=number(1, 10**7), help="for curate's reference policy")
    main(parser, DEFAULTS, recipe)
