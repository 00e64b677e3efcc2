"""The robot's reading as GR00T's modality.json."""

from collections.abc import Mapping
from typing import Any

from curate.dataset.footage import video_keys
from curate.robot.channels import Channel
from curate.robot.reading import Robot


def modality(robot: Robot, features: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    state: dict[str, list[Channel]] = {}
    action: dict[str, list[Channel]] = {}
    for arm in robot.arms:
        side = f"{arm.parts.side.replace(' ', '')}_" if len(robot.arms) > 1 else ""
        name = f"{side}arm" if side else "single_arm"
        state |= {name: arm.channels_in(robot.space), f"{side}gripper": arm.parts.gripper}
        action |= {name: list(arm.commands.values()) or robot.actions * (not side)}
        action |= {f"{side}gripper": arm.gripper.commanded if arm.gripper else []}
    cameras = video_keys(features)
    return {
        "state": _groups(state, [channel for channel in robot.channels if channel.role == "state"]),
        "action": _groups(action, [channel for channel in robot.channels if channel.role == "action"]),
        "video": {key.removeprefix("observation.images."): {"original_key": key} for key in cameras},
        "annotation": {"human.task_description": {"original_key": "task_index"}},
    }


def _groups(named: dict[str, list[Channel]], channels: list[Channel]) -> dict[str, dict[str, Any]]:
    """GR00T loads only what is mapped, so every channel gets a group: each run of neighbours that share a name."""
    names = {channel: name for name, members in named.items() for channel in members}
    groups: dict[str, dict[str, Any]] = {}
    last = None
    for channel in channels:
        name = names.get(channel) or channel.key.removeprefix("observation.").replace(".", "_")
        if last != (name, channel.key):
            group = {"start": channel.position, "original_key": channel.key}
            groups[f"{name}_{len(groups)}" if name in groups else name] = group
        group["end"], last = channel.position + 1, (name, channel.key)
    return groups
