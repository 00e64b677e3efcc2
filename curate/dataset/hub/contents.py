"""Which files in a folder or a repository make up the dataset. Nothing else is uploaded or deleted."""

import os
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from curate.dataset.files import list_files
from curate.errors import CurateError

CARD = "README.md"
ATTRIBUTES = ".gitattributes"

_CONTENT = re.compile(r"meta/.+\.(json|jsonl|parquet)|data/.+\.parquet|videos/.+\.mp4|scores/[^/]+\.parquet")
_PAPERS = re.compile(r"README\.md|\.gitattributes|(LICEN[CS]E|NOTICE)(\.md|\.txt)?|CITATION\.cff")


def is_content(name: str) -> bool:
    return bool(_CONTENT.fullmatch(name)) and "/." not in name


def is_paper(name: str) -> bool:
    """What describes a repository, whichever dataset is in it."""
    return bool(_PAPERS.fullmatch(name))


def content_files(root: Path) -> dict[str, Path]:
    paths = [path for folder in ("meta", "data", "videos", "scores") for path in list_files(root / folder)]
    return {name: path for path in paths if is_content(name := path.relative_to(root).as_posix())}


def publishable(root: Path) -> dict[str, Path]:
    """A paper behind a stray link is left out. Content is refused, since the dataset would be incomplete."""
    files = content_files(root)
    for name, path in files.items():
        if not _is_own(root, name):
            raise CurateError(
                f"{path} leads to {os.path.realpath(path)}, which is not a file of this dataset, and curate uploads "
                "nothing from elsewhere. If it belongs in the dataset, replace the link with the file itself."
            )
    return files | {name: root / name for name in os.listdir(root) if is_paper(name) and _is_own(root, name)}


def _is_own(root: Path, name: str) -> bool:
    """Judged by where the links end, so that a chain of them hides nothing."""
    home, real = root.resolve(), Path(os.path.realpath(root / name))
    if not real.is_file():
        return False
    if real.is_relative_to(home):
        return (inside := real.relative_to(home).as_posix()) == name or is_content(inside)
    # The Hub cache links each file to the repository's blobs, and those to the blobs that repositories share.
    repos = [up.parent for up in home.parents if up.name == "snapshots" and up.parent.name.startswith("datasets--")]
    return any(real.is_relative_to(owner / "blobs") for repo in repos for owner in (repo, repo.parent))


def left_out(root: Path, taken: Collection[str]) -> list[str]:
    """All else in the folder. A folder from which nothing is taken is named once, and not entered."""
    entered = {parent for name in taken for parent in PurePosixPath(name).parents}
    entries = [folder / name for folder in entered for name in os.listdir(root / folder)]
    rest = [entry for entry in entries if entry not in entered and str(entry) not in taken]
    return sorted(str(entry) + "/" * (root / entry).is_dir() for entry in rest)
