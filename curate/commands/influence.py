import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from curate.commands.results import Results, publish, tabular
from curate.commands.takes import Episodes, Panel, resolve_panel
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.footage import video_files
from curate.dataset.locate import Source
from curate.episode_list import EpisodeList, format_episodes, parse_episodes
from curate.errors import CurateError, require_choice
from curate.extras import require_extra
from curate.feedback import counted, note
from curate.labels.label import INFLUENCE, require_relative_writable
from curate.names import listed

# For the reference policy, and for the user's own, which is far larger.
SAMPLES_A_SECOND = 30, 5
DRAWS = 8, 4


@tabular
def score_influence(
    dataset: Source = ".",
    anchor: Panel | None = None,
    *,
    avoid: Panel | None = None,
    policy: Any = None,
    layers: str | Iterable[str] | None = None,
    method: str = "default",
    match: str = "max",
    stride: int | None = None,
    draws: int | None = None,
    steps: int | None = None,
    cameras: str | Iterable[str] | None = None,
    encoder: str | None = None,
    seed: int = 0,
    device: str | None = None,
    explain: EpisodeList | None = None,
    name: str = INFLUENCE,
    ray: str | None = None,
    dry_run: bool = False,
    output: Source | None = None,
) -> Results:
    """Score how well each episode's training gradients match those of the trusted `anchor` episodes.

    `policy` is a lerobot checkpoint, or a torch module with the methods `batch` and `losses`. Without one, a small
    reference policy is trained. attrs["sanity"] tells how far to trust the ranking, and attrs["weakest"] gives the
    weakest moments of the episodes in `explain`, which writes nothing.
    """
    require_extra("torch", "torch")
    from curate.commands.gradients import Gradients, Recipe
    from curate.commands.influence_labels import Scores
    from curate.influence.matching import MATCHES, METHODS

    if anchor is None:
        raise CurateError("Say which episodes you trust, with --anchor: a panel, a list such as 0-9, or a dataset.")
    require_choice("--method", method, METHODS)
    require_choice("--match", match, MATCHES)
    for option, value, most in (
        ("stride", stride, 10**6),
        ("draws", draws, 256),
        ("steps", steps, 10**7),
        ("seed", seed + 1, 2**32),
    ):
        if value is not None and not 1 <= value <= most:
            raise CurateError(f"--{option} takes a number from {int(option != 'seed')} to {most:,}.")
    if policy is not None and (steps or cameras or encoder):
        raise CurateError(
            "--steps, --cameras and --encoder are for the reference policy. Leave them out with --policy."
        )
    seen = None if cameras is None else [camera for camera in listed(cameras) if camera != "none"]

    with (
        open_workspace(dataset, dry_run or explain is not None, output, videos=seen != [], ray=ray) as space,
        _restoring(policy),
    ):
        require_relative_writable(name, INFLUENCE, INFLUENCE, space.dataset.features)
        space.read()
        space.screen()
        explained = [] if explain is None else parse_episodes(explain, space.rows.position)
        anchors = resolve_panel(space, anchor, "--anchor")
        avoided = Episodes(space, ()) if avoid is None else resolve_panel(space, avoid, "--avoid")
        if anchors.ids & avoided.ids:
            raise CurateError("Some episodes are in both --anchor and --avoid. Keep each in one.")
        if isinstance(policy, str | os.PathLike):
            for used in (space, anchors.space, avoided.space):
                _require_loadable(used)
        whole = Episodes(space, space.episodes)
        trusted = [episode for episode in space.episodes if space.ids_of(episode) & anchors.ids]
        _warn_of_weak_anchors(space, anchors, trusted)

        stride = stride or max(1, round(space.dataset.fps / SAMPLES_A_SECOND[policy is not None]))
        draws = draws or DRAWS[policy is not None]
        plain = method == "qoq"
        if isinstance(policy, str | os.PathLike) and os.path.exists(policy):
            policy = os.path.abspath(policy)  # workers have another current folder
        recipe = Recipe(policy, listed(layers), plain, stride, draws, steps, seen, encoder, seed, device)
        gradients = Gradients(recipe, Episodes(space, set(space.episodes) - set(trusted)))
        scores = Scores(space, gradients, anchors, avoided, trusted, method, match)
        labels, stored = scores.labels(name), space.labels.get(name)
        if explained and stored and not np.allclose(stored.values, labels[0].values, atol=1e-3, equal_nan=True):
            note(f"These options give other scores than the stored {name}. To explain that, repeat the options it had.")
        if watched := whole.chosen_cameras(seen):  # a replaced video then makes the score undefined
            labels[0].recipe = {"cameras": watched}
        for label in labels:
            space.put_result(label)
        scores.remember_matches(labels[1])
        sanity = scores.sanity(name)
        results = publish(space, [name])
    results.details |= {"anchors": trusted, "sanity": sanity, "weakest": scores.weakest(explained)}
    return results


@contextmanager
def _restoring(model: Any) -> Iterator[None]:
    """The user's own model is left as it came."""
    modules = [(module, module.training) for module in model.modules()] if hasattr(model, "modules") else []
    flags = [(parameter, parameter.requires_grad) for parameter in model.parameters()] if modules else []
    try:
        yield
    finally:
        for module, training in modules:
            module.training = training
        for parameter, flag in flags:
            parameter.requires_grad_(flag)


def _require_loadable(space: Workspace) -> None:
    """Given an incomplete folder, lerobot would download into it."""
    dataset = space.dataset
    complete = all(len(files) == len(space.episodes) for files in video_files(dataset, space.episodes).values())
    numbered = sorted(space.episodes) == sorted(dataset.listed_episodes) == list(range(len(space.episodes)))
    if dataset.version != "v3.0" or not complete or not numbered:
        raise CurateError(
            f"lerobot feeds the policy, and needs {dataset.root} to be v3.0, with all its videos and no gaps. "
            "Make such a copy with `curate select --output DIR --format v3.0`."
        )


def _warn_of_weak_anchors(space: Workspace, anchors: Episodes, trusted: Sequence[int]) -> None:
    if len(trusted) == len(space.episodes):
        raise CurateError("The anchor is the whole dataset, so nothing is left to rank. Trust 10 to 20 episodes.")
    if len(anchors.numbers) < 10:
        note(f"The anchor has {counted(len(anchors.numbers), 'episode')}. Under 10 rank less reliably.")
    if doubtful := [episode for episode in trusted if space.unranked[space.rows.position[episode]]]:
        note(f"The anchor includes episodes that failed or cannot be ranked: {format_episodes(doubtful, 12)}.")
