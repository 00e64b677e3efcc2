"""What a folder remembers of the Hub: the commit that it came from, and those that it made."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from curate.dataset.files import read_json, write_json
from curate.dataset.hub.contents import is_content
from curate.dataset.transaction import WORK, transaction
from curate.errors import CurateError

SOURCE = f"{WORK}/source.json"
PUSHED = f"{WORK}/pushed.json"
MAIN = "main"
LAST = ":last"  # no branch can have this name


def copies_folder() -> Path:
    return Path(os.environ.get("CURATE_HOME") or user_data_path("curate", appauthor=False)) / "hub"


def marks(root: Path, names: Iterable[str]) -> dict[str, list[int]]:
    found = {name: (root / name).stat() for name in names if (root / name).exists()}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}


def read_source(root: Path) -> dict[str, Any]:
    return _read(root / SOURCE, {"repo_id": str, "commit": str, "whole": bool, "files": dict})


def partial_source(root: Path) -> dict[str, Any]:
    """The source of a working copy that holds only the tables. A record anywhere else must not start a download."""
    source = read_source(root)
    is_copy = source and root.resolve() == (copies_folder() / source["repo_id"]).resolve()
    return source if is_copy and not source["whole"] else {}


def _read(path: Path, shape: dict[str, type]) -> dict[str, Any]:
    if not path.exists():
        return {}
    record = read_json(path)
    if not all(isinstance(record.get(key), kind) for key, kind in (shape or dict.fromkeys(record, dict)).items()):
        raise CurateError(f"{path} is not a record that curate wrote. Restore it, or move it away.")
    return record


def _bases(root: Path, repo_id: str) -> dict[str, Any]:
    source, bases = read_source(root), _read(root / PUSHED, {}).get(repo_id, {})
    if source.get("repo_id") == repo_id:  # kept up to date by pulls and pushes alike
        bases[MAIN] = {"commit": source["commit"], "scores": _sidecars(source["files"])}
    return bases


def _sidecars(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.startswith("scores/"))


def known_commits(root: Path, repo_id: str) -> dict[str, str]:
    """For each branch, the commit that this copy builds on. LAST is its latest push, wherever that went."""
    return {branch: base["commit"] for branch, base in _bases(root, repo_id).items()}


def sidecars_held(root: Path, repo_id: str, branch: str) -> set[str]:
    """Those that this copy had at that commit."""
    return set(_bases(root, repo_id).get(branch, {}).get("scores", ()))


def record_push(
    root: Path, repo_id: str, branch: str | None, commit: str, names: Collection[str], ours: dict[str, list[int]]
) -> None:
    """`names` are the commit's files, and `ours` marks those that are as they are here. The caller holds the lock.

    `branch` is None for a pull request.
    """
    pushed, source = _read(root / PUSHED, {}), read_source(root)
    base = {"commit": commit, "scores": _sidecars(ours)}
    pushed[repo_id] = pushed.get(repo_id, {}) | {LAST: base, branch or LAST: base}
    with transaction(root, lambda: None) as staging:
        write_json(staging / PUSHED, pushed)
        if branch == MAIN and source.get("repo_id") == repo_id:
            files = {name: mark for name, mark in source["files"].items() if name in names} | ours
            whole = source["whole"] and all(name in files for name in names if is_content(name))
            write_json(staging / SOURCE, source | {"commit": commit, "whole": whole, "files": files})
