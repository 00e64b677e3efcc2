"""From what the user typed to a dataset's folder."""

import itertools
import os
import re
from pathlib import Path

from curate.dataset.transaction import locked
from curate.errors import CurateError

Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"(?:hf://datasets/|https://huggingface\.co/datasets/)?(\w[\w.-]*/\w[\w.-]*)/?")


def locate(source: Source) -> Path:
    """An existing folder wins over a Hub id of the same spelling."""
    folder = Path(os.path.expanduser(source))
    if folder.is_dir():
        return folder.absolute()
    if isinstance(source, str) and not folder.exists() and (match := _HUB_ID.fullmatch(source)):
        from curate.dataset.hub.pull import working_copy

        return working_copy(match[1])
    raise CurateError(f"{source} is not a folder. Give the folder that holds meta/ and data/, or a Hub id (user/name).")


def with_videos(root: Path) -> Path:
    """Fetch the videos of a working copy that lacks them."""
    from curate.dataset.hub.record import partial_source

    if partial_source(root):
        from curate.dataset.hub.pull import complete

        with locked(root):
            complete(root)
    return root


def require_editable(root: Path) -> None:
    parts = root.resolve().parts
    if any(part.startswith("datasets--") and after == "snapshots" for part, after in itertools.pairwise(parts)):
        raise CurateError(f"{root} is in the Hub cache, which other programs share. Give the Hub id, or --output DIR.")
