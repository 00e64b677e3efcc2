"""Episodes that repeat another: whole, trimmed, or with noise added.

Comparing all pairs would take quadratic time. Instead, each episode offers a few landmarks that a copy has too,
wherever it was cut. A k-d tree pairs up the landmarks that look alike, and only those pairs are compared in full.
"""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from curate.errors import Undefined
from curate.executor import cores
from curate.robot.episode import Episode
from curate.scorers.registry import scorer

DIMENSIONS = 3
FEWEST_FRAMES = 8
SMOOTHING_FRAMES = 5
NEIGHBOURS = 3
SPOTS = 8
FRAMES_AT_ONCE = 50_000
# Differences, as shares of the range that the compared frames cover.
ROUNDING = 2e-5
MOST_NOISE = 0.03
SYSTEMATIC = 0.35  # the most of a noisy copy's difference that carries over from one frame to the next
LEAST_OVERLAP = 0.5  # of the shorter episode
NEARLY_WHOLE = 0.9  # of the longest among the copies


def repeated_shares(paths: Mapping[int, np.ndarray]) -> dict[int, float | dict[str, float]]:
    """Of each set of copies the first that is nearly whole scores 0, so that leaving out the rest loses nothing."""
    episodes, tracks = list(paths), list(paths.values())
    shares: dict[int, float | dict[str, float]] = dict.fromkeys(episodes, 0.0)
    for starts in _families(tracks):
        lengths = {member: len(tracks[member]) for member in starts}
        whole, origin = NEARLY_WHOLE * max(lengths.values()), min(starts.values())
        owners = np.full(max(starts[member] + lengths[member] for member in starts) - origin, -1)
        for member in sorted(starts, key=lambda member: (-min(lengths[member], whole), episodes[member])):
            own = owners[starts[member] - origin :][: lengths[member]]
            if len(taken := own[own >= 0]):
                sources, counts = np.unique(taken, return_counts=True)
                shares[episodes[member]] = {f"episode {episodes[sources[counts.argmax()]]}": len(taken) / len(own)}
            own[own < 0] = member
    return shares


@scorer(unit="share", prefer="lower", compare=repeated_shares)
def duplicate(episode: Episode) -> np.ndarray:
    """Share of the episode that repeats another. The original scores 0."""
    if not episode.movements or len(episode) < FEWEST_FRAMES:
        raise Undefined("it moves too little to compare")
    return (episode.path @ _projection(episode.path.shape[1])).astype(np.float32)


@cache
def _projection(width: int) -> np.ndarray:
    """A few mixtures of the joints tell takes apart as well as all do, in less memory."""
    return np.linalg.qr(np.random.default_rng(0).normal(size=(width, min(width, DIMENSIONS))))[0]


def _families(tracks: list[np.ndarray]) -> list[dict[int, int]]:
    """For each set of copies, the frame at which each member starts on their common clock."""
    family_of: dict[int, dict[int, int]] = {}
    for one, other, shift in _candidates(tracks):
        ours, theirs = family_of.get(one, {one: 0}), family_of.get(other, {other: 0})
        if ours is not theirs and _same(tracks[one], tracks[other], shift):
            offset = ours[one] + shift - theirs[other]
            if len(ours) < len(theirs):
                ours, theirs, offset = theirs, ours, -offset
            ours |= {member: start + offset for member, start in theirs.items()}
            family_of |= dict.fromkeys([*theirs, one, other], ours)
    return list({id(family): family for family in family_of.values()}.values())


def _same(one: np.ndarray, other: np.ndarray, shift: int) -> bool:
    """Two takes differ smoothly, however close they are. A copy differs by next to nothing, or by white noise."""
    shortest = min(len(one), len(other))
    one, other = one[max(shift, 0) :], other[max(-shift, 0) :]
    if (frames := min(len(one), len(other))) < LEAST_OVERLAP * shortest:
        return False
    one, other = one[:frames], other[:frames]
    difference = one - other
    total, extent = _energy(difference), frames * _energy(np.ptp(one, axis=0))
    if total < ROUNDING**2 * extent:
        return True
    if total > MOST_NOISE**2 * extent or np.vdot(difference[1:], difference[:-1]) > SYSTEMATIC * total:
        return False
    # A noisy sensor makes two runs of one script differ by noise too. But only a copy has all its source's roughness.
    added, source = _bends(difference), min(_bends(one), _bends(other), key=_energy)
    chance = 3.2 * (2 * np.square(added).sum(axis=0) @ np.square(source).sum(axis=0) / frames) ** 0.5
    return bool(abs(np.vdot(added, source)) < max(chance, 0.2 * _energy(added)))


def _energy(values: np.ndarray) -> float:
    return float(np.vdot(values, values))


def _bends(track: np.ndarray) -> np.ndarray:
    return track[2:] - 2 * track[1:-1] + track[:-2]


