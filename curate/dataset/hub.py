"""Working copies of Hub datasets, in curate's own data folder. The Hub cache is never used."""

import os
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id
from platformdirs import user_data_path

from curate.dataset.files import list_files, read_json, write_json
from curate.dataset.layout import INFO, MANIFEST, read_info
from curate.dataset.transaction import WORK, locked, transaction
from curate.errors import CurateError
from curate.feedback import note

SOURCE = f"{WORK}/source.json"
TABLES = ["meta/*", "data/*.parquet"]


def working_copy(repo_id: str, whole: bool) -> Path:
    """The folder of the dataset's working copy: its tables, and with `whole` its videos and other files too.

    A copy that has not been edited follows the main branch. An edited one stays at the commit it came from.
    """
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise CurateError(f"{repo_id} is neither a folder nor a valid Hub id. Check the spelling.") from error
    root = Path(os.environ.get("CURATE_HOME") or user_data_path("curate", appauthor=False)) / "hub" / repo_id
    try:
        latest = str(HfApi().dataset_info(repo_id, timeout=30).sha)
    except Exception as error:  # the client raises those of whichever HTTP library it is built on
        if whole or not (root / SOURCE).exists():
            raise _explain(repo_id, error) from error
        note(f"Could not check the Hub for changes; using the working copy of {repo_id} in {root}.")
        return root
    with locked(root):
        source = read_json(root / SOURCE) if (root / SOURCE).exists() else {}
        commit = source.get("commit")
        if commit and commit != latest and _edited(root, source):
            note(
                f"{repo_id} has newer commits on the Hub, but the working copy has changes that are not pushed, so it "
                f"stays at {commit[:8]}. To start again from the Hub, move {root} away."
            )
            latest = commit
        if commit != latest or (whole and not source.get("whole")):
            _fetch(repo_id, latest, root, source, whole)
    note(f"Working copy of {repo_id} at {latest[:8]}: {root}")
    return root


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
    fetched = {path.relative_to(download).as_posix(): _mark(path) for path in list_files(download)}
    earlier = source.get("files", {})
    with transaction(root, lambda: None, earlier.keys() - fetched.keys() if refresh else ()) as staging:
        for name in fetched:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(download / name, staging / name)
        files = fetched if refresh else earlier | fetched
        write_json(staging / SOURCE, {"repo_id": repo_id, "commit": commit, "whole": whole, "files": files})
    shutil.rmtree(download)


def _mark(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None


def _edited(root: Path, source: dict[str, Any]) -> bool:
    files = {MANIFEST: None} | source["files"]
    return any(_mark(root / name) != mark for name, mark in files.items())


def _explain(repo_id: str, error: Exception) -> CurateError:
    if isinstance(error, GatedRepoError):
        return CurateError(f"{repo_id} is gated. Accept its terms on the Hub, then run `hf auth login`.")
    if isinstance(error, RepositoryNotFoundError):
        return CurateError(
            f"{repo_id} is neither a folder here nor a dataset that you can see on the Hub. Check the spelling; "
            "for a private dataset, run `hf auth login`."
        )
    cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return CurateError(
        f"{repo_id} is not a folder here, and fetching it from the Hub failed: {cause}. "
        "Check the spelling, the connection and the free disk space, then run the command again."
    )
