"""Faults of the cameras. Each scorer measures every camera, and the worst one sets the score."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from curate.robot.activity import motion_weighted, smoothed_speeds
from curate.robot.channels import split_words
from curate.robot.episode import Episode
from curate.scorers.registry import scorer

PATCH = 8  # pixels; averaging over so many removes most of the encoder's noise
# Two pictures are the same if no patch changes by more than this share of the contrast, kept within these grey levels.
SAME_SHARE, SAME_LEVELS = 0.18, (2, 8)
SHORTEST_FREEZE_SECONDS = 0.5
CLEARLY_MOVING = 0.2  # of the episode's typical speed
LASTING_SECONDS = 2.0
WIDEST_EDGE = 8  # pixels
BLACK = 3  # grey levels
LUMA = np.array([0.3, 0.59, 0.11], np.float32)

_ON_AN_ARM = {"wrist", "hand", "arm", "gripper", "ee", "eef"}


def _without_bars(pictures: np.ndarray) -> np.ndarray:
    """Black padding would pass for darkness, and its border for a sharp edge."""
    green, kept = pictures[:: len(pictures) - 1 or 1, :, :, 1], []
    for axis in (1, 2):
        size, lit = green.shape[axis], np.flatnonzero(green.mean(axis=(0, 3 - axis)) > BLACK)
        bar = min(lit[0], size - 1 - lit[-1]) if len(lit) else 0  # padding is as wide on both sides
        kept.append(slice(bar + 4, size - bar - 4) if 0 < bar < size / 3 else slice(None))
    return pictures[:, kept[0], kept[1]]


def patches(pictures: np.ndarray) -> np.ndarray:
    count, height, width, _ = pictures.shape
    rows = pictures.reshape(count, height // PATCH, PATCH, width * 3).sum(axis=2, dtype=np.uint16)
    columns = rows.reshape(count, -1, PATCH * 3).astype(np.float32) @ np.tile(LUMA, PATCH)
    return (columns / PATCH**2).astype(np.float16)


@scorer(unit="s", prefer="lower", group="video", watch=patches)
def frozen_video(episode: Episode) -> dict[str, float]:
    """Time for which a camera shows one picture while the robot moves."""
    steps, found = np.diff(episode.time), {}
    for camera, pictures in episode.video.items():
        moving = steps * _moves_before(camera, episode)
        stretches = [moving[first:last].sum() for first, last in _still_stretches(pictures)]
        found[camera] = float(sum(seconds for seconds in stretches if seconds >= SHORTEST_FREEZE_SECONDS))
    return found


def _moves_before(camera: str, episode: Episode) -> np.ndarray:
    """At which steps this camera must see a change. One on the left wrist need not see the right arm."""
    words, moving = set(split_words(camera)), np.zeros(len(episode) - 1, bool)
    if not episode.movements or len(episode) < 2:
        return moving
    for frames in episode.movements:
        moving[frames.start : frames.stop - 1] = True
    arms = [arm for arm in episode.arms if arm.side in words and words & _ON_AN_ARM] or episode.arms
    speeds = smoothed_speeds(np.hstack([arm.path for arm in arms]).T, episode.fps)
    return moving & (speeds > CLEARLY_MOVING * motion_weighted(smoothed_speeds(episode.path.T, episode.fps)))


def _still_stretches(pictures: np.ndarray) -> list[tuple[int, int]]:
    """Each frame is compared with the stretch's first, so that slow change adds up."""
    firsts, held = [], np.float32(np.inf)
    tolerance = np.clip(SAME_SHARE * pictures[:: len(pictures) // 16 + 1].std(dtype=float), *SAME_LEVELS)
    for frame, picture in enumerate(pictures):
        if np.abs(picture - held).max() > tolerance:
            firsts.append(frame)
            held = picture.astype(np.float32)
    return [(first, stop - 1) for first, stop in zip(firsts, [*firsts[1:], len(pictures)], strict=True)]


def edge_widths(pictures: np.ndarray) -> np.ndarray:
    """An edge that is w pixels wide rises w times as much over a long stride as over one pixel."""
    green = _without_bars(pictures)[..., 1]  # it carries most of the brightness
    near, far = np.ones((2, len(pictures)))
    for lines in (green[:, ::4], green.transpose(0, 2, 1)[:, ::4]):
        lines = np.ascontiguousarray(lines, dtype=np.float32)
        for total, stride in ((near, 1), (far, WIDEST_EDGE)):
            rises = (lines[..., stride:] - lines[..., :-stride]).reshape(len(pictures), -1)
            rises *= rises
            total += np.vecdot(rises, rises)  # the fourth power listens to the strong edges, not to noise
    return np.where(far > 1, (far / near / WIDEST_EDGE).clip(1) ** (1 / 3), WIDEST_EDGE)


@scorer(unit="px", prefer="lower", needs=(), group="video", watch=edge_widths)
def blur(episode: Episode) -> dict[str, float]:
    """Width of the picture's edges, in the blurriest two seconds."""
    return {camera: _lasting(widths, episode.fps) for camera, widths in episode.video.items()}


def brightness(pictures: np.ndarray) -> np.ndarray:
    rows = _without_bars(pictures)[:, ::4]
    return (rows.sum(axis=1, dtype=np.uint16) @ LUMA).mean(axis=1) / rows.shape[1] / 255


@scorer(unit="share", prefer="lower", needs=(), group="video", watch=brightness)
def exposure(episode: Episode) -> dict[str, float]:
    """How far the picture is from mid-grey towards black or white, in the worst two seconds."""
    return {
        f"{camera} {side}": _lasting(sign * (2 * levels - 1), episode.fps)
        for camera, levels in episode.video.items()
        for side, sign in (("dark", -1), ("bright", 1))
    }


def _lasting(values: np.ndarray, fps: float) -> float:
    """The highest level that holds throughout some two seconds, so that a passing hand or a swing does not count."""
    width = min(len(values), max(1, round(LASTING_SECONDS * fps)))
    return float(sliding_window_view(values, width).min(axis=1).max())
