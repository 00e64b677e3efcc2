from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from curate.commands.pair_tables import as_frame, pair_file, require_replaceable
from curate.commands.takes import Panel, resolve_panel, wants_video
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.locate import Source
from curate.dataset.pair_table import SIDES, Pairs, pair_path
from curate.errors import CurateError, require_choice
from curate.feedback import counted, note
from curate.labels.label import COMPLETION, PROGRESS, require_name
from curate.labels.levels import positions_by
from curate.preference.sampling import (
    THRESHOLDS,
    Segments,
    default_threshold,
    draw_candidates,
    draw_segments,
    ordered,
)
from curate.vision.encoder import ON_DISK

if TYPE_CHECKING:
    import pandas as pd

    from curate.commands.courses import Courses

SAMPLINGS = ("both", "demo-rollout", "rollout-rollout", "any")
CANDIDATES, AN_EPISODE = 10_000, 50  # for each task: PGPG's number, and fewer for a small one
MOST_CANDIDATES = 200_000


def pairs(
    dataset: Source = ".",
    reference: Panel | None = None,
    *,
    rollouts: Panel | None = None,
    sampling: str | None = None,
    length: int | None = None,
    candidates: int | None = None,
    threshold: float | None = None,
    match_start: float = 0.05,
    seed: int = 0,
    method: str | None = None,
    within: str | None = None,
    cameras: str | Iterable[str] | None = None,
    encoder: str | None = None,
    device: str | None = None,
    name: str = PROGRESS,
    dry_run: bool = False,
    output: Source | None = None,
) -> "pd.DataFrame":
    """Label pairs of segments of one task by the progress made inside each (PGPG), and store them as a table.

    `reference`, `method`, `within`, `cameras` and `encoder` are by default those of the stored progress. `rollouts`
    are by default the episodes that `append` added. attrs["kept"] tells how many pairs each threshold would keep.
    """
    from curate.commands.courses import Courses

    require_name(name, "table of pairs")
    require_choice("--sampling", sampling or "both", SAMPLINGS)
    for option, value, least, most in (
        ("length", length, 2, 10**7),
        ("candidates", candidates, 1, MOST_CANDIDATES),
        ("threshold", threshold, 0, 1),
        ("match-start", match_start, 0, 1),
        ("seed", seed, 0, 2**32),
    ):
        if value is not None and not least <= value <= most:
            raise CurateError(f"--{option} takes a number from {least} to {most:,}; got {value}.")
    with open_workspace(dataset, dry_run, output, videos=wants_video(cameras)) as space:
        space.read()
        space.screen()
        require_replaceable(space, name, PROGRESS)
        given = {"reference": reference, "method": method, "within": within, "cameras": cameras, "encoder": encoder}
        is_rollout = _rollouts(space, rollouts)
        sampling = sampling or ("both" if is_rollout.any() and not is_rollout.all() else "any")
        if sampling != "any" and not is_rollout.any():
            raise CurateError(f"--sampling {sampling} needs rollouts. Name them with --rollouts, or `append` them.")
        courses = Courses(space, device=device, **_as_stored(space, given))
        one, other = _candidates(courses, is_rollout, sampling, length, candidates, match_start, seed)
        margins = np.abs(one.score - other.score)
        threshold = default_threshold(margins) if threshold is None else threshold
        sides = dict(zip(SIDES, ordered(one, other, threshold), strict=True))
        if not len(sides["preferred"]):
            otherwise = ", or use the default --method" * (courses.method != "default")
            raise CurateError(
                f"None of {counted(len(one), 'candidate')} passes the threshold {threshold:g}: the largest margin is "
                f"{margins.max():.2g}. Lower --threshold{otherwise}."
            )
        parts = ("episode", "start", "length", "score")
        columns = {f"{side}_{part}": getattr(own, part) for side, own in sides.items() for part in parts}
        about = {"producer": PROGRESS, "labelled_by": "progress", "method": courses.method, "threshold": threshold}
        about |= {"match_start": match_start, "sampling": sampling, "seed": seed, "length": length}
        followed = sorted(each.id for own in courses.references.by_group.values() for each in own)
        about |= courses.recipe | {"references": courses.key, "reference_ids": followed}
        written = space.save(side_files=pair_file(space, name, columns, about))
    frame = as_frame(Pairs(columns, about).identified(space.identities.ids))
    frame.attrs |= {
        "candidates": len(one),
        "kept": {each: int(np.sum(margins > each)) for each in sorted({*THRESHOLDS, threshold})},
        "file": written and str(written / pair_path(name)),
    }
    return frame


