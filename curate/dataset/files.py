"""Reading and writing single files, with errors that name the file."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from curate.errors import CurateError

Stamp = tuple[int, ...]
MODIFIED = 1  # the place of the modification time in a stamp


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError, pa.ArrowException) as error:
        cut_short = "footer" in str(error) or "file size is 0" in str(error)
        cause = "it has no parquet footer, as after an interrupted recording or download" if cut_short else error
        raise CurateError(f"Cannot read {path}: {cause}. Restore the file, or move it out of the dataset.") from error


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return _json_object(path.read_bytes())


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    return list(each_jsonl(path))


def each_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    """Parsed one at a time: as objects, the statistics of a corpus take gigabytes."""
    with reading(path):
        yield from (_json_object(line) for line in path.read_bytes().splitlines() if line.strip())


def _json_object(text: bytes) -> dict[str, Any]:
    content = json.loads(text)
    if not isinstance(content, dict):
        raise ValueError("expected a JSON object")
    return content


def write_json(path: Path, content: dict[str, Any], indent: int | None = 4) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A lone surrogate that came in as a JSON escape goes out as the same escape.
    path.write_bytes(json.dumps(content, indent=indent, ensure_ascii=False).encode(errors="backslashreplace"))


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(json.dumps(row).encode() + b"\n" for row in rows)


def list_files(folder: Path, hidden: bool = False) -> list[Path]:
    """Every file below the folder, through linked folders too."""
    found: list[Path] = []
    visited: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if hidden or not name.startswith("."))
        found += [Path(parent, name) for name in names if hidden or not name.startswith(".")]
    return sorted(found)


def require_apart(path: Path, root: Path, what: str) -> None:
    if any(path.resolve().is_relative_to((root / folder).resolve()) for folder in ("meta", "data", "videos")):
        raise CurateError(f"{path} is among the dataset's own files. Write the {what} somewhere else.")


def link_or_copy(source: Path, target: Path) -> None:
    """Only for videos: lerobot's tools edit other files in place, which would reach the original."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:  # another file system
        shutil.copyfile(source, target)


def digest(path: Path) -> str | None:
    """Of the content, so that it holds for a copy too. None if there is no such file."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does, even if its modification time is put back."""
    with reading(path):
        status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
