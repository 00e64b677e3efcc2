"""PGPG: label pairs of rollout segments by their progress through a few demonstrations, and fine-tune with CPL."""

import argparse
import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from kit import results
from kit.learning import actor, evaluate, half_precision, samples, train
from kit.run import Run, kept, main, number
from kit.simulator import ACTION, SUCCESS, succeeded

import curate

REFERENCES = 10
PRETRAINED, PGPG = "pretrained", "PGPG"
SEGMENT, PAIRS_A_BATCH, LEARNING_RATE = 64, 32, 1e-3
DEFAULTS = {
    "metaworld": {"demos": 10, "mixed": 200, "steps": 2000, "collect": 200, "tune_steps": 1000, "rollouts": 200},
    "pusht": {"demos": 22, "mixed": 0, "steps": 3000, "collect": 200, "tune_steps": 1000, "rollouts": 100},
    "quick": {"demos": 8, "mixed": 40, "steps": 400, "collect": 50, "tune_steps": 250, "rollouts": 30},
}


def pretrain(run: Run, seed: int) -> curate.ChunkPolicy:
    """On the demonstrations, and on a pool of which half are botched. The pool is not used again."""
    demos, pool = run.path(seed, "demonstrations"), run.path(seed, "pretraining")
    if not pool.exists():
        episodes = run.sim.demonstrations(run.demos + run.mixed, seed)
        sound = len(episodes) - run.mixed // 2
        if not demos.exists():
            run.sim.write(demos, map(run.sim.film, episodes[: run.demos]) if run.frames else episodes[: run.demos])
        run.sim.write(pool, episodes[:sound] + run.sim.failures(episodes[sound:], seed))
    return train(run.sim, curate.read_episodes(pool).values(), run.path(seed, "pretrained.pt"), run.steps, seed)


def collect(run: Run, seed: int, policy: curate.ChunkPolicy) -> pd.DataFrame:
    """Write the rollouts without their outcome, which only a baseline and the report may know."""
    rollouts = run.sim.roll_out(actor(policy, seed), run.starts(seed, run.collect, purpose=1))
    blind = ({key: values for key, values in each.items() if key != SUCCESS} for each in rollouts)
    if not run.path(seed, "rollouts").exists():
        run.sim.write(run.path(seed, "rollouts"), map(run.sim.film, blind) if run.frames else blind)
    return pd.DataFrame({"success": map(succeeded, rollouts)})


def label(run: Run, seed: int, dataset: Path) -> pd.DataFrame:
    """Put the rollouts after the demonstrations, and store progress and pairs. Returns each episode's completion."""
    demos = run.path(seed, "demonstrations")
    if not dataset.exists():
        curate.append(demos, run.path(seed, "rollouts"), output=dataset)
    lengths = [len(episode[ACTION]) for episode in curate.read_episodes(demos).values()]
    completion = curate.score_progress(dataset, np.argsort(lengths, kind="stable")[:REFERENCES])[["completion"]]
    curate.pairs(dataset, length=SEGMENT, seed=seed)
    return completion


def prefer(run: Run, seed: int, reference: curate.ChunkPolicy, dataset: Path) -> curate.ChunkPolicy:
    """Contrastive preference learning, against the frozen pretrained policy."""
    episodes, horizon = curate.read_episodes(dataset).values(), run.sim.horizon
    frames = dict(zip(("inputs", "chunks"), samples(run.sim, episodes), strict=True))
    frames["episode_index"] = np.concatenate([episode["episode_index"] for episode in episodes])
    pairs = curate.PairDataset(frames, curate.read_pairs(dataset, "progress"), ["inputs", "chunks"], stride=horizon)

    torch.manual_seed(seed)
    policy = copy.deepcopy(reference)
    optimizer = torch.optim.AdamW(policy.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, run.tune_steps)
    sampler = torch.utils.data.RandomSampler(pairs, num_samples=run.tune_steps * PAIRS_A_BATCH)
    for batch in torch.utils.data.DataLoader(pairs, PAIRS_A_BATCH, sampler=sampler):
        shape = batch["mask"].shape  # pairs, 2, chunks
        inputs, chunks = batch["inputs"].flatten(0, 2), batch["chunks"].flatten(0, 2)
        times = torch.rand(shape[0], 1, shape[2]).expand(shape).flatten()  # the two segments share them
        noise = torch.randn_like(chunks)
        with half_precision:
            errors = policy(inputs, chunks, times, noise).view(*shape[:2], -1)
            with torch.no_grad():
                before = reference(inputs, chunks, times, noise).view_as(errors)
        mask = batch["mask"].repeat_interleave(horizon, dim=2)
        optimizer.zero_grad()
        curate.cpl_loss(errors, before, mask, chunk=horizon).backward()
        optimizer.step()
        schedule.step()
    return policy


