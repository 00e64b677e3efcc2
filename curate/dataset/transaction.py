"""Replacing several files as one step.

New files are built under `.curate/staging`. Once they are on disk, a journal lists them, and each is renamed over its
target. Before the journal exists the dataset is untouched; after that, any later command finishes the renames, which
need no space. At no moment is a file absent or half-written.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from curate.dataset.files import digest, list_files, read_json, write_json
from curate.errors import CurateError
from curate.feedback import note

WORK = ".curate"
JOURNAL = f"{WORK}/journal.json"
STAGING = f"{WORK}/staging"
LOCK_WAIT_SECONDS = 120


@contextmanager
def writing(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CurateError(
            f"Cannot write to {root}: {error.strerror or error}. Nothing is lost. Check that its folder exists, is "
            "writable and has room, or write somewhere else."
        ) from error


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Keep other writers out, and first settle whatever an interrupted one left."""
    path = root / WORK / "lock"
    _require_inside(root, path)
    with ExitStack() as held:
        with writing(root):
            held.enter_context(_acquire(path))
            held.callback(_leave_no_trace, path)
            if (root / JOURNAL).exists():
                _recover(root)
            shutil.rmtree(root / STAGING, ignore_errors=True)
        yield


@contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    """Yield a free path. It is the same each time, so that the next try clears the gigabytes that a kill left."""
    home = output.with_name(f".{output.name}.partial")
    with ExitStack() as held:
        held.callback(_remove_if_empty, home)
        (home / WORK).mkdir(parents=True, exist_ok=True)
        held.enter_context(locked(home))
        held.callback(shutil.rmtree, home / STAGING, ignore_errors=True)
        yield home / STAGING


def _acquire(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock, Timeout

    for second in range(LOCK_WAIT_SECONDS):
        with suppress(Timeout, FileNotFoundError, FileExistsError):  # the last holder removes the folder as it leaves
            return FileLock(path).acquire(timeout=1)
        if not second:
            note("Waiting for another curate command that is writing to this dataset.")
    raise CurateError(f"Another curate command is writing to {path.parents[1]}. Try again when it has ended.")


def _leave_no_trace(lock_file: Path) -> None:
    with suppress(OSError):
        lock_file.unlink()
        lock_file.parent.rmdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def settle(root: Path) -> None:
    """For readers: wait for a commit in progress, or finish an interrupted one."""
    if (root / JOURNAL).exists():
        with locked(root):
            pass


@contextmanager
def transaction(root: Path, last_check: Callable[[], None], delete: Collection[str] = ()) -> Iterator[Path]:
    """Yield a folder; the files put there replace those of the same name. The caller holds the lock."""
    staging = root / STAGING
    with writing(root):
        try:
            staging.mkdir(parents=True)
            yield staging
            staged = [path.relative_to(staging).as_posix() for path in list_files(staging, hidden=True)]
            for name in [*staged, *delete]:
                _require_replaceable(root, name)
            for name in staged:
                _flush(staging / name)
                if (root / name).exists():
                    shutil.copymode(root / name, staging / name)
            journal = {
                "replace": {name: digest(root / name) for name in staged},
                "delete": {name: digest(root / name) for name in delete},
            }
            write_json(staging / "journal.new", journal)
            _flush(staging / "journal.new")
            _flush_folders([staging / name for name in staged])
            last_check()
            os.replace(staging / "journal.new", root / JOURNAL)
        except BaseException:
            if not (root / JOURNAL).exists():  # Ctrl-C can come just after the rename
                shutil.rmtree(staging, ignore_errors=True)
            raise
        _flush_folders([root / JOURNAL])
        _apply(root, staged, delete)


def _apply(root: Path, replace: Collection[str], delete: Collection[str]) -> None:
    try:
        for name in replace:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(root / STAGING / name, root / name)
        for name in delete:
            (root / name).unlink(missing_ok=True)
            _remove_if_empty((root / name).parent)
    except OSError as error:  # a new folder or name takes room too
        raise CurateError(
            f"Cannot finish writing {name} in {root}: {error.strerror or error}. Nothing is lost, but do not train on "
            "the dataset yet. Put that right, then run `curate inspect`, which finishes the write."
        ) from error
    _flush_folders([root / name for name in [*replace, *delete]])
    (root / JOURNAL).unlink()
    shutil.rmtree(root / STAGING, ignore_errors=True)


def _recover(root: Path) -> None:
    journal = read_json(root / JOURNAL)
    replace, delete = journal.get("replace"), journal.get("delete")
    if not isinstance(replace, dict) or not isinstance(delete, dict):
        raise CurateError(f"{root / JOURNAL} is not a journal that curate wrote. Remove it.")
    for name in [*replace, *delete]:
        _require_inside(root, root / name)
        _require_inside(root, root / STAGING / name)
    pending = {name: then for name, then in replace.items() if (root / STAGING / name).exists()}
    doomed = {name: then for name, then in delete.items() if (root / name).exists()}
    edited = {name for name, then in (pending | doomed).items() if digest(root / name) != then}
    if edited and len(pending) == len(replace):
        _apply(root, (), ())
        note("Discarded an interrupted write: the dataset has been edited since.")
        return
    _apply(root, [name for name in pending if name not in edited], doomed.keys() - edited)
    if edited:
        raise CurateError(
            f"A curate command was interrupted, and {min(edited)} has been edited since. The edit is kept, so the "
            "labels may be incomplete. Run the interrupted command again, or `curate drop --all`."
        )
    note("Finished an interrupted write.")


def _require_inside(root: Path, path: Path) -> None:
    if not path.parent.resolve().is_relative_to(root.resolve()) or path.name == "..":
        raise CurateError(
            f"{path.parent} leads outside the dataset, and curate writes only inside it. "
            "Use --output DIR, or replace the link with a real folder."
        )


def _require_replaceable(root: Path, name: str) -> None:
    """Found out before the journal is written, or the commit would stop half-way."""
    _require_inside(root, root / name)
    folder = next(parent for parent in (root / name).parents if parent.exists())
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} is read-only")
    if folder.stat().st_dev != (root / WORK).stat().st_dev:
        raise CurateError(f"{folder} is on another file system than {root}, so it cannot be replaced in one step.")


def _flush(path: Path) -> None:
    with path.open("r+b" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())


def _flush_folders(files: list[Path]) -> None:
    for folder in {path.parent for path in files}:
        with suppress(OSError), ExitStack() as cleanup:  # Windows and some network mounts cannot sync a folder
            descriptor = os.open(folder, os.O_RDONLY)
            cleanup.callback(os.close, descriptor)
            os.fsync(descriptor)
