"""Reasons from the stored video scores. Cameras differ by nature, so each is compared with itself in other episodes."""

from collections.abc import Iterator

import numpy as np

from curate.commands.flags.basis import SPREADS, Found, Peers, Reason
from curate.commands.scoring import VIDEO, depends_on
from curate.commands.workspace import Workspace
from curate.labels.label import Label

USUAL_PREFIX = "observation.images."  # of a camera; the cards have no room for it
FROZEN_SECONDS_MORE = 0.4  # than twice the median: an arm may leave a camera's view in every episode
MOSTLY_FROZEN = 0.4  # of the duration
BLUR_TIMES = 1.25
DARK_SHARE = 0.65  # of the usual brightness
BRIGHT_TIMES = 1.35
BLANK = 0.9  # of the way from mid-grey to black or white


def video_reasons(space: Workspace, label: Label, peers: Peers) -> Iterator[Found]:
    if label.attribute not in ("frozen_video", "blur", "exposure"):
        return
    for part, values in _by_part(space, label).items():
        camera = part.removeprefix(USUAL_PREFIX)
        if label.attribute == "frozen_video":
            yield from _frozen(camera, values, peers, np.array([fact.duration for fact in space.facts]))
        else:
            yield from (_blurred if label.attribute == "blur" else _badly_exposed)(camera, values, peers)


def unwatchable(space: Workspace) -> Iterator[Found]:
    """Videos that were never downloaded are no fault of any one episode."""
    labels = [label for label in space.labels.values() if depends_on(label) == VIDEO]
    footage = space.footage
    for position, episode in enumerate(space.episodes):
        reasons = [footage.lacking(episode) if footage.films else None, *(each.reasons.get(episode) for each in labels)]
        if reason := next((why for why in reasons if why and any(camera in why for camera in footage.films)), None):
            yield position, Reason("unreadable", reason.removeprefix("its ").replace(USUAL_PREFIX, ""), 0)


def _by_part(space: Workspace, label: Label) -> dict[str, np.ndarray]:
    """Without a manifest, only the worst camera's value is left."""
    if not label.parts:
        return {"video": label.values.astype(float)}
    found = {name: np.full(len(space.episodes), np.nan) for name in set().union(*label.parts.values())}
    for episode, parts in label.parts.items():
        for name, value in parts.items():
            found[name][space.rows.position[episode]] = value
    return dict(sorted(found.items()))


def _frozen(camera: str, seconds: np.ndarray, peers: Peers, durations: np.ndarray) -> Iterator[Found]:
    limits = np.minimum(2 * peers.medians(seconds) + FROZEN_SECONDS_MORE, MOSTLY_FROZEN * durations)
    for position in np.flatnonzero(seconds > limits).tolist():
        text = f"{camera} is frozen for {seconds[position]:.1f} s while the robot moves"
        yield position, Reason("video", text, 1 + float(seconds[position]))


def _blurred(camera: str, widths: np.ndarray, peers: Peers) -> Iterator[Found]:
    for position, times in peers.multiples(widths, BLUR_TIMES):
        yield position, Reason("video", f"{camera} is blurred: its edges are {times:.1f}x as wide as usual", times)


def _badly_exposed(part: str, values: np.ndarray, peers: Peers) -> Iterator[Found]:
    camera, _, side = part.rpartition(" ")
    usual = peers.medians(values)
    room = (1 - values) / (1 - usual).clip(1e-3)  # what is left to black or white, against the usual
    gain = (1 + values) / (1 + usual).clip(1e-3)
    unusual = (room < DARK_SHARE) | ((gain > BRIGHT_TIMES) & (values > 0) & (side == "bright"))
    unusual &= values - usual > SPREADS * peers.spreads(values)  # scenes may differ from episode to episode
    for position in np.flatnonzero(unusual | (room < DARK_SHARE**2) | (values > BLANK)).tolist():
        if not camera:
            text = "the video is too dark or too bright"
        elif values[position] > BLANK:
            text = f"{camera} is nearly {'black' if side == 'dark' else 'white'}"
        else:
            text = f"{camera} is too {side}: {(room if side == 'dark' else gain)[position]:.0%} of its usual brightness"
        yield position, Reason("video", text, float(1 / room[position].clip(0.01)))
