from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from curate.commands.results import Results, publish, tabular
from curate.commands.takes import Panel, wants_video
from curate.commands.workspace import open_workspace
from curate.dataset.locate import Source
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import note
from curate.labels.label import COMPLETION, PREFIX, PROGRESS, Label, frames_name, require_relative_writable, run_numbers
from curate.labels.levels import Binning

if TYPE_CHECKING:
    from curate.commands.courses import Courses

AGREEING = 0.8  # the references' median completion against each other, under which the scale is too strict
ORDERED = 0.25  # by which they must outdo themselves played backwards
CLEARLY = 0.1
COLLAPSED = 1e-3


@tabular
def score_progress(
    dataset: Source = ".",
    reference: Panel | None = None,
    *,
    method: str = "default",
    within: str = "task",
    cameras: str | Iterable[str] | None = None,
    encoder: str | None = None,
    device: str | None = None,
    name: str = COMPLETION,
    ray: str | None = None,
    dry_run: bool = False,
    output: Source | None = None,
) -> Results:
    """Score how far, in order, each episode gets through what the `reference` episodes of its task do.

    Without `reference`, each task's ten shortest successful episodes serve. The result has the completion, which is
    the progress at the end. attrs["progress"] has each episode's progress by frame, attrs["references"] the references
    by task, and attrs["sanity"] how the references fare against each other.
    """
    from curate.commands.courses import Courses

    with open_workspace(dataset, dry_run, output, videos=wants_video(cameras), ray=ray) as space:
        require_relative_writable(name, COMPLETION, PROGRESS, space.dataset.features)
        space.read()
        space.screen()
        courses = Courses(space, reference, method, within, cameras, encoder, device)
        offsets, reasons, logs, held_out = space.rows.offsets, {}, {}, {}
        by_frame = np.full(offsets[-1], np.nan, np.float32)
        for position, found in courses.follow():
            if isinstance(found, str):
                reasons[space.episodes[position]] = found
                continue
            by_frame[offsets[position] : offsets[position + 1]] = found.progress
            logs[space.episodes[position]] = found.log_completion
            if found.backwards is not None:
                held_out[space.episodes[position]] = found.progress[-1], found.backwards
        if not logs:
            raise CurateError(
                f"No episode has any progress. For one, {next(iter(reasons.values()))}. "
                "Give each task two references or more, or treat all tasks as one with --within none."
            )
        for label in _labels(courses, name, by_frame, reasons):
            space.put_result(label)
        sanity = _sanity(courses, held_out, float(np.nanmax(by_frame)))
        results = publish(space, [name])
    for record in results.records if method != "default" else ():
        record[f"log_{name}"] = logs.get(record["episode_index"])
    results.details |= {
        "references": {key: sorted(r.episode for r in own) for key, own in courses.references.by_group.items()},
        "features": courses.features.described(),
        "sanity": sanity,
        "also": [PREFIX + frames_name(name)],
        "progress": _Curves(zip(space.episodes, np.split(by_frame, offsets[1:-1]), strict=True)),
    }
    return results


class _Curves(dict):
    """pandas copies and compares attrs at every step, which arrays make slow and ambiguous."""

    def __deepcopy__(self, _: object) -> "_Curves":
        return self


def _labels(courses: "Courses", name: str, by_frame: np.ndarray, reasons: dict[int, str]) -> list[Label]:
    space = courses.space
    common: dict[str, Any] = {"producer": PROGRESS, "unit": "share of the task", "binning": Binning("higher")}
    common["settings"] = {} if courses.method == "default" else {"method": courses.method}
    runs = run_numbers(courses.key, courses.trusted)
    completion = by_frame[space.rows.offsets[1:] - 1]
    return [
        Label(name, completion, reasons=reasons, runs=runs, recipe=courses.recipe, **common),
        Label(frames_name(name), by_frame, per_frame=True, reasons=dict(reasons), **common),
    ]


def _sanity(courses: "Courses", held_out: dict[int, tuple], peak: float) -> dict[str, float | None]:
    if courses.method != "default" and peak < COLLAPSED:
        note(f"--method {courses.method} has collapsed: no progress exceeds {peak:.1e}. The default does not.")
    if not held_out:
        return {"references": None, "backwards": None}
    forwards, backwards = np.median(list(held_out.values()), axis=0).tolist()
    contrary = [episode for episode, (ahead, back) in held_out.items() if back >= AGREEING and back > ahead + CLEARLY]
    if contrary and forwards >= AGREEING:
        note(
            f"Some references fit the others better when played backwards: {format_episodes(contrary, 12)}. Unless "
            "that order of steps is right too, leave them out, or episodes in that order score as complete."
        )
    if forwards < AGREEING:
        note(f"The references get only {forwards:.0%} of the way through each other. Check that they do one thing.")
    elif forwards - backwards < ORDERED:
        note(
            f"Played backwards, the references still get {backwards:.0%} of the way: these features show no common "
            "order of steps. Do not select by this progress; try other references or --cameras."
        )
    return {"references": forwards, "backwards": backwards}
