import os
import re
from collections import Counter
from contextlib import closing
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from curate.commands.features import Features
from curate.commands.judging.labels import UNIT, pair_columns, reward_labels
from curate.commands.judging.rounds import Rounds, ledger_of, outcomes_about, sole_use
from curate.commands.judging.scenes import Scenes
from curate.commands.pair_tables import pair_file, require_replaceable
from curate.commands.results import Results, publish, tabular
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.locate import Source
from curate.errors import CurateError
from curate.executor import one_blas_thread
from curate.extras import require_extra
from curate.feedback import counted, note
from curate.labels.label import JUDGE, PREFIX, Label, require_relative_writable
from curate.labels.levels import UNDEFINED, Binning
from curate.labels.manifest import fingerprint
from curate.preference.spear import protocol
from curate.preference.spear.asking import Asker
from curate.preference.spear.endpoint import Endpoint, checked_url, key_variable
from curate.preference.spear.learner import ordered

RETURN = "return"
MOST_REQUESTS = 20_000
SMALL_BUDGET = 300  # under this, the held-out answers are seldom enough
FEWEST_A_TASK = 50  # requests


@tabular
@one_blas_thread()
def judge(
    dataset: Source = ".",
    *,
    endpoint: str | None = None,
    model: str | None = None,
    key_env: str | None = None,
    budget: int = 1000,
    camera: str | None = None,
    task: str | None = None,
    concurrency: int = 4,
    timeout: float = 120,
    max_tokens: int = 2000,
    encoder: str | None = None,
    device: str | None = None,
    seed: int = 0,
    name: str = RETURN,
    dry_run: bool = False,
    output: Source | None = None,
) -> Results:
    """Ask a vision-language model which of two frames is further along, and learn a reward from its answers.

    Frames go to `endpoint` and nowhere else, with the key in the environment variable named `key_env`. `budget` caps
    the HTTP requests about this dataset, with retries and those of earlier runs. attrs["judge"] has the counts, the
    held-out accuracy and, if no reward was written, the "refusal". A dry run sends nothing, and gives attrs["plan"].
    """
    for option, value, least, most in (
        ("budget", budget, 0, MOST_REQUESTS),
        ("concurrency", concurrency, 1, 64),
        ("timeout", timeout, 0.01, 3600),
        ("max-tokens", max_tokens, 1, 10**6),
        ("seed", seed, 0, 2**32 - 1),
    ):
        if not least <= value <= most or not (isinstance(value, int) or option == "timeout"):
            raise CurateError(f"--{option} takes a number from {least:,} to {most:,}.")
    if not dry_run and not (endpoint and model):
        raise CurateError(
            "Say where the frames may go, with --endpoint URL and --model NAME: there is no default. "
            "--dry-run shows what would be sent."
        )
    url = checked_url(endpoint) if endpoint else None
    variable = key_variable(url or "", key_env)
    if not dry_run:
        require_extra("judge", "openai", "PIL")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    # Opened as for writing, so that a dataset that cannot be written is found out before anything is paid for.
    with open_workspace(dataset, dry_run, output, videos=True) as space:
        _read(space, name)
        scenes = Scenes(space, camera, task)
    _check_budget(scenes, budget)
    if dry_run or not (url and model):
        plan = _plan(scenes, url, model, budget) | {"key_env": variable, "max_tokens": max_tokens}
        return _without_reward(space, name, "this is a dry run", {"plan": plan})

    features = Features(space, [scenes.camera], encoder, device)
    tasks = {subject: scene.task for subject, scene in scenes.by_subject.items()}
    with (
        closing(Endpoint(url, model, variable, timeout, max_tokens)) as server,
        sole_use(url, model, tasks, max_tokens) as ledger,
    ):
        pool = scenes.pool(features, (frame for pair in outcomes_about(ledger, tasks) for frame in pair))
        rounds, asker = Rounds(pool, ledger, seed), Asker(server, ledger, tasks, scenes.image, budget, concurrency)
        rounds.run(asker)
    pairs, answers = rounds.answers()
    verdict, preferences = rounds.trial.conclude(pairs, answers), ordered(pairs, answers)
    about: dict[str, Any] = {"producer": JUDGE, "labelled_by": "model", "model": _public(model)}
    about |= {"camera": scenes.camera, "task": task, "gave_reward": not verdict.refusal}
    summary: dict[str, Any] = about | {"budget": budget, "requests": budget - asker.left, "sent": asker.sent}
    summary |= {"comparisons": len(answers), "pairs": len(preferences), "abstentions": rounds.abstentions()}
    summary |= {"abstention_rate": 1 - len(preferences) / len(answers) if len(answers) else None}
    summary |= {"held_out_answers": verdict.answers, "held_out_accuracy": verdict.accuracy}
    summary |= {"held_out_interval": verdict.interval, "refusal": verdict.refusal, "saved_in": str(ledger.path)}
    labels = []
    if not verdict.refusal:
        made_by = fingerprint(model, features.encoder.name, seed, sorted(tasks), pairs.tolist(), answers.tolist())
        labels = reward_labels(name, scenes, features, rounds.trial.learner, verdict.tasks, made_by)
    table = _table(name)
    details = {JUDGE: summary | {"table": table}, "also": [PREFIX + label.name for label in labels[1:]]}
    if verdict.refusal and name in space.producers:
        note(f"The {name} and the pairs of an earlier run stay as they are.")
    if verdict.refusal and (name in space.producers or not len(preferences)):
        return _without_reward(space, name, verdict.refusal, details)

    with open_workspace(space.dataset.root, False, output) as now:
        _read(now, name)
        if now.identities.ids != space.identities.ids or Scenes(now, scenes.camera, task).subjects != scenes.subjects:
            raise CurateError("The dataset changed while the judge was asked. Run this again: the answers are saved.")
        files = pair_file(now, table, pair_columns(scenes, pool, preferences, labels[1] if labels else None), about)
        for label in labels:
            now.put_result(label)
        results = publish(now, [name] if labels else [], files)
    if verdict.refusal:
        written, results = results.written, _without_reward(now, name, verdict.refusal, {})
        results.written = written
    results.details |= details
    return results


