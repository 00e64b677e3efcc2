"""The units of joints and positions, from the evidence in their values."""

from dataclasses import dataclass
from math import pi, tau

import numpy as np

from curate.errors import CurateError
from curate.robot.channels import Channel, rows_of
from curate.robot.models import SO_HALF_RANGES, SO_JOINTS, SO_TICKS
from curate.robot.sample import Sample

SO_DEGREE_STEP = 360 / (SO_TICKS - 1)
BEYOND_RADIANS = 2.5 * pi
BEYOND_NORMALIZED = 130  # recordings in -100..100 overshoot it a little
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


@dataclass
class JointUnit:
    """radians = value * scale + offset. Where the unit is not settled, name is None and values stay as they are."""

    name: str | None
    evidence: str
    scale: np.ndarray
    offset: np.ndarray
    period: np.ndarray  # of the scaled values
    approximate: bool = False
    zero_known: bool = True


def joint_units(arms: list[list[Channel]], sample: Sample, so_arm: bool, given: str | None) -> list[JointUnit]:
    """All arms share one unit, but each has its own calibration."""
    if not (joints := [channel for arm in arms for channel in arm]):
        return []
    steps = {channel.row: encoder_step(sample.steps([channel.row])[0]) for channel in joints} if so_arm else {}
    name, evidence = (given, "--joint-unit") if given else _detect(joints, sample, so_arm, steps)
    if name in ("normalized", "ticks") and not so_arm:
        raise CurateError(f"--joint-unit {name} needs an SO arm's ranges. Add --robot so101, or use --joint-unit auto.")
    units = []
    for arm in arms:
        ones = np.ones(len(arm))
        unit = JointUnit(name, evidence, ones, 0 * ones, tau * ones)
        if name == "degrees":
            unit.scale = ones * pi / 180
            if so_arm and _old_calibration(arm, sample, steps):
                unit.scale[1] *= -1
                unit.offset[1:3] = pi / 2, -pi / 2
                unit.approximate, unit.evidence = True, f"{evidence}; zeros as in lerobot's calibration before 2025"
        elif name == "radians" and so_arm and not given:  # a simulator's, which may count from the folded pose
            standard = all(
                joint in "_".join(c.own_words) or not c.name for joint, c in zip(SO_JOINTS, arm, strict=True)
            )
            unit.zero_known = standard and sample.peak(rows_of(arm[1:3])) < np.radians(BEYOND_NORMALIZED)
        elif name == "ticks":
            unit.scale, unit.offset = ones * tau / SO_TICKS, -pi * ones
            unit.approximate, unit.zero_known = True, bool(given)
        elif name == "normalized":
            unit.scale, unit.approximate = _normalized_scale([steps[channel.row] for channel in arm]), True
            unit.period = 200 * unit.scale
            unit.period[:-1] = np.inf  # only the roll can turn all the way
        elif name is None:
            peak = sample.peak(rows_of(joints))
            unit.period = ones * (tau if peak < BEYOND_RADIANS else 360 if peak > BEYOND_NORMALIZED else np.inf)
            if so_arm and BEYOND_RADIANS <= peak <= BEYOND_NORMALIZED:
                unit.period[-1] = 200
            elif peak > 400:
                unit.period[:] = np.inf
        units.append(unit)
    return units


def _detect(
    joints: list[Channel], sample: Sample, so_arm: bool, steps: dict[int, float | None]
) -> tuple[str | None, str]:
    values, peak = sample.values[rows_of(joints)], sample.peak(rows_of(joints))
    if all(channel.words & {"deg", "degree", "degrees"} for channel in joints):
        return "degrees", "the names say so"
    if so_arm and peak > 400 and (values % 1 == 0).all() and peak <= SO_TICKS:
        return "ticks", f"whole numbers up to {peak:.0f}"
    if peak < BEYOND_RADIANS:
        if 0.99 < peak <= 1.0 and values.min() < -0.99:
            return None, "values fill -1..1, so they may be rescaled"
        return "radians", f"values reach only {peak:.3g}"
    if seen := [step for step in steps.values() if step]:
        ticks = np.array(seen) / SO_DEGREE_STEP
        if (np.abs(ticks - ticks.round().clip(1)) < 0.004 * ticks).all() and ticks.min() < 1.5:
            return "degrees", "the joints move in encoder steps of 360/4095"
        if len(seen) > 1 and peak <= BEYOND_NORMALIZED and all(0.03 < step < 0.3 for step in seen):
            return (
                "normalized",
                f"-100..100, since the encoder steps are {min(seen):.4f} to {max(seen):.4f}, not 360/4095",
            )
    if BEYOND_NORMALIZED < peak <= 400:
        return "degrees", f"values reach {peak:.0f}"
    return None, f"values reach {peak:.4g}, which fits more than one unit"


def encoder_step(steps: np.ndarray) -> float | None:
    """The smallest difference between common moves, if many moves are whole multiples of it."""
    sizes = np.sort(np.abs(steps[steps != 0]))
    _, firsts, counts = np.unique(np.round(np.log(sizes), 2), return_index=True, return_counts=True)
    common = sizes[firsts + counts // 2][counts >= max(3, 0.01 * len(sizes))]
    if not len(common):
        return None
    gaps = np.diff(common)  # a quick joint may never move by a single step
    step = float(gaps[(gaps > 0.05 * common[1:]) & (gaps < 0.6 * common[0])].min(initial=common[0]))
    multiples = sizes[sizes > 1.5 * step] / step
    return step if len(multiples) and (np.abs(multiples - multiples.round()) < 0.03).mean() > 0.3 else None


def _normalized_scale(steps: list[float | None]) -> np.ndarray:
    """One step is one tick, which gives each joint's calibrated range. Without a plausible one, the drawings'."""
    nominal = np.array(SO_HALF_RANGES) / 100
    measured = np.array([np.radians(SO_DEGREE_STEP) / step if step else np.nan for step in steps])
    return np.where((measured > 0.45 * nominal) & (measured < 1.5 * nominal), measured, nominal)


def _old_calibration(arm: list[Channel], sample: Sample, steps: dict[int, float | None]) -> bool:
    """It counted the shoulder and elbow from the stretched pose, and 4096 steps to a turn."""
    step = steps[arm[1].row] or SO_DEGREE_STEP
    old_step = abs(step - 360 / SO_TICKS) < abs(step - SO_DEGREE_STEP)
    return sample.values[rows_of(arm[1:3])].max() > 140 or (old_step and "main" in arm[1].words)


def length_unit(position: list[Channel], sample: Sample, given: str | None) -> tuple[str | None, str]:
    if given:
        return given, "--length-unit"
    peak = sample.peak(rows_of(position))
    if named := [unit for unit in METRES if all(unit in channel.words for channel in position)]:
        return named[0], "the names say so"
    if len(position) == 3 and peak < 5:
        return "m", f"values reach only {peak:.3g}"
    if len(position) == 3 and 200 < peak < 5000:
        return "mm", f"values reach {peak:.0f}"
    return None, f"values reach {peak:.4g}, which fits more than one unit"


def unwrap(values: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Remove jumps of about one period from (channels, frames) values."""
    if values.max() - values.min() < 0.75 * period.min():
        return values
    steps = values[:, 1:] - values[:, :-1]
    if np.abs(steps).max(initial=0) < 0.75 * period.min():
        return values
    turns = np.where(np.abs(steps) >= 0.75 * period[:, None], np.round(steps / period[:, None]), 0)
    unwrapped = values.copy()
    unwrapped[:, 1:] -= np.cumsum(turns, axis=1) * np.where(np.isfinite(period), period, 0)[:, None]
    return unwrapped
