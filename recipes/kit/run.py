"""A recipe's command line, and a folder in which finished steps are kept, so that a run resumes."""

import argparse
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

import curate
from kit.simulator import Simulator

STARTS = 10_000  # start states that are set aside for each seed and purpose


class Run:
    """The settings, as attributes, with `sim` and `folder`."""

    def __init__(self, recipe: str, settings: argparse.Namespace) -> None:
        self.settings = settings
        self.folder = settings.output or Path("runs", f"{recipe}-{settings.sim}" + "-quick" * settings.quick)
        now = {key: value for key, value in vars(settings).items() if key not in ("seeds", "output")}
        now, record = json.loads(json.dumps({"recipe": recipe} | now)), self.folder / "settings.json"
        if record.exists():
            before = json.loads(record.read_text())
            if changed := [f"{key} {before.get(key)}" for key in now if now[key] != before.get(key)]:
                raise curate.CurateError(f"{self.folder} holds a run with {changed[0]}. Choose another --output.")
        elif self.folder.exists() and (self.folder.is_file() or any(self.folder.iterdir())):
            raise curate.CurateError(f"{self.folder} has other content. Choose another --output.")
        self.sim = _simulator(settings)
        with replacing(record) as partial:
            partial.write_text(json.dumps(now, indent=2))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.settings, name)

    def path(self, seed: int, *parts: str) -> Path:
        return self.folder.joinpath(f"seed-{seed}", *parts)

    def starts(self, seed: int, count: int, purpose: int = 0) -> range:
        """Start states that no other seed or purpose has. Seed 0 is the one on which the defaults were chosen."""
        first = (100 * seed + purpose) * STARTS
        return range(first, first + count)


def _simulator(settings: argparse.Namespace) -> Simulator:
    if settings.sim == "pusht":
        from kit.push_t import PushT

        return PushT(settings.data)
    from kit.pick_place import PickPlace

    return PickPlace()


def number(least: int, most: int) -> Callable[[str], int]:
    """An option's `type`."""

    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"takes a number from {least:,} to {most:,}")
        return int(text)

    return whole_number


def main(parser: argparse.ArgumentParser, defaults: Mapping[str, Mapping], recipe: Callable[[Run], None]) -> None:
    """Add the shared options, and run the recipe. `defaults` are by simulator, and under "quick" for --quick."""
    option = parser.add_argument
    option("--sim", choices=[name for name in defaults if name != "quick"], default=next(iter(defaults)))
    option("--data", default="lerobot/pusht", help="PushT demonstrations: a folder or a Hub id (lerobot/pusht)")
    option("--demos", type=number(1, STARTS), help="how many demonstrations to start from")
    option("--steps", type=number(1, 10**7), help="training steps for each policy")
    option("--rollouts", type=number(1, STARTS), help="evaluation rollouts for each policy")
    option("--seeds", type=number(0, 999), nargs="+", default=[1, 2, 3], help="by default 1 2 3")
    option("--output", type=Path, help="the run's folder, by default in runs/; the same command resumes it")
    option("--quick", action="store_true", help="a small run, of under a minute")
    given = parser.parse_args()
    parser.set_defaults(**defaults[given.sim])
    if given.quick:
        parser.set_defaults(**{"seeds": [0], **defaults["quick"]})
    settings = parser.parse_args()
    settings.seeds = sorted(set(settings.seeds))
    logging.getLogger("curate").setLevel(logging.ERROR)  # notes on each of a hundred steps would bury the results
    try:
        recipe(Run(Path(parser.prog).stem, settings))
    except (curate.CurateError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. The same command resumes.\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which then appears at `path` whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    yield (partial := path.with_name(f"{path.name}.partial"))
    partial.replace(path)


def kept(path: Path, measure: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
    """The table `measure(*arguments)`, which is computed once and stored at `path`."""
    if not path.exists():
        table = measure(*arguments)
        with replacing(path) as partial:
            table.to_csv(partial, index=False)
        success = f": {table['success'].mean():.0%} succeed" if "success" in table else ""
        print(f"[{time.process_time():4.0f} CPU s] {path.with_suffix('')}{success}", file=sys.stderr)
    return pd.read_csv(path)
