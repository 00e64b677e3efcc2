"""A recorded end-effector pose: which channels hold it, and how its rotation is written."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from curate.errors import CurateError, Undefined
from curate.robot.channels import AXES, EULER, Channel, describe, rows_of
from curate.robot.kinematics import turn_angles
from curate.robot.sample import Sample
from curate.robot.units import BEYOND_RADIANS

TRIPLES = ("euler", "axis-angle")
QUATERNIONS = ("xyzw", "wxyz")

_TURNING = {*EULER, "rx", "ry", "rz", "rw", "qx", "qy", "qz", "qw", "wx", "wy", "wz", "q", "r", "w", "axis", "rotvec"}
_TURNING |= {"rot", "rotation", "ori", "orientation", "quat", "quaternion", "euler", "rpy", "angle"}
_PLACED = {*AXES, "xyz", "pos", "pose", "position"}
_JUMP = 0.15  # radians in one frame, beyond what the other reading turns


@dataclass
class Orientation:
    channels: list[Channel]
    formats: tuple[str, ...]  # those that the evidence still allows
    evidence: str
    degrees: bool = False

    @property
    def settled(self) -> bool:
        return len(self.formats) == 1

    def matrices(self, values: np.ndarray, form: str | None = None) -> np.ndarray:
        """(frames, 3, 3) from the (channels, frames) matrix."""
        from scipy.spatial.transform import Rotation

        form, raw = form or self.formats[0], values[rows_of(self.channels)].T
        if form == "matrix":
            return raw.reshape(-1, 3, 3)
        if form == "euler":
            return Rotation.from_euler("xyz", raw, degrees=self.degrees).as_matrix()
        if form == "axis-angle":
            return Rotation.from_rotvec(raw, degrees=self.degrees).as_matrix()
        if not (np.abs(raw).max(axis=1) > 1e-6).all():
            raise Undefined("its quaternion is zero in some frames")
        return Rotation.from_quat(raw, scalar_first=form == "wxyz").as_matrix()


@dataclass
class Pose:
    position: list[Channel] = field(default_factory=list)
    orientation: Orientation | None = None


def read_pose(channels: list[Channel], sample: Sample, given: str | None, libero: bool = False) -> Pose:
    pose, candidates = Pose(), []
    for _, members in itertools.groupby(channels, lambda c: ("" if c.scalar else c.key, c.group)):
        position, turning = _split(list(members), sample)
        pose.position = pose.position or position
        if len(turning) == 4 and not unit_length(turning, sample):
            candidates.append(_triple(turning[:3], sample, libero, "not of unit length, so no quaternion; "))
        elif len(turning) in (3, 4, 9):
            candidates.append(_orientation(turning, sample, libero))
    if given and candidates:
        pose.orientation = _as_given(candidates, given)
    elif candidates:
        _cross_check(candidates, sample)
        pose.orientation = next((candidate for candidate in candidates if candidate.settled), candidates[0])
    return pose


def _split(members: list[Channel], sample: Sample) -> tuple[list[Channel], list[Channel]]:
    """The position's channels and the rotation's."""
    turning = [channel for channel in members if channel.words & _TURNING]
    if len(turning) == len(members) and len(members) in (6, 7) and members[0].words & _PLACED:  # xyz_quat, say
        turning = [channel for channel in members if {*channel.own_words} & _TURNING]
    by_axis = {axis: c for c in reversed(members) if c not in turning for axis in AXES if axis in c.own_words}
    if {"x", "y"} <= by_axis.keys():
        position = [by_axis[axis] for axis in AXES if axis in by_axis]
        rest = [channel for channel in members if channel not in position]
        return position, turning or (rest if len(rest) in (3, 4) else [])
    if turning:
        return [channel for channel in members if channel not in turning][:3], turning
    if len(members) == 16:
        grid = np.array(members, dtype=object).reshape(4, 4)
        grid = grid if not sample.values[rows_of(grid[3, :3])].any() else grid.T
        return list(grid[:3, 3]), list(grid[:3, :3].ravel())
    if len(members) in (7, 8) and unit_length(members[3:7], sample):
        return members[:3], members[3:7]
    return (
        (members[:3], members[3:6])
        if len(members) in (2, 3, 6, 7)
        else (members[:3] if 3 < len(members) <= 10 else [], [])
    )


def unit_length(channels: list[Channel], sample: Sample) -> bool:
    return bool((np.abs(np.linalg.norm(sample.values[rows_of(channels)], axis=0) - 1) < 0.02).mean() > 0.9)


def _orientation(channels: list[Channel], sample: Sample, libero: bool) -> Orientation:
    if len(channels) == 9:
        return Orientation(channels, ("matrix",), "nine values")
    if len(channels) == 3:
        return _triple(channels, sample, libero)
    letters = "".join(next((w[-1] for w in c.own_words if w.lstrip("qr") in (*AXES, "w")), "?") for c in channels)
    for form in QUATERNIONS:
        if letters == form or any(form in channel.words for channel in channels):
            return Orientation(channels, (form,), "the names say so")
    return Orientation(channels, QUATERNIONS, "nothing shows the quaternion's order")


def _triple(channels: list[Channel], sample: Sample, libero: bool, remark: str = "") -> Orientation:
    by_angle = {angle: channel for channel in channels for angle in EULER if angle in channel.own_words}
    channels = [by_angle[angle] for angle in EULER] if len(by_angle) == 3 else channels
    found = Orientation(channels, TRIPLES, "", sample.peak(rows_of(channels)) > BEYOND_RADIANS)
    steps = np.array([np.concatenate([_turns(found.matrices(e, form)) for e in sample.episodes]) for form in TRIPLES])
    jumps = dict(zip(TRIPLES, (steps > _JUMP + 4 * steps[::-1]).sum(axis=1).tolist(), strict=True))
    words = frozenset().union(*(channel.words for channel in channels))
    if max(jumps.values()) > 4 * min(jumps.values()):
        found.formats, evidence = (min(jumps, key=jumps.__getitem__),), "read any other way, it jumps"
    elif libero:
        found.formats, evidence = ("axis-angle",), "LIBERO's layout"
    elif words & {*EULER, "euler", "rpy"}:
        found.formats, evidence = ("euler",), "the names say so"
    elif words & {"axis", "rotvec", "wx"}:
        found.formats, evidence = ("axis-angle",), "the names say so"
    else:
        evidence = "it fits both Euler angles and axis-angle"
    found.evidence = remark + evidence
    return found


def _turns(rotations: np.ndarray) -> np.ndarray:
    return turn_angles(rotations[:-1], rotations[1:])


def _cross_check(candidates: list[Orientation], sample: Sample) -> None:
    """Where two columns hold the same rotation, only the right readings of them agree."""
    values = sample.values[:, :: max(1, sample.values.shape[1] // 500)]
    for pair in itertools.combinations(candidates, 2):
        first, second = pair
        if first.formats == second.formats or (first.settled and second.settled):
            continue
        try:
            agreeing = [
                forms
                for forms in itertools.product(first.formats, second.formats)
                if turn_angles(first.matrices(values, forms[0]), second.matrices(values, forms[1])).mean() < 0.02
            ]
        except Undefined:
            continue
        for side, (candidate, other) in enumerate((pair, pair[::-1])):
            if not candidate.settled and len(forms := {agreed[side] for agreed in agreeing}) == 1:
                candidate.formats, candidate.evidence = (*forms,), f"agrees with {describe(other.channels)}"


def _as_given(candidates: list[Orientation], form: str) -> Orientation:
    for candidate in candidates:
        if len(candidate.channels) == (4 if form in QUATERNIONS else 3):
            return Orientation(candidate.channels, (form,), "--rotation", candidate.degrees)
    found = candidates[0]
    raise CurateError(
        f"--rotation {form} does not fit {describe(found.channels)}, which has {len(found.channels)} values "
        f"({found.evidence}). Choose the channels with --pose, or use --rotation auto."
    )
