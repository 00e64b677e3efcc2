"""From sketches to scores: how well an episode's gradients match those of trusted episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

METHODS = ("default", "qoq")
MATCHES = ("max", "mean")

WEAKEST = 0.3  # of an episode's frames
ENDING = 0.15  # of an anchor's frames
CLOSEST = 0.25  # of the anchors
BLOCK = 1024  # frames matched at a time


@dataclass
class Sketched:
    ids: set[str]
    index: int
    task: str
    frames: np.ndarray
    vectors: torch.Tensor  # (frames, n), of unit length

    def to(self, device: str) -> "Sketched":
        return replace(self, vectors=self.vectors.to(device))


@dataclass
class Match:
    by_frame: np.ndarray
    score: float
    anchors: np.ndarray  # for each frame, the anchor and the frame of it that match best
    anchor_frames: np.ndarray
    same_task: bool


def _peers(episode: Sketched, panel: Sequence[Sketched]) -> tuple[Sequence[Sketched], bool]:
    alike = [member for member in panel if member.task == episode.task]
    return alike or panel, bool(alike)


@dataclass
class _Cosines:
    best: np.ndarray  # (frames, peers): each frame's best cosine within each peer
    place: np.ndarray  # and the frame at which it lies
    mean: np.ndarray  # (frames,): over all the peers' frames
    ending: float  # how well the episode contains the last moments of the peers that it matches best

    @classmethod
    def of(cls, episode: Sketched, peers: Sequence[Sketched]) -> "_Cosines":
        best, place, sums, endings = [], [], [], []
        for peer in peers:
            blocks = (block @ peer.vectors.T for block in episode.vectors.split(BLOCK))
            values, at, total, covered = zip(
                *((*c.max(dim=1), c.sum(dim=1), c.amax(dim=0)) for c in blocks), strict=True
            )
            best.append(torch.cat(values).cpu().numpy())
            place.append(peer.frames[torch.cat(at).cpu().numpy()])
            sums.append(torch.cat(total).cpu().numpy())
            endings.append(torch.stack(covered).amax(dim=0)[-_share(ENDING, len(peer.frames)) :].mean().item())
        mean = np.sum(sums, axis=0) / sum(len(peer.frames) for peer in peers)
        ending = float(np.mean(sorted(endings)[-_share(CLOSEST, len(peers)) :]))
        return cls(np.transpose(best), np.transpose(place), mean, ending)


def _share(share: float, count: int) -> int:
    return max(1, round(share * count))


def match(
    episode: Sketched, anchors: Sequence[Sketched], avoided: Sequence[Sketched], method: str, how: str
) -> Match | None:
    """None if the episode is the only anchor."""
    peers, same_task = _peers(episode, [anchor for anchor in anchors if not anchor.ids & episode.ids])
    if not peers:
        return None
    good = _Cosines.of(episode, peers)
    by_frame, ending = good.mean if how == "mean" else good.best.max(axis=1), good.ending
    if failures := _peers(episode, avoided)[0]:
        # Every failure weighs the same, and together they weigh as much as the anchors. Each matches itself too.
        bad = _Cosines.of(episode, failures)
        if how == "max" and method == "qoq":
            by_frame = good.best.mean(axis=1)
        by_frame, ending = by_frame - (bad.mean if how == "mean" else bad.best.mean(axis=1)), ending - bad.ending
    if method == "qoq" or how == "mean":
        score = by_frame.mean()
    else:
        score = (np.sort(by_frame)[: _share(WEAKEST, len(by_frame))].mean() + ending) / 2
    nearest = good.best.argmax(axis=1)
    numbers = np.array([peer.index for peer in peers])
    return Match(by_frame, float(score), numbers[nearest], good.place[np.arange(len(nearest)), nearest], same_task)


def centring(scores: np.ndarray, usual: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """What to add so that each group has the median of the `usual` episodes, and not a worse one."""
    offsets = np.zeros(len(scores))
    for group in map(list, filter(None, groups)):
        offsets[group] = np.median(scores[usual]) - np.median(scores[group])
    return offsets
