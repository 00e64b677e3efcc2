from collections.abc import Iterable

from curate.commands.results import Results, publish, tabular
from curate.commands.scoring import Scoring, obstacle
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.locate import Source
from curate.errors import CurateError
from curate.labels.label import SEGMENT, SUCCESS, require_writable, settings_of
from curate.names import listed
from curate.scorers.registry import Scorer, lookup, resolve

QCP_WINDOW = 8


@tabular
def label(
    dataset: Source = ".",
    attr: str | Scorer | Iterable[str] = (),
    *,
    bins: int | None = None,
    prefer: str | None = None,
    by: str | None = None,
    prompt: bool | None = None,
    segments: bool = False,
    window: int | None = None,
    dry_run: bool = False,
    output: Source | None = None,
) -> Results:
    """Bin stored scores again. Binning left as None stays as stored.

    `prompt=True` puts these labels' levels, and no others, in the task text. False takes them out again.

    With `segments`, write `<attr>_segment` instead: the attribute over `window` frames on either side of each frame,
    binned within ten stages of the episode. The rows returned then hold each episode's mean.
    """
    with open_workspace(dataset, dry_run, output) as space:
        if segments or window is not None:
            scorings = _segment_scorings(space, attr, QCP_WINDOW if window is None else window)
            names = [scoring.name for scoring in scorings]
        else:
            scorings, names = [], space.stored_names(attr.name if isinstance(attr, Scorer) else attr)
        if SUCCESS in names and prefer == "lower":
            raise CurateError("success always prefers higher. Leave out --prefer.")
        space.read(scorings)
        for name in names:
            whole = space.labels.get(name.removesuffix(SEGMENT))
            if whole and name not in space.producers:
                space.rebin(name, **vars(whole.binning) | {"prompt": False})
            space.rebin(name, bins=bins, prefer=prefer, by=by, prompt=prompt)
            if prompt and space.labels[name].per_frame:
                raise CurateError(f"{name} varies by frame, and a prompt holds a level of the whole episode.")
        for name, other in space.labels.items():
            if prompt and other.binning.prompt and name not in names:
                space.rebin(name, prompt=False)
        return publish(space, names)


def _segment_scorings(space: Workspace, attr: str | Scorer | Iterable[str], window: int) -> list[Scoring]:
    """A stored score lends its attribute and settings; any other attribute takes the defaults."""
    scorings = []
    for item in [attr] if isinstance(attr, Scorer) else listed(attr):
        stored = item if isinstance(item, str) and item in space.producers else None
        found = lookup(space.producers[stored].partition(":")[2]) if stored else None
        if stored and not found:
            raise CurateError(f"{stored} has no scorer to measure segments with. Give an attribute, or FILE.py:NAME.")
        for scorer in [found] if found else resolve(item):
            base = (stored or scorer.name).removesuffix(SEGMENT)
            settings = settings_of(space.dataset.features, base)
            settings["window"] = window
            scoring = Scoring.as_stored(base + SEGMENT, scorer, settings)
            if reason := obstacle(scorer, space.robot, space.dataset):
                raise CurateError(f"Cannot measure segments of {scorer.name}: {reason}.")
            require_writable(scoring.name, scoring.producer, space.dataset.features)
            scorings.append(scoring)
    return scorings