def _candidates(tracks: list[np.ndarray]) -> Iterator[list[int]]:
    """Two episodes, and the frame of the first at which the second would start."""
    if len(tracks) < 2:
        return
    from scipy.spatial import KDTree

    extent = float(np.median([np.linalg.norm(np.ptp(track, axis=0)) for track in tracks[:: len(tracks) // 256 + 1]]))
    lengths = np.array([len(track) for track in tracks])
    reach = max(2, int(np.median(lengths)) // 10)
    found = [_landmarks(tracks, some, extent / 6 or 1, reach) for some in _batches(lengths)]
    order = np.argsort(np.concatenate([each[0] for each in found]), kind="stable")
    owners, frames, looks, noise = (np.concatenate(part)[order] for part in zip(*found, strict=True))
    # How far apart a landmark and its copy can look. The noisier of the two finds the other.
    limits = 5**0.5 * (2 * ROUNDING * extent + 2.5 * noise.clip(max=MOST_NOISE * extent) / SMOOTHING_FRAMES**0.5)
    # Equal points would make the tree's search quadratic, so the first stands for them all.
    _, firsts, groups = np.unique(looks.view(f"V{looks[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    tree, ours, theirs = KDTree(looks[firsts]), [np.arange(len(looks))], [firsts[groups]]
    for some in np.array_split(firsts[np.argsort(limits[firsts])], 8):  # a tight bound makes the search quick
        if len(some):
            distances, nearest = tree.query(
                looks[some], NEIGHBOURS + 1, eps=2, distance_upper_bound=limits[some[-1]], workers=cores()
            )
            rows, columns = np.nonzero(distances < limits[some, None])
            ours.append(some[rows])
            theirs.append(firsts[nearest[rows, columns]])
    one, other = np.concatenate(ours), np.concatenate(theirs)
    pairs = np.column_stack([owners[one], owners[other], frames[one] - frames[other]])
    yield from np.unique(_plausible(pairs[pairs[:, 0] != pairs[:, 1]], tracks, extent), axis=0).tolist()


def _plausible(pairs: np.ndarray, tracks: list[np.ndarray], extent: float) -> np.ndarray:
    """Leaves out, all at once, the pairs that plainly differ smoothly at a few spots. In a large set that is most."""
    values, lengths = np.concatenate(tracks), np.array([len(track) for track in tracks])
    starts, kept = np.cumsum(lengths) - lengths, []
    for some in np.array_split(pairs, len(pairs) // 20_000 + 1):
        one, other, shift = some.T[..., None]
        first, stop = shift.clip(0), np.minimum(lengths[one], lengths[other] + shift)
        spots = first + (stop - first - 2) * np.arange(SPOTS + 1) // SPOTS
        ours, theirs = starts[one] + spots, starts[other] + spots - shift
        now, then = (values.take(ours + step, axis=0) - values.take(theirs + step, axis=0) for step in (0, 1))
        size, change = (np.square(each).sum(axis=(1, 2)) for each in (now, then - now))
        kept.append(some[(change > size / 4) | (size < (SPOTS + 1) * (10 * ROUNDING * extent) ** 2)])
    return np.concatenate(kept)


def _batches(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """The numbers of some tracks that are equally long, and so fit in one array."""
    order = np.argsort(lengths)
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        size = FRAMES_AT_ONCE // lengths[alike[0]] + 1
        yield from np.split(alike, range(size, len(alike), size))


def _landmarks(tracks: list[np.ndarray], numbers: np.ndarray, spacing: float, reach: int) -> tuple[np.ndarray, ...]:
    """In each stretch of these tracks, the frame that crosses a line of a fixed grid fastest: noise hardly moves it.

    Returns, for each landmark, its track's number, its frame, the path around it, and the size of its track's noise.
    """
    values = np.stack([tracks[number] for number in numbers], axis=1)  # (frames, tracks, dimensions)
    sums = np.ascontiguousarray(values.T).cumsum(axis=2, dtype=float)
    smooth = (sums[..., SMOOTHING_FRAMES:] - sums[..., :-SMOOTHING_FRAMES]) / SMOOTHING_FRAMES
    cells, length = np.floor(smooth / spacing), smooth.shape[2]
    speeds = np.zeros((len(numbers), -(-length // reach), reach))
    crossings = np.abs(np.diff(smooth)) * (cells[..., 1:] != cells[..., :-1])
    speeds.reshape(len(numbers), -1)[:, 1:length] = crossings.max(axis=0)
    crossed = speeds.any(axis=2)
    places, stretches = np.nonzero(crossed | ~crossed.any(axis=1, keepdims=True))
    frames = speeds[places, stretches].argmax(axis=1) + stretches * reach
    around = smooth.T[(frames[:, None] + np.arange(-2, 3) * max(1, reach // 4)).clip(0, length - 1), places[:, None]]
    noise = np.sqrt(np.square(_bends(values), dtype=float).sum(axis=0).sum(axis=1) / len(values) / 6)
    return numbers[places], frames, np.ascontiguousarray(around).reshape(len(frames), -1), noise[places]