def imitate(run: Run, seed: int, policy: curate.ChunkPolicy, dataset: Path, chosen: np.ndarray) -> curate.ChunkPolicy:
    """The baselines: more behaviour cloning, for as many steps."""
    inputs, chunks = samples(run.sim, curate.read_episodes(dataset, episodes=np.flatnonzero(chosen)).values())
    with half_precision:
        return copy.deepcopy(policy).fit(inputs, chunks, run.tune_steps, learning_rate=LEARNING_RATE, seed=seed)


def compare(run: Run, seed: int) -> tuple[pd.DataFrame, dict]:
    policy, dataset = pretrain(run, seed), run.path(seed, "labelled")
    success = kept(run.path(seed, "outcomes.csv"), lambda: collect(run, seed, policy))["success"].to_numpy()
    completion = kept(run.path(seed, "completion.csv"), lambda: label(run, seed, dataset))["completion"].to_numpy()
    good = np.r_[np.ones(run.demos, bool), success]
    methods = {
        PRETRAINED: lambda: policy,
        "demonstrations again": lambda: imitate(run, seed, policy, dataset, np.arange(len(good)) < run.demos),
        "all rollouts": lambda: imitate(run, seed, policy, dataset, np.ones_like(good)),
        "successful rollouts": lambda: imitate(run, seed, policy, dataset, good),
        PGPG: lambda: prefer(run, seed, policy, dataset),
    }
    tables = []
    for method, tune in methods.items():
        file = run.path(seed, "policies", f"{method.replace(' ', '-')}.csv")
        tables.append(kept(file, lambda tune=tune: evaluate(run, seed, tune())).assign(seed=seed, method=method))

    return pd.concat(tables), {"seed": seed} | audit(
        curate.read_pairs(dataset, "progress"), completion, good, run.demos
    )


def audit(pairs: pd.DataFrame, completion: np.ndarray, good: np.ndarray, demos: int) -> dict[str, object]:
    """How the labels agree with the outcomes, which they never saw."""
    preferred, rejected = good[pairs["preferred_episode"]], good[pairs["rejected_episode"]]
    scores, success = np.nan_to_num(completion[demos:]), good[demos:]
    wins = pd.Series(np.sign(scores[success, None] - scores[~success]).ravel())
    return {
        "pairs": len(pairs),
        "of a success and a failure": (preferred != rejected).sum(),
        "success preferred, %": f"{100 * pd.Series(preferred[preferred != rejected]).mean():.0f}",
        "AUROC of completion": f"{(1 + wins.mean()) / 2:.2f}",
    }


def recipe(run: Run) -> None:
    tables, labels = zip(*(compare(run, seed) for seed in run.seeds), strict=True)
    rows = pd.concat(tables)
    success = {method: 100 * results.draws(part, "success") for method, part in rows.groupby("method", sort=False)}
    records = []
    for method, drawn in success.items():
        records.append({"policy": method, "success, %": results.interval(drawn, ".0f")})
        if method != PGPG:
            records[-1]["PGPG leads by, points"] = results.interval(success[PGPG] - drawn, "+.0f")
    figure, (axes,) = results.panels(1)
    mean, low, high = np.transpose([results.bounds(drawn) for drawn in success.values()])
    colours = ["C0" if method == PGPG else "silver" for method in success]
    axes.barh(list(success), mean, xerr=np.abs([mean - low, high - mean]), color=colours)
    axes.set(xlabel="success, %", xlim=(0, 100))
    axes.invert_yaxis()
    results.publish(run.folder, rows, {"Success by fine-tuning": records, "The labels": labels}, figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixed", type=number(0, 10**4), help="episodes for pretraining alone, half of them botched")
    parser.add_argument("--collect", type=number(2, 10**4), help="rollouts to label")
    parser.add_argument("--tune-steps", type=number(1, 10**7), help="fine-tuning steps")
    parser.add_argument("--frames", action="store_true", help="measure progress on rendered frames, not on the state")
    main(parser, DEFAULTS, recipe)
