"""What the judge can be shown: one camera's footage of each episode, with its task."""

import io
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from curate.cache import cached
from curate.commands.features import Features
from curate.commands.takes import Episodes
from curate.commands.workspace import Workspace
from curate.dataset.pictures import Film
from curate.errors import CurateError, Undefined
from curate.labels.manifest import fingerprint
from curate.preference.spear.ledger import Frame
from curate.preference.spear.trial import hold_out

LONGEST_SIDE, QUALITY = 512, 90  # of the JPEGs that are sent
LONGEST_TASK = 1000  # characters
MOST_EPISODES, MOST_FRAMES = 400, 48  # that queries are chosen from, and of each
FEWEST_FRAMES = 500  # in all, or a few episodes could not give enough held-out pairs
THUMBNAIL, BLOCK = 16, 4  # pixels a side; they are ordered in blocks, so that neighbours stay together
ON_THE_ARM = re.compile(r"wrist|hand|gripper|depth")


@dataclass(frozen=True)
class Scene:
    film: Film
    task: str
    episodes: list[int]  # more than one if they are copies


@dataclass
class Pool:
    """The frames that queries are chosen from."""

    frames: list[Frame]
    features: np.ndarray
    patches: np.ndarray
    tasks: np.ndarray
    held: np.ndarray


class Scenes:
    def __init__(self, space: Workspace, camera: str | None, task: str | None) -> None:
        self.space, whole = space, Episodes(space, space.episodes)
        if camera is None and not whole.cameras():
            raise CurateError(
                "The judge compares camera frames, and this dataset has no video, or lacks it for most episodes. "
                "`curate inspect` lists its cameras; `curate progress` can do without."
            )
        if len(cameras := whole.chosen_cameras(camera)) != 1 and camera is not None:
            raise CurateError(f"--camera takes one of {', '.join(whole.cameras())}.")
        self.camera = min(cameras, key=lambda key: bool(ON_THE_ARM.search(key.lower())))
        self.size = _size(space.dataset.features[self.camera].get("shape"))
        self.by_subject: dict[str, Scene] = {}
        self.reasons: dict[int, str] = {}
        for episode, fact in zip(space.episodes, space.facts, strict=True):
            film, text = whole.films[self.camera].get(episode), (fact.task if task is None else task).strip()
            if film is None or re.fullmatch(r"(task -?[0-9]+)?", text):
                self.reasons[episode] = "it has no task text" if film else f"it has no video of {self.camera}"
            elif len(text) > LONGEST_TASK:
                raise CurateError(f"A task text is over {LONGEST_TASK:,} characters. Give a shorter one with --task.")
            else:
                subject = fingerprint(film.content_key, film.length, text)
                self.by_subject.setdefault(subject, Scene(film, text, [])).episodes.append(episode)
        if len(self.by_subject) < 2:
            raise CurateError(
                "The judge needs two or more episodes with video and a task text, so that one can be held out. "
                "If the text is missing, give it with --task."
            )
        self.subjects = {episode: key for key, scene in self.by_subject.items() for episode in scene.episodes}
        texts = sorted({scene.task for scene in self.by_subject.values()})
        self.task_numbers = {text: number for number, text in enumerate(texts)}

    def image(self, frame: Frame) -> bytes:
        from PIL import Image

        scene, file = self.by_subject[frame.subject], io.BytesIO()
        try:
            picture = scene.film.pictures(np.array([frame.number]), self.size)[0]
        except Undefined as reason:
            raise CurateError(f"Cannot show episode {scene.episodes[0]}: {reason}. Run the command again.") from reason
        Image.fromarray(picture).save(file, "JPEG", quality=QUALITY)
        return file.getvalue()

    def pool(self, features: Features, asked: Iterable[Frame]) -> Pool:
        """It includes the frames that were `asked` about before. Of a large dataset it is a sample, even over tasks."""
        earlier: dict[str, list[int]] = {}
        for frame in asked:
            earlier.setdefault(frame.subject, []).append(frame.number)
        episodes = [self.by_subject[subject].episodes[0] for subject in {*self._sample(), *earlier}]
        frames, values, patches, ids = [], [], [], []
        for position, found in features.of(Episodes(self.space, episodes)):
            if isinstance(found, str):
                continue
            subject = self.subjects[episode := self.space.episodes[position]]
            grid = found.frames[np.linspace(0, len(found.frames) - 1, MOST_FRAMES).round().astype(int)]
            if len(grid := np.unique(grid)) * len(episodes) < FEWEST_FRAMES:
                grid = np.linspace(0, grid[-1], FEWEST_FRAMES // len(episodes)).round().astype(int)
            numbers = np.union1d(grid, earlier.get(subject, grid))
            frames += [Frame(subject, number) for number in numbers.tolist()]
            values.append(found.at(numbers))
            patches.append(_patches(self.by_subject[subject].film, numbers))
            ids += [self.space.identities.ids[episode]] * len(numbers)
        if len(set(ids)) < 2:
            raise CurateError(
                f"Fewer than two different episodes can be read from {self.camera}. Run `curate inspect`."
            )
        tasks = np.array([self.task_numbers[self.by_subject[frame.subject].task] for frame in frames])
        return Pool(frames, np.vstack(values), np.vstack(patches), tasks, hold_out(ids))

    def _sample(self) -> Collection[str]:
        seen, places = dict.fromkeys(self.task_numbers, 0), {}
        for subject, scene in sorted(self.by_subject.items()):
            seen[scene.task] += 1
            places[subject] = seen[scene.task]
        return sorted(places, key=places.__getitem__)[:MOST_EPISODES]


def _size(shape: object) -> tuple[int, int]:
    """Width and height, whether the channels come first or last."""
    sides = [side for side in shape if isinstance(side, int) and side > 4] if isinstance(shape, list) else []
    height, width = sides if len(sides) == 2 else (LONGEST_SIDE, LONGEST_SIDE)
    scale = min(1, LONGEST_SIDE / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _patches(film: Film, frames: np.ndarray) -> np.ndarray:
    key, blocks = (film.content_key, frames.tolist(), THUMBNAIL), THUMBNAIL // BLOCK
    pixels = cached("thumbnails", key, lambda: film.pictures(frames, THUMBNAIL))
    return pixels.reshape(-1, blocks, BLOCK, blocks, BLOCK, 3).swapaxes(2, 3).reshape(len(frames), -1, 3)
