from typing import Any, Unpack

from curate.commands.pair_tables import stale_pairs
from curate.commands.panel import members
from curate.commands.scoring import obstacle
from curate.commands.survey import visit_some
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.frames import spread
from curate.dataset.health import cameras, layout_faults
from curate.dataset.locate import Source
from curate.robot.channels import describe
from curate.robot.faults import SharedFaults
from curate.robot.options import RobotOptions
from curate.robot.reading import ArmReading
from curate.scorers.registry import installed

MOST_CHECKED = 2000  # episodes, for the faults that all share


def inspect(dataset: Source = ".", *, dry_run: bool = False, **robot: Unpack[RobotOptions]) -> dict[str, Any]:
    """What curate understands of the dataset and why, what is wrong with it, and what can be scored.

    It writes nothing, unless robot options are given: those are remembered, and stored scores follow them.
    """
    with open_workspace(dataset, dry_run or not any(robot.values()), None, robot) as space:
        shared = SharedFaults(space.robot)
        many = space.dataset.declared("total_episodes") > MOST_CHECKED
        space.read(visitors=[] if many else [shared])
        if many:
            visit_some(space.dataset, space.robot, space.rows, spread(space.episodes, MOST_CHECKED), [shared])
        space.screen()
        report = _report(space, shared)
        if any(robot.values()):
            space.refresh()
            space.save()
    return report


def _report(space: Workspace, shared: SharedFaults) -> dict[str, Any]:
    dataset, robot = space.dataset, space.robot
    obstacles = {name: obstacle(scorer, robot, dataset) for name, scorer in installed().items()}
    column, found_cameras = space.survey.success_column, cameras(dataset, space.rows)
    faults = shared.faults() + layout_faults(dataset, space.rows, found_cameras)
    if column and not any(fact.recorded_success for fact in space.facts):
        faults.append(f"The success column {column} is never true, so it is ignored.")
    for name in stale_pairs(space):
        faults.append(f"The stored {name} pairs are stale: episodes have changed or moved, or a reference failed.")
    return {
        "path": str(dataset.root),
        "version": dataset.version,
        "robot_type": dataset.info.get("robot_type") and str(dataset.info["robot_type"]),
        "episodes": len(space.episodes),
        "frames": int(space.rows.offsets[-1]),
        "tasks": len({fact.task for fact in space.facts}),
        "fps": dataset.fps,
        "clock": "timestamps" if robot.clock.uses_timestamps else "1/fps",
        "success": {"column": column, **{k: space.success.count(v) for k, v in _OUTCOMES.items()}},
        "motion": robot.space if robot.arms else None,
        "arms": [_arm(arm, robot.space) for arm in robot.arms],
        "body": [str(channel) for channel in robot.body],
        "cameras": found_cameras,
        "options": {name: "remembered" if name == "urdf" else value for name, value in space.manifest.robot.items()},
        "attributes": [name for name, reason in obstacles.items() if not reason],
        "unavailable": {name: reason for name, reason in obstacles.items() if reason},
        "labels": list(space.labels),
        "panels": {name: members(space, name) for name in space.manifest.panels},
        "faults": faults,
        "unranked": [
            {"episode_index": episode, "reason": reason}
            for episode, reason in zip(space.episodes, space.unranked, strict=True)
            if reason
        ],
    }


_OUTCOMES = {"succeeded": True, "failed": False, "unknown": None}


def _arm(arm: ArmReading, space: str) -> dict[str, Any]:
    def part(channels: list, reading: str | None, evidence: str) -> dict[str, Any]:
        return {"channels": describe(channels), "count": len(channels), "reading": reading, "evidence": evidence}

    found: dict[str, Any] = {"side": arm.parts.side, "evidence": arm.parts.evidence}
    if unit := arm.joint_unit:
        found["joints"] = part(arm.parts.joints, unit.name, unit.evidence)
    if arm.pose.position:
        found["position"] = part(arm.pose.position, arm.length_unit, arm.length_evidence)
    if turning := arm.pose.orientation:
        form = turning.formats[0] + " in degrees" * turning.degrees if turning.settled else None
        found["orientation"] = part(turning.channels, form, turning.evidence)
    if not unit and not arm.pose.position:
        found["state"] = part(arm.channels_in(space), "as recorded", "--joints or --pose would say what it is")
    if gripper := arm.gripper:
        closed = gripper.closed and f"closed when {gripper.closed}"
        found["gripper"] = part(gripper.watched, closed, gripper.evidence)
    if arm.commands:
        found["command"] = part(list(arm.commands.values()), "positions", "the state follows them")
    if unit and arm.has_kinematics:
        found["kinematics"] = arm.chain_evidence + ", approximate" * unit.approximate
    return found
