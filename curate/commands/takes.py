"""Episodes on their way to a model: from the scored dataset, or from the panel that it is compared with."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from curate.commands.panel import members
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.digests import Digests
from curate.dataset.frames import Frames, read_chosen
from curate.dataset.locate import Source
from curate.dataset.pictures import Film
from curate.dataset.take import Take
from curate.episode_list import EpisodeList, parse_episodes
from curate.errors import CurateError, did_you_mean
from curate.names import listed
from curate.robot.comparison import require_same_robot

Panel = EpisodeList | Source


def wants_video(cameras: str | Iterable[str] | None) -> bool:
    return cameras is None or bool({*listed(cameras)} - {"none"})


@dataclass
class Episodes:
    """Some of a dataset's episodes."""

    space: Workspace
    numbers: Collection[int]

    @cached_property
    def ids(self) -> set[str]:
        return {content for number in self.numbers for content in self.space.ids_of(number)}

    @property
    def films(self) -> dict[str, dict[int, Film]]:
        return self.space.films

    def in_order(self) -> list[int]:
        """Of storage."""
        return sorted(self.numbers, key=self.space.rows.position.__getitem__)

    def frames(self) -> Iterator[tuple[int, Frames]]:
        """Each one's position, and its state and action."""
        space = self.space
        found = read_chosen(space.dataset, space.robot.channels.widths, space.rows, self.numbers)
        return ((space.rows.position[frames.episode], frames) for frames in found)

    def cameras(self) -> list[str]:
        """Those that filmed most of the episodes."""
        return [key for key, found in self.films.items() if 2 * len(found) > len(self.space.episodes)]

    def chosen_cameras(self, given: str | Iterable[str] | None) -> list[str]:
        """By default those. The last part of a camera's name will do, and "none" chooses none."""
        if given is None:
            return self.cameras()
        filmed, chosen = [key for key, found in self.films.items() if found], []
        for name in (name for name in listed(given) if name != "none"):
            fitting = [name] if name in filmed else [key for key in filmed if key.endswith(f".{name}")]
            if len(fitting) != 1:
                have = ", ".join(filmed) or "none"
                raise CurateError(
                    f"There is no footage of {name}.{did_you_mean(name, filmed)} The cameras are: {have}."
                )
            chosen += fitting
        return list(dict.fromkeys(chosen))

    def takes(self, stride: int, whole: bool) -> Iterator[tuple[int, Take, np.ndarray]]:
        """Each sound episode's position and content, and the frames to measure: all, or the active span's."""
        space, widths = self.space, self.space.robot.channels.widths
        for position, frames in self.frames():
            fact = space.facts[position]
            if not fact.fault:
                (digests := Digests(widths)).add(frames)
                seen = {key: found[frames.episode] for key, found in self.films.items() if frames.episode in found}
                texts = [space.dataset.tasks.get(number) for number in fact.task_numbers]
                key = digests.combine(widths), [film.content_key for film in seen.values()]
                take = Take(
                    space.dataset.root, frames.episode, len(frames), fact.task, frames.columns, seen, (key, texts)
                )
                span = range(len(frames))[slice(None) if whole else fact.span]
                yield position, take, np.array(span[::-stride][::-1])  # counted from the end, which matters most


def resolve_panel(
    space: Workspace, panel: Panel, option: str, same_rate: bool = True, same_robot: bool = True
) -> Episodes:
    """A panel's name, an episode list, or another dataset."""
    if isinstance(panel, str):
        readings = {
            "a panel": panel in space.manifest.panels,
            "an episode list": bool(re.fullmatch(r"[\[(]?[0-9][-0-9,;\s\u2010-\u2015]*[\])]?", panel.strip())),
            "a dataset's folder": Path(panel, "meta").expanduser().is_dir(),
        }
        if len(meant := [reading for reading, fits in readings.items() if fits]) > 1:
            raise CurateError(
                f"{option} {panel} is both {' and '.join(meant)}. Write ./{panel} for the folder, or rename it."
            )
        if readings["a panel"]:
            return Episodes(space, members(space, panel))
        if not meant and "/" not in panel:
            raise CurateError(
                f"{option} {panel} is no panel, list or dataset.{did_you_mean(panel, space.manifest.panels)} "
                "Make a panel with `curate panel NAME --episodes 0-9`."
            )
        if readings["an episode list"]:
            return Episodes(space, parse_episodes(panel, space.rows.position))
    if not isinstance(panel, str | Path):
        return Episodes(space, parse_episodes(panel, space.rows.position))  # type: ignore[arg-type]
    with open_workspace(panel, videos=True) as other:
        other.read()
    if same_rate and other.dataset.fps != space.dataset.fps:
        raise CurateError(
            f"{option} {panel} runs at {other.dataset.fps:g} fps, and the dataset at {space.dataset.fps:g}."
        )
    if same_robot:
        require_same_robot(space.robot, other.robot, other.dataset.root)
    other.screen()
    failed = {number for number, outcome in zip(other.episodes, other.success, strict=True) if outcome is False}
    succeeded = {number for number, outcome in zip(other.episodes, other.success, strict=True) if outcome}
    return Episodes(other, set(other.episodes) - (succeeded if option == "--avoid" else failed))