def _public(model: str) -> str:
    """For the table, which is published: a local server's model is often named by its path."""
    return PureWindowsPath(model).name if re.match(r"[/~.\\]|[A-Za-z]:[/\\]", model) else model


def _read(space: Workspace, name: str) -> None:
    require_relative_writable(name, RETURN, JUDGE, space.dataset.features)
    require_replaceable(space, _table(name), JUDGE)
    space.read()


def _table(name: str) -> str:
    return JUDGE if name == RETURN else f"{JUDGE}_{name}"


def _check_budget(scenes: Scenes, budget: int) -> None:
    """A small budget is a trial. A real one is not spread so thin that no task could get a reward."""
    sizes = Counter(scene.task for scene in scenes.by_subject.values())
    if 0 < budget < SMALL_BUDGET:
        note(f"A budget of {counted(budget, 'request')} seldom gives a reward. Answers are kept if you raise it later.")
    elif 0 < budget * max(sizes.values()) / sizes.total() < FEWEST_A_TASK:
        raise CurateError(
            f"{budget:,} requests are too few for {len(sizes):,} tasks, which need over {FEWEST_A_TASK} each. Raise "
            "--budget, or take some tasks with `curate select`. If all texts mean the same, give one with --task."
        )
    elif 0 < budget / len(sizes) < SMALL_BUDGET:
        note(f"Over {len(sizes):,} tasks, {budget:,} requests may give some no reward. Allow about 500 for each.")


def _without_reward(space: Workspace, name: str, reason: str, details: dict[str, Any]) -> Results:
    blank = {name: None, f"{name}_level": UNDEFINED, "reason": reason}
    label = Label(name, np.full(len(space.episodes), np.nan, np.float32), JUDGE, UNIT, Binning("higher"))
    return Results([{"episode_index": episode} | blank for episode in sorted(space.episodes)], [label], details=details)


def _plan(scenes: Scenes, url: str | None, model: str | None, budget: int) -> dict[str, Any]:
    saved = ledger_of(url, model).requests if url and model else {}
    spent = sum(saved.get(subject, 0) for subject in scenes.by_subject)
    left, task = max(0, budget - spent), protocol.quoted(next(iter(scenes.task_numbers)))
    plan: dict[str, Any] = {"endpoint": url, "model": model, "budget": budget, "spent": spent, "requests": left}
    plan |= {"comparisons": left // protocol.REQUESTS, "camera": scenes.camera, "image_size": list(scenes.size)}
    prompts = {"system": protocol.RULES, "describe": protocol.DESCRIBE, "compare": protocol.COMPARE}
    plan |= {"episodes": len(scenes.subjects), "tasks": len(scenes.task_numbers)}
    return plan | {"prompts": {kind: text.format(task=task) for kind, text in prompts.items()}}
