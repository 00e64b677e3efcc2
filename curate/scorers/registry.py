"""How a scorer is declared, and found by its name."""

import importlib
import runpy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from curate.errors import CurateError, did_you_mean, require_choice
from curate.names import listed

if TYPE_CHECKING:
    import numpy as np

    from curate.robot.episode import Episode

ENTRY_POINT_GROUP = "curate.scorers"
DIRECTIONS = ("lower", "higher")

_BUILT_IN_MODULES = ("basic", "roboeval", "qcp", "hesitation", "smoothness", "copies", "video")
_GROUPS = ("all", "roboeval", "video")

Watch = Callable[["np.ndarray"], Any]
Compare = Callable[[dict[int, Any]], Mapping[int, Any]]


@dataclass(frozen=True)
class Scorer:
    function: Callable[["Episode"], Any]
    name: str
    unit: str
    prefer: str
    needs: tuple[str, ...]
    group: str | None
    windows: bool
    watch: Watch | None = None
    compare: Compare | None = None

    def __call__(self, episode: "Episode") -> Any:
        return self.function(episode)

    @property
    def source_stamp(self) -> list[int]:
        """Changes when the file that defines it is edited, or one beside it, which it may import."""
        files = (getattr(getattr(each, "__code__", None), "co_filename", "") for each in (self.function, self.watch))
        beside = {each for file in map(Path, files) if file.is_file() for each in file.parent.glob("*.py")}
        return [file.stat().st_mtime_ns for file in sorted(beside) if file.exists()]

    @property
    def description(self) -> str:
        return (self.function.__doc__ or "").strip().split("\n")[0]


def scorer(
    *,
    unit: str,
    prefer: str,
    needs: str | Sequence[str] = "motion",
    group: str | None = None,
    windows: bool = False,
    watch: Watch | None = None,
    compare: Compare | None = None,
) -> Callable[[Callable[["Episode"], Any]], Scorer]:
    """Declare a function from an Episode to a number as an attribute, named after the function.

    `prefer` is "lower" or "higher". `needs` lists what it reads: "motion", "joints", "position", "orientation",
    "gripper", "action", "command", "two_arms", or a column's key. `windows` says that it also accepts arrays with a
    leading axis of windows and returns a number for each, which segment labels require.

    `watch` takes a batch of one camera's pictures, (n, 192, 256, 3) RGB, and returns a row for each. The function then
    finds those rows in `episode.video`. With `compare`, the function returns any summary of its episode; `compare`
    gets them all, by episode index, and returns the scores likewise. A score may be a dict of named parts, such as
    cameras: the worst counts.
    """
    require_choice("prefer", prefer, DIRECTIONS)
    if windows + bool(watch) + bool(compare) > 1:
        raise CurateError("A scorer takes only one of windows, watch and compare.")
    wanted = (needs,) if isinstance(needs, str) else tuple(needs)
    return lambda function: Scorer(function, function.__name__, unit, prefer, wanted, group, windows, watch, compare)


def _declared(namespace: dict[str, Any]) -> dict[str, Scorer]:
    return {found.name: found for found in namespace.values() if isinstance(found, Scorer)}


@cache
def built_in() -> dict[str, Scorer]:
    modules = [importlib.import_module(f"curate.scorers.{name}") for name in _BUILT_IN_MODULES]
    return {name: found for module in modules for name, found in _declared(vars(module)).items()}


def installed() -> dict[str, Scorer]:
    """The built-in scorers, and those of installed packages. An entry point names a scorer or a module of them."""
    from importlib.metadata import entry_points

    found = dict(built_in())
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
        except Exception as error:
            raise CurateError(f"The plug-in {entry.value} failed to load: {error!r}. Fix or uninstall it.") from error
        found |= {k: v for k, v in _declared({"": loaded, **vars(loaded)}).items() if k not in built_in()}
    return found


def lookup(name: str) -> Scorer | None:
    """Never runs a file, so it is safe for names that a dataset holds."""
    return built_in().get(name) or installed().get(name)


def resolve(attrs: str | Scorer | Iterable[str | Scorer]) -> dict[Scorer, bool]:
    """The scorers asked for, each with whether it was named itself rather than through a group."""
    chosen: dict[Scorer, bool] = {}
    for item in [attrs] if isinstance(attrs, str | Scorer) else attrs:
        if isinstance(item, Scorer):
            chosen[item] = True
            continue
        if not isinstance(item, str):
            raise CurateError(f"{item!r} is not an attribute. Give a name, or a function decorated with curate.scorer.")
        for name in listed(item):
            if ".py" in name:
                chosen[_from_file(name)] = True
            elif found := lookup(name):
                chosen[found] = True
            elif members := [member for member in installed().values() if _belongs(member, name)]:
                chosen = chosen | {member: chosen.get(member, False) for member in members}
            else:
                hint = did_you_mean(name, [*installed(), *_GROUPS])
                raise CurateError(f"There is no attribute {name!r}.{hint} `curate score --list` describes them.")
    if not chosen:
        raise CurateError("Say what to score, such as --attr jerk. `curate score --list` describes the attributes.")
    return chosen


def _belongs(member: Scorer, group: str) -> bool:
    """Videos take a thousand times as long as motion, and may need a download, so "all" leaves them out."""
    return group == member.group or group == ("video" if member.watch else "all")


def _from_file(reference: str) -> Scorer:
    path, _, name = reference.rpartition(":")
    if not path.endswith(".py") or not (file := Path(path).expanduser()).is_file():
        raise CurateError(f"{reference} does not name a scorer in a file that exists. Write it as FILE.py:NAME.")
    try:
        declared = _declared(runpy.run_path(str(file)))
    except Exception as error:
        raise CurateError(f"{path} failed to run: {error!r}. Fix the file.") from error
    if name not in declared:
        raise CurateError(
            f"{path} has no function {name} under @curate.scorer(...). It has: {', '.join(declared) or 'none'}."
        )
    return declared[name]
