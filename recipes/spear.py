"""SPEAR: learn a Meta-World task online with SAC, from a warm-up reward and then from a simulated judge's answers."""

import argparse
import copy
import functools

import numpy as np
import pandas as pd
import torch
from gymnasium import Env, spaces
from kit import results
from kit.run import Run, kept, main, number
from spear_world import HORIZON, TASKS, WIDTH, World, cue_prompt, cue_weights, warm_up_reward
from stable_baselines3 import SAC
from stable_baselines3.common.logger import Logger

import curate

SPEAR = "SPEAR"
# How queries are chosen, and whether there is a warm-up. Without queries it never ends.
METHODS = {
    SPEAR: ("combined", True),
    "random queries": ("random", True),
    "no warm-up": ("combined", False),
    "warm-up alone": (None, True),
}
DEFAULTS = {
    "metaworld": {"steps": 6000, "rollouts": 20, "queries": 10, "patience": 30},
    "quick": {"steps": 570, "rollouts": 1, "queries": 10, "patience": 1},
}
CUES = {"approach": 1.0, "align": 1.0, "contact": 1.0}
RANDOM_EPISODES = 10
ROUND = 10  # episodes between batches of queries
EVALUATIONS = 5
SMOOTHED, IMPROVEMENT = 5, 0.03  # episodes in the warm-up return's running mean, and what counts as a gain, a step
RELAY, DETOUR = 0.5, 4  # share of the episodes that the warm-up policy begins, and random actions at the hand-over
POOL = 2000  # frames from which a batch of queries is chosen


class Spaces(Env):
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (WIDTH,)), spaces.Box(-1, 1, (4,))


class Agent:
    """Stable-Baselines3's SAC, on a buffer whose rewards are written anew whenever the reward changes."""

    def __init__(self, steps: int, seed: int) -> None:
        settings = {"learning_rate": 2e-3, "batch_size": 128, "gamma": 0.9, "tau": 0.02, "ent_coef": "auto_0.1"}
        networks = {"net_arch": [64, 64], "optimizer_kwargs": {"fused": True}}
        self.sac = SAC(
            "MlpPolicy",
            Spaces(),
            buffer_size=steps + HORIZON,
            policy_kwargs=networks,
            seed=seed,
            device="cpu",
            **settings,
        )
        self.sac.set_logger(Logger(None, []))
        self.buffer = self.sac.replay_buffer

    @property
    def frames(self) -> np.ndarray:
        return self.buffer.next_observations[: self.buffer.pos, 0]

    def remember(self, episode: dict[str, np.ndarray], rewards: np.ndarray) -> None:
        for step in zip(episode["before"], episode["after"], episode["action"], rewards, strict=True):
            self.buffer.add(*step, False, [{}])

    def relabel(self, rewards: np.ndarray) -> None:
        self.buffer.rewards[: self.buffer.pos, 0] = rewards


def acting(actor: torch.nn.Module, deterministic: bool = False):
    return torch.no_grad()(lambda seen, step: actor(torch.from_numpy(seen)[None], deterministic)[0].numpy())


