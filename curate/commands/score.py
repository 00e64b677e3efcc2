from collections.abc import Iterable
from typing import Unpack

from curate.commands.flags.listing import found_by
from curate.commands.results import Results, publish, tabular
from curate.commands.scoring import Scoring, obstacle
from curate.commands.watching import nothing_to_watch
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.locate import Source
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.label import SUCCESS, is_reserved, require_writable, settings_of
from curate.robot.options import RobotOptions
from curate.scorers.registry import Scorer, built_in, resolve

MOST_LISTED = 10


@tabular
def score(
    dataset: Source = ".",
    attr: str | Scorer | Iterable[str | Scorer] = (),
    *,
    span: str = "active",
    tilt_axis: str | None = None,
    bins: int | None = None,
    prefer: str | None = None,
    by: str | None = None,
    name: str | None = None,
    ray: str | None = None,
    dry_run: bool = False,
    output: Source | None = None,
    **robot: Unpack[RobotOptions],
) -> Results:
    """Score every episode on the attributes, and write each score and its level as columns.

    Returns a row for each episode: episode_index, each score and its level, and the reason for any negative level.
    `name` stores a single attribute under another name. Options left as None stay as stored, or take their default.
    """
    asked = resolve(attr)
    if name is not None and len(asked) > 1:
        raise CurateError("--as names one label. Give it a single attribute.")
    videos = any(scorer.watch for scorer in asked)
    with open_workspace(dataset, dry_run, output, robot, videos, ray) as space:
        if attr == "all" and not nothing_to_watch(space.dataset):
            note("--attr all leaves out the videos, which take longer. Score them with --attr video.")
        scorings = []
        for scorer in _supported(asked, space):
            axis = tilt_axis or settings_of(space.dataset.features, name or scorer.name).get("tilt_axis", "z")
            scorings.append(Scoring(name or scorer.name, scorer, span, axis))
        names = [scoring.name for scoring in scorings]
        for scoring in scorings:
            own_name = built_in().get(scoring.name) is scoring.scorer
            if (not own_name and (is_reserved(scoring.name) or scoring.name == SUCCESS)) or names.count(
                scoring.name
            ) > 1:
                raise CurateError(f"The name {scoring.name} is reserved or taken. Choose another with --as.")
            if built_in().get(scoring.scorer.name, scoring.scorer) is not scoring.scorer:
                raise CurateError(f"{scoring.scorer.name} is a built-in attribute. Give your function another name.")
            require_writable(scoring.name, scoring.producer, space.dataset.features)
        if space.robot.arms and space.robot.space == "state":
            note("Nothing says what the state's values are, so they are scored as they stand. See `curate inspect`.")
        space.read(scorings)
        for each in names:
            space.rebin(each, bins=bins, prefer=prefer, by=by)
        results = publish(space, names)
        if videos and space.footage.absent:
            note(f"Left out {', '.join(space.footage.absent)}: no episode has a video file.")
        _point_out(space, names)
        return results


def _point_out(space: Workspace, names: list[str]) -> None:
    """A score alone does not say which camera is at fault, or which episode a copy repeats."""
    if flagged := found_by(space, names):
        lines = [f"{each.episode}: {'; '.join(reason.text for reason in each.reasons)}." for each in flagged]
        more = ["`curate report` lists the rest."] * (len(lines) > MOST_LISTED)
        note(" ".join([f"Look at {counted(len(lines), 'episode')}.", *lines[:MOST_LISTED], *more]))


def _supported(asked: dict[Scorer, bool], space: Workspace) -> list[Scorer]:
    """An attribute that was named must be possible; a group yields those of its members that are."""
    obstacles = {scorer: obstacle(scorer, space.robot, space.dataset) for scorer in asked}
    skipped: dict[str, list[str]] = {}
    for scorer, reason in obstacles.items():
        if reason and (asked[scorer] or all(obstacles.values())):
            raise CurateError(f"Cannot score {scorer.name}: {reason}. `curate inspect` shows how the robot was read.")
        if reason:
            skipped.setdefault(reason, []).append(scorer.name)
    for reason, names in skipped.items():
        note(f"Skipped {', '.join(names)}: {reason}.")
    return [scorer for scorer, reason in obstacles.items() if not reason]
