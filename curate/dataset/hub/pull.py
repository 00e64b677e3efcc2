"""Working copies of Hub datasets, in curate's own data folder. The Hub cache is never used."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import filter_repo_objects, validate_repo_id

from curate.dataset.files import list_files, read_json, read_jsonl, write_json
from curate.dataset.hub.contents import content_files
from curate.dataset.hub.record import PUSHED, SOURCE, copies_folder, marks, read_source
from curate.dataset.hub.remote import Remote, Tree, cause
from curate.dataset.layout import INFO, read_info
from curate.dataset.transaction import WORK, locked, transaction
from curate.errors import CurateError
from curate.feedback import note

TABLES = ["meta/*", "data/*.parquet"]


def working_copy(repo_id: str) -> Path:
    """The folder of the dataset's working copy, which holds its tables.

    A copy that has not been edited follows the main branch. An edited one stays at the commit it came from.
    """
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise CurateError(f"{repo_id} is neither a folder nor a valid Hub id. Check the spelling.") from error
    root = copies_folder() / repo_id
    try:
        latest = str(HfApi().dataset_info(repo_id, timeout=30).sha)
    except Exception as error:  # the client raises those of whichever HTTP library it is built on
        if not (root / SOURCE).exists():
            raise _explain(repo_id, error) from error
        note(f"Could not check the Hub for changes; using the working copy of {repo_id} in {root}.")
        return root
    with locked(root):
        source = read_source(root)
        commit = source.get("commit")
        if not commit and content_files(root):
            raise CurateError(f"{root} has lost its {SOURCE}. Give that folder as the dataset, or move it away.")
        if commit and commit != latest and _edited(root, source):
            note(
                f"{repo_id} has newer commits on the Hub, but the working copy has changes that are not pushed, so it "
                f"stays at {commit[:8]}. To start again from the Hub, move {root} away."
            )
            latest = commit
        if commit != latest:
            _fetch(repo_id, latest, root, source, whole=False)
    note(f"Working copy of {repo_id} at {latest[:8]}: {root}")
    return root


def unfetched(root: Path) -> Tree:
    """What `complete` would fetch."""
    source = read_source(root)
    tree = Remote(source["repo_id"]).tree(source["commit"])
    return {
        name: tree[name] for name in filter_repo_objects(tree, ignore_patterns=TABLES) if not (root / name).exists()
    }


def complete(root: Path) -> None:
    """Fetch the rest of a working copy, at the commit that it has. The caller holds the lock."""
    source = read_source(root)
    _fetch(source["repo_id"], source["commit"], root, source, whole=True)


def _fetch(repo_id: str, commit: str, root: Path, source: dict[str, Any], whole: bool) -> None:
    refresh = source.get("commit") != commit
    download = root / WORK / f"download-{commit}"  # outlives an interruption, so that a rerun resumes

    def get(**patterns: Any) -> None:
        try:
            snapshot_download(repo_id, repo_type="dataset", revision=commit, local_dir=download, **patterns)
        except Exception as error:
            raise _explain(repo_id, error) from error

    if refresh:
        get(allow_patterns=[INFO])
        if not (download / INFO).exists():
            raise CurateError(f"{repo_id} is not a LeRobot dataset: it has no {INFO}. Check the id.")
        read_info(download)  # refuse before the large files are fetched
        get(allow_patterns=TABLES)
    if whole:
        get(ignore_patterns=TABLES)
    earlier = source.get("files", {})
    replaceable = earlier.keys() if refresh else set()  # any other file that is there is the user's
    names = [path.relative_to(download).as_posix() for path in list_files(download)]
    fetched = marks(download, [name for name in names if name in replaceable or not (root / name).exists()])
    with transaction(root, lambda: None, [*replaceable - fetched.keys(), PUSHED] if refresh else ()) as staging:
        for name in fetched:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(download / name, staging / name)
        files = fetched if refresh else earlier | fetched
        write_json(staging / SOURCE, {"repo_id": repo_id, "commit": commit, "whole": whole, "files": files})
    shutil.rmtree(download, ignore_errors=True)


def _edited(root: Path, source: dict[str, Any]) -> bool:
    """A file that was written again may say what it did before, as after `drop --all`."""
    before = source["files"]
    now = marks(root, {*before, *content_files(root)})
    if now.keys() != before.keys():
        return True
    rewritten = sorted((name for name in now if now[name] != before[name]), key=lambda name: now[name][0])
    if not all(name.endswith((".json", ".jsonl", ".parquet")) for name in rewritten):
        return True
    with tempfile.TemporaryDirectory(dir=root / WORK) as scratch:
        for name in rewritten:
            try:
                Remote(source["repo_id"]).download(source["commit"], [name], Path(scratch))
                if _parsed(root / name) != _parsed(Path(scratch, name)):
                    return True
            except Exception:  # in doubt, the copy is kept
                return True
            Path(scratch, name).unlink()
    return False


def _parsed(path: Path) -> object:
    if path.suffix == ".parquet":
        with pq.ParquetFile(path) as file:
            return file.read()
    return read_json(path) if path.suffix == ".json" else read_jsonl(path)


def _explain(repo_id: str, error: Exception) -> CurateError:
    if isinstance(error, GatedRepoError):
        return CurateError(f"{repo_id} is gated. Accept its terms on the Hub, then run `hf auth login`.")
    if isinstance(error, RepositoryNotFoundError):
        return CurateError(
            f"{repo_id} is neither a folder here nor a dataset that you can see on the Hub. Check the spelling; "
            "for a private dataset, run `hf auth login`."
        )
    return CurateError(
        f"{repo_id} is not a folder here, and fetching it from the Hub failed: {cause(error)}. "
        "Check the spelling, the connection and the free disk space, then run the command again."
    )