def relayed(guide, learner, random: np.random.Generator):
    """The warm-up policy brings the arm to the object, a random push explores from there, and the learner goes on."""
    handover, push = random.integers(HORIZON // 2), random.uniform(-1, 1, 4)
    return lambda seen, step: (
        guide(seen, step) if step < handover else push if step < handover + DETOUR else learner(seen, step)
    )


def stalled(returns: list[float], patience: int) -> bool:
    """Whether the running mean has gained nothing in the last `patience` episodes."""
    if len(returns) < SMOOTHED + patience:
        return False
    means = np.convolve(returns, np.ones(SMOOTHED) / SMOOTHED, "valid")
    return means[-patience:].max() < means[:-patience].max() + IMPROVEMENT


class Preferences:
    """The comparisons so far, by the frames' places in the buffer, and the reward learned from them."""

    def __init__(self, judge: curate.SimulatedJudge, rule: str, seed: int) -> None:
        self.judge, self.rule, self.seed = judge, rule, seed
        self.pairs, self.answers = np.zeros((0, 2), int), np.zeros(0, int)

    def ask(self, frames: np.ndarray, progress: np.ndarray, count: int, random: np.random.Generator) -> None:
        self.learner = curate.PreferenceLearner(frames, rule=self.rule, seed=self.seed)
        self.learner.learn(self.pairs, self.answers)
        pairs = self.learner.choose(count, random.permutation(len(frames))[:POOL])
        self.pairs = np.vstack([self.pairs, pairs])
        self.answers = np.r_[self.answers, self.judge(progress[pairs[:, 0]] - progress[pairs[:, 1]])]
        self.learner.learn(self.pairs, self.answers)
        rewards = self.learner.reward(frames)
        self._centre, self._spread = rewards.mean(), rewards.std() + 1e-6

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return (self.learner.reward(frames) - self._centre) / self._spread


@functools.cache
def usual_gaps(task: str) -> np.ndarray:
    """What the judge is calibrated on: random pairs from twenty aimless episodes and five of Meta-World's script."""
    world, random = World(task), np.random.default_rng(0)
    actors = [lambda *_: random.uniform(-1, 1, 4)] * 20 + [world.scripted] * 5
    progress = np.concatenate([world.play(start, act)["progress"] for start, act in enumerate(actors)])
    return np.subtract(*random.choice(progress, (2, 5000)))


def learn(run: Run, seed: int, rule: str | None, warm_up: bool) -> pd.DataFrame:
    """A row for each evaluation rollout."""
    world, agent, random = World(run.task), Agent(run.steps, seed), np.random.default_rng(seed)
    preferences = Preferences(curate.SimulatedJudge(usual_gaps(run.task), seed), rule, seed)
    episodes = max(run.steps // HORIZON, 1)
    policy, guide, progress, returns, rows = acting(agent.sac.actor), None, [], [], []
    switch = None if warm_up else 0
    for count, start in enumerate(run.starts(seed, episodes, purpose=1), 1):
        act = relayed(guide, policy, random) if guide and random.random() < RELAY else policy
        episode = world.play(start, act if count > RANDOM_EPISODES else lambda *_: random.uniform(-1, 1, 4))
        progress.append(episode["progress"])
        learned = switch is not None and len(preferences.answers) > 0
        rewards = preferences(episode["after"]) if learned else warm_up_reward(run.cues, episode["after"]) * warm_up
        agent.remember(episode, rewards)
        if rule and switch is None and count > RANDOM_EPISODES:
            returns.append(rewards.mean())
            if stalled(returns, run.patience):
                switch, guide = count * HORIZON, acting(copy.deepcopy(agent.sac.actor))
        if rule and (count % ROUND == 0 or switch == count * HORIZON):
            preferences.ask(agent.frames, np.concatenate(progress), run.queries * (count % ROUND == 0), random)
            if switch is not None:
                agent.relabel(preferences(agent.frames))
        if count >= RANDOM_EPISODES:
            agent.sac.train(HORIZON, agent.sac.batch_size)
        if count * EVALUATIONS % episodes < EVALUATIONS:
            facts = {"steps": count * HORIZON, "queries": len(preferences.answers), "switch": switch}
            facts["abstentions"] = np.count_nonzero(preferences.answers == 0)
            for trial in run.starts(seed, run.rollouts):
                rows.append(facts | {"success": world.play(trial, acting(agent.sac.actor, True))["success"].any()})
    return pd.DataFrame(rows)


def recipe(run: Run) -> None:
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    tables = [
        kept(run.path(seed, f"{method.replace(' ', '-')}.csv"), learn, run, seed, *how).assign(seed=seed, method=method)
        for seed in run.seeds
        for method, how in METHODS.items()
    ]
    report(run, pd.concat(tables))


def report(run: Run, rows: pd.DataFrame) -> None:
    figure, (axes,) = results.panels(1)
    records, overall = [], {}
    for method, own in rows.groupby("method", sort=False):
        success = {steps: 100 * results.draws(part, "success") for steps, part in own.groupby("steps")}
        results.curve(axes, success, method)
        last, overall[method] = own[own["steps"] == max(success)], np.mean(list(success.values()), axis=0)
        lead, switch = results.interval(overall[SPEAR] - overall[method], "+.0f"), last["switch"].astype(float)
        asked = last["queries"].mean()
        records.append(
            {
                "method": method,
                "final success, %": results.interval(success[max(success)], ".0f"),
                "mean over training, %": results.interval(overall[method], ".0f"),
                "SPEAR leads by, points": lead * (method != SPEAR),
                "abstained, %": f"{100 * last['abstentions'].mean() / asked:.0f}" if asked else "",
                "switched at step": f"{switch.mean():,.0f}" if switch.notna().all() else "not always" * bool(asked),
            }
        )
    axes.set(xlabel="steps", ylabel="success, %")
    results.publish(run.folder, rows, {f"{run.task}, with {rows['queries'].max():,} queries": records}, figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--task", choices=list(TASKS), default=next(iter(TASKS)))
    option("--queries", type=number(1, 100), help=f"comparisons after every {ROUND} episodes")
    option("--patience", type=number(1, 1000), help="episodes without a gain that end the warm-up")
    option("--cues", type=cue_weights, default=CUES, help="the warm-up reward: JSON weights of cues")
    option("--cue-prompt", action="store_true", help="print the prompt with which a model can choose --cues")
    main(parser, DEFAULTS, lambda run: print(cue_prompt(run.task)) if run.cue_prompt else recipe(run))