def _as_stored(space: Workspace, given: dict[str, Any]) -> dict[str, Any]:
    """The options of the stored progress, where none is given."""
    options: dict[str, Any] = {"method": "default", "within": "task"}
    stored = {name: label for name, label in space.episode_labels.items() if label.producer == PROGRESS}
    if label := next(iter(stored.values())) if len(stored) == 1 else stored.get(COMPLETION):
        options |= label.settings | {key: value for key, value in label.recipe.items() if key in given}
        if not wants_video(options.get("cameras") if given["cameras"] is None else given["cameras"]):
            options["encoder"] = None
        if given["encoder"] is None and options.get("encoder") == ON_DISK:
            raise CurateError("The stored progress used an encoder on disk. Give it again with --encoder.")
        if given["reference"] is None and label.recipe.get("external"):
            raise CurateError("The stored progress had another dataset as its reference. Give it with --reference.")
        if given["reference"] is None and label.anchors:
            options["reference"] = [space.episodes[position] for position in sorted(label.anchors)]
    elif stored and given["reference"] is None:
        raise CurateError(f"The dataset has several scores of progress: {', '.join(stored)}. Give --reference.")
    return {key: options.get(key) if value is None else value for key, value in given.items()}


def _rollouts(space: Workspace, panel: Panel | None) -> np.ndarray:
    if panel is None:
        return np.array([space.round_of(episode) > 0 for episode in space.episodes])
    chosen = resolve_panel(space, panel, "--rollouts")
    if chosen.space is not space:
        raise CurateError("Pairs are of one dataset's episodes. First `curate append` the rollouts, failed ones too.")
    return np.isin(space.rows.episodes, list(chosen.numbers))


def _candidates(
    courses: "Courses",
    is_rollout: np.ndarray,
    sampling: str,
    length: int | None,
    candidates: int | None,
    tolerance: float,
    seed: int,
) -> tuple[Segments, Segments]:
    space, random, references = courses.space, np.random.default_rng(seed), courses.references
    sizes = {key: len(own) for key, own in positions_by(courses.keys, range(len(space.episodes))).items()}
    counts = {key: candidates or min(CANDIDATES, AN_EPISODE * size) for key, size in sizes.items()}
    pace = space.dataset.fps / references.space.dataset.fps
    lengths = {
        key: length or max(2, round(pace * float(np.median([each.frames for each in own])) / 2))
        for key, own in references.by_group.items()
    }
    drawn, left_out = {}, []
    for position, found in courses.follow():
        if why := (found if isinstance(found, str) else space.facts[position].fault):
            left_out.append(why)
        elif not isinstance(found, str):
            key, episode = courses.keys[position], space.episodes[position]
            each = -(-4 * counts[key] // sizes[key])
            drawn[position] = draw_segments(episode, found.by_reference, found.progress, lengths[key], each, random)
    if left_out:
        note(f"Left out {counted(len(left_out), 'episode')}. For one, {left_out[0]}.")

    found_pairs, unpaired = [], 0
    for key, positions in positions_by(courses.keys, drawn).items():
        demos, runs = ([at for at in positions if is_rollout[at] == kind] for kind in (False, True))
        kinds = {"demo-rollout": (demos, runs), "rollout-rollout": (runs, runs), "any": (positions, positions)}
        chosen = [kinds[kind] for kind in (SAMPLINGS[1:3] if sampling == "both" else [sampling]) if all(kinds[kind])]
        unpaired += not chosen
        for number, sides in enumerate(chosen):
            first, second = (Segments.joined([drawn[at] for at in side]) for side in sides)
            found_pairs.append(draw_candidates(first, second, (counts[key] + number) // len(chosen), tolerance, random))
    if not sum(len(one) for one, _ in found_pairs):
        raise CurateError(
            "No task has two episodes whose segments can be paired. Check --rollouts and --match-start, or treat all "
            "tasks as one with --within none."
        )
    if unpaired:
        note(f"No pairs come from {counted(unpaired, 'task')} without rollouts. --sampling any pairs those too.")
    return Segments.joined([one for one, _ in found_pairs]), Segments.joined([other for _, other in found_pairs])
