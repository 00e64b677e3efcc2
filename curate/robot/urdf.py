"""Kinematic chains from the user's URDF."""

import math
import os
from typing import Any
from xml.etree import ElementTree

from curate.errors import CurateError
from curate.robot.channels import Channel, bare_words, split_words
from curate.robot.kinematics import Joint

UrdfJoint = dict[str, Any]

_TIP_WORDS = {"tcp", "tool", "ee", "eef", "frame", "flange", "tip", "grasptarget"}


def read_urdf(path: str | os.PathLike[str]) -> list[UrdfJoint]:
    try:
        joints = [_read_joint(element) for element in ElementTree.parse(path).getroot().findall("joint")]
    except (OSError, ElementTree.ParseError, ValueError, KeyError, LookupError) as error:
        raise CurateError(f"Cannot read {path} as a URDF: {error}. Expand a xacro file first.") from error
    if not joints:
        raise CurateError(f"{path} has no joints, so it is not a robot's URDF. Expand a xacro file first.")
    return joints


def _read_joint(element: ElementTree.Element) -> UrdfJoint:
    tags = {child.tag: child.attrib for child in element}

    def vector(tag: str, attribute: str, default: str) -> list[float]:
        x, y, z = map(float, tags.get(tag, {}).get(attribute, default).split())
        if not math.isfinite(x + y + z):
            raise ValueError(f"{element.get('name')} has a {tag} that is not finite")
        return [x, y, z]

    return {
        "name": element.attrib["name"],
        "type": element.attrib["type"],
        "parent": tags["parent"]["link"],
        "child": tags["child"]["link"],
        "xyz": vector("origin", "xyz", "0 0 0"),
        "rpy": vector("origin", "rpy", "0 0 0"),
        "axis": vector("axis", "xyz", "1 0 0"),
    }


def chain_for(joints: list[UrdfJoint], arm: list[Channel], link: str | None) -> tuple[list[Joint], str]:
    """The chain that the arm's channels drive, and how it was found. Other joints on the way stay at zero."""
    by_child = {joint["child"]: joint for joint in joints}
    if link is not None and link not in by_child:
        raise CurateError(f"The URDF has no link {link!r} for --eef-link. It has {', '.join(by_child)}.")
    paths = {tip: _path_to(tip, by_child) for tip in ([link] if link else by_child)}
    for how, match in (("name", _match_names), ("order", _match_order)):
        matches = {tip: sources for tip, path in paths.items() if (sources := match(path, arm))}
        if not link:  # a tip hangs rigidly on the arm's last joint
            matches = {tip: sources for tip, sources in matches.items() if _moving(paths[tip])[-1]["name"] in sources}
        if len({tuple(sources) for sources in matches.values()}) == 1:
            tip = max(matches, key=lambda tip: _tip_merit(tip, len(paths[tip])))
            chain = [
                Joint(j["xyz"], j["rpy"], matches[tip].get(j["name"]), j["axis"], j["type"] == "prismatic")
                for j in paths[tip]
            ]
            return chain, f"the URDF, up to {tip}; joints matched by {how}"
    raise CurateError(
        f"Cannot tell which joints of the URDF ({', '.join(joint['name'] for joint in _moving(joints))}) are the "
        f"{len(arm)} recorded ones ({', '.join(map(str, arm))}). Name the end effector with --eef-link, "
        "once for each arm."
    )


def _tip_merit(link: str, depth: int) -> tuple[bool, int]:
    """The farthest link that is called a tool; failing that the nearest, since the others may be cameras."""
    words = set(split_words(link))
    is_tool = bool(words & _TIP_WORDS) and not words & {"camera", "optical", "imu"}
    return is_tool, depth if is_tool else -depth


def _path_to(link: str, by_child: dict[str, UrdfJoint]) -> list[UrdfJoint]:
    path: list[UrdfJoint] = []
    while link in by_child:
        if len(path) > len(by_child):
            raise CurateError(f"The URDF's links form a loop at {link}. Give a URDF that is a tree.")
        path.append(by_child[link])
        link = by_child[link]["parent"]
    return path[::-1]


def _moving(joints: list[UrdfJoint]) -> list[UrdfJoint]:
    return [joint for joint in joints if joint["type"] in ("revolute", "continuous", "prismatic")]


def _match_names(path: list[UrdfJoint], arm: list[Channel]) -> dict[str, int]:
    names = {bare_words(split_words(joint["name"])): joint["name"] for joint in _moving(path)}
    for ignored in ((), ("left", "right")):  # one arm's URDF serves both arms
        wanted = [tuple(word for word in channel.signature if word not in ignored) for channel in arm]
        if len(set(wanted)) == len(arm) and all(words in names for words in wanted):
            return {names[words]: source for source, words in enumerate(wanted)}
    return {}


def _match_order(path: list[UrdfJoint], arm: list[Channel]) -> dict[str, int]:
    moving = _moving(path)
    other_side = {"left": "right", "right": "left"}.get(arm[0].side)
    if len(moving) != len(arm) or any(other_side in split_words(joint["name"]) for joint in moving):
        return {}
    return {joint["name"]: source for source, joint in enumerate(moving)}
