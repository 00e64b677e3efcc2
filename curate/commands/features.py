"""What episodes look like over time: encoded camera frames or, without video, the state."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from curate.commands.takes import Episodes
from curate.commands.workspace import Workspace
from curate.errors import CurateError, Undefined
from curate.feedback import note, track
from curate.robot.channels import Channel, rows_of
from curate.vision.encoder import Encoder
from curate.vision.sampled import Sampled, sample_frames

STATES_PER_SECOND, FEWEST_STATES = 6, 64


class Features:
    def __init__(
        self,
        space: Workspace,
        cameras: str | Iterable[str] | None,
        encoder: str | None,
        device: str | None,
        raw: bool = False,
    ) -> None:
        """`cameras` as the user gave them: by default all, and "none" for the state.

        A `raw` state has every frame, and its rotations as they were recorded.
        """
        self.cameras = Episodes(space, space.episodes).chosen_cameras(cameras)
        if cameras is None and (rare := [key for key, own in space.films.items() if own and key not in self.cameras]):
            note(f"Left out {', '.join(rare)}, of which most episodes have no video. To use it, give --cameras.")
        self.encoder = Encoder(encoder, device)
        if encoder and not self.cameras:
            raise CurateError("--encoder is for cameras, and the features come from the state. Leave it out.")
        self._state = [] if self.cameras else _state_channels(space)
        self._raw, self._space, self._work = raw, space, partial(self._of, space)  # workers are kept for the same work
        arms = [] if raw or self.cameras else space.robot.arms
        self._turning = [number for number, arm in enumerate(arms) if arm.has_orientation]
        turned = [c for n in self._turning for c in space.robot.arms[n].pose.orientation.channels]  # type: ignore[union-attr]
        self._plain = [channel for channel in self._state if channel not in turned]

    @property
    def units(self) -> np.ndarray | None:
        """A number for each dimension of the state, the same for those that may share a unit."""
        kinds = [f"{c.key} {c.kind}" for c in self._plain] + ["rotation"] * 9 * len(self._turning)
        return None if self.cameras else np.unique(kinds, return_inverse=True)[1]

    def described(self) -> str:
        columns = dict.fromkeys(channel.key for channel in self._state)
        return f"{', '.join(self.cameras)}, through {self.encoder.name}" if self.cameras else ", ".join(columns)

    def of(self, episodes: Episodes, title: str = "Encoding") -> Iterator[tuple[int, Sampled | str]]:
        """By position, in the order of storage: the features, or why there are none. Cameras stand side by side."""
        space = episodes.space
        work = self._work if space is self._space else partial(self._of, space)
        found = space.executor.over(work, episodes.in_order(), gpu=bool(self.cameras) and self.encoder.device != "cpu")
        return track(found, title, len(episodes.numbers), "ep")

    def _of(self, space: Workspace, numbers: Sequence[int]) -> Iterator[tuple[int, Sampled | str]]:
        return self._seen(space, numbers) if self.cameras else self._sensed(space, numbers)

    def _seen(self, space: Workspace, numbers: Sequence[int]) -> Iterator[tuple[int, Sampled | str]]:
        films = [space.films.get(camera, {}) for camera in self.cameras]
        lacks = {e: camera for e in numbers for camera, own in zip(self.cameras, films, strict=True) if e not in own}
        encoded = self.encoder.sampled((own[e] for e in numbers if e not in lacks for own in films), space.dataset.fps)
        for number in numbers:
            views = [f"it has no video of {lacks[number]}"] if number in lacks else [next(encoded) for _ in films]
            seen = [view for view in views if isinstance(view, Sampled)]
            failure = next((view for view in views if isinstance(view, str)), None)
            found = failure or Sampled(seen[0].frames, np.hstack([view.values for view in seen], dtype=np.float32))
            yield space.rows.position[number], found

    def _sensed(self, space: Workspace, numbers: Sequence[int]) -> Iterator[tuple[int, Sampled | str]]:
        own = {(channel.key, channel.position): channel for channel in space.robot.channels}
        if absent := [channel for channel in self._state if (channel.key, channel.position) not in own]:
            raise CurateError(f"{space.dataset.root} has no {absent[0]}, which the scored dataset has.")
        rows = rows_of(own[channel.key, channel.position] for channel in self._plain)
        for position, frames in Episodes(space, numbers).frames():
            fewest = len(frames) if self._raw else FEWEST_STATES
            chosen = sample_frames(len(frames), space.dataset.fps, STATES_PER_SECOND, fewest)
            matrix = space.robot.channels.stack(frames)[:, chosen]
            try:
                yield position, space.facts[position].fault or Sampled(chosen, self._values(space, matrix, rows))
            except Undefined as reason:
                yield position, str(reason)

    def _values(self, space: Workspace, matrix: np.ndarray, rows: list[int]) -> np.ndarray:
        """Rotations as matrices, since Euler angles wrap and quaternions flip their sign."""
        orientations = filter(None, (space.robot.arms[number].pose.orientation for number in self._turning))
        values = np.hstack([matrix[rows].T, *(each.matrices(matrix).reshape(-1, 9) for each in orientations)])
        if not np.isfinite(values).all():
            raise Undefined("its state is not finite")
        return values.astype(np.float32)


def _state_channels(space: Workspace) -> list[Channel]:
    """Where things are. Speeds and forces would make a slow episode look unlike a fast one."""
    robot = space.robot
    usable = [c for c in robot.channels if c.role != "action" and not robot.sample.unused[c.row]]
    if not (channels := [channel for channel in usable if not channel.rate] or usable):
        raise CurateError("The dataset has neither video nor a state. Check it with `curate inspect`.")
    return channels
