"""From what the user typed to a dataset's folder."""

import itertools
import os
import re
from pathlib import Path
from typing import Any

from curate.dataset.files import read_json
from curate.dataset.transaction import WORK
from curate.errors import CurateError

Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"(?:hf://datasets/|https://huggingface\.co/datasets/)?(\w[\w.-]*/\w[\w.-]*)/?")


def locate(source: Source, whole: bool = False) -> Path:
    """An existing folder wins over a Hub id of the same spelling. `whole` fetches a Hub dataset's videos too."""
    folder = Path(os.path.expanduser(source))
    if folder.is_dir():
        return folder.absolute()
    if isinstance(source, str) and not folder.exists() and (match := _HUB_ID.fullmatch(source)):
        from curate.dataset.hub import working_copy

        return working_copy(match[1], whole)
    raise CurateError(f"{source} is not a folder. Give the folder that holds meta/ and data/, or a Hub id (user/name).")


def hub_source(root: Path) -> dict[str, Any]:
    """The repo_id and commit of a working copy, and whether it is whole. Empty for any other folder."""
    path = root / WORK / "source.json"
    return read_json(path) if path.exists() else {}


def with_videos(root: Path) -> Path:
    """Fetch the videos of a working copy that lacks them."""
    source = hub_source(root)
    if source and not source.get("whole"):
        from curate.dataset.hub import working_copy

        if root.resolve().parts[-2:] == tuple(str(source.get("repo_id")).split("/")):
            working_copy(source["repo_id"], whole=True)
    return root


def require_editable(root: Path) -> None:
    parts = root.resolve().parts
    if any(part.startswith("datasets--") and after == "snapshots" for part, after in itertools.pairwise(parts)):
        raise CurateError(f"{root} is in the Hub cache, which other programs share. Give the Hub id, or --output DIR.")
