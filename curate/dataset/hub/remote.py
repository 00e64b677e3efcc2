"""One dataset repository, through the Hub's client, with its failures put in words."""

import hashlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.hf_api import RepoFile

from curate.dataset.files import reading
from curate.errors import CurateError

Tree = dict[str, RepoFile]


class Remote:
    def __init__(self, repo_id: str) -> None:
        self.id, self.api = repo_id, HfApi()
        self.exists, self.private = False, True
        self.branches: dict[str, str] = {}
        self.tags: dict[str, str] = {}

    def refresh(self) -> None:
        try:
            info = self.api.dataset_info(self.id, timeout=30)
        except RepositoryNotFoundError as error:
            if isinstance(error, GatedRepoError):
                raise
            return
        refs = self.api.list_repo_refs(self.id, repo_type="dataset")
        self.exists, self.private = True, bool(info.private)
        self.branches = {ref.name: ref.target_commit for ref in refs.branches}
        self.tags = {ref.name: ref.target_commit for ref in refs.tags}

    def tree(self, commit: str | None) -> Tree:
        if commit is None:
            return {}
        listing = self.api.list_repo_tree(self.id, recursive=True, revision=commit, repo_type="dataset")
        return {entry.path: entry for entry in listing if isinstance(entry, RepoFile)}

    def former_tree(self, commit: str) -> Tree | None:
        """None if the commit is gone, as after its history was squashed."""
        try:
            return self.tree(commit)
        except RevisionNotFoundError:
            return None

    def download(self, commit: str | None, names: Collection[str], folder: Path) -> None:
        def get(name: str) -> None:
            self.api.hf_hub_download(self.id, name, repo_type="dataset", revision=commit, local_dir=folder)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(get, names))


def same_bytes(path: Path, remote: RepoFile) -> bool:
    """A listing gives the SHA-256 of an LFS file, the Xet hash of one that only Xet holds, or else git's own id."""
    with reading(path), path.open("rb") as file:
        if path.stat().st_size != remote.size:
            return False
        if remote.lfs:
            return hashlib.file_digest(file, "sha256").hexdigest() == remote.lfs.sha256
        if xet_hash := getattr(remote, "xet_hash", None):
            try:
                from hf_xet import hash_files  # type: ignore[attr-defined]
            except ImportError:
                return False
            return hash_files([str(path)])[0].hash == xet_hash
        digest = hashlib.new("sha1" if len(remote.blob_id) == 40 else "sha256", b"blob %d\0" % remote.size)
        return hashlib.file_digest(file, lambda: digest).hexdigest() == remote.blob_id


def cause(error: BaseException) -> str:
    text = getattr(error, "server_message", None) or str(error).strip() or type(error).__name__
    return " ".join(text.split("\n\n")[0].split()).rstrip(".")


@contextmanager
def pushing(repo_id: str) -> Iterator[None]:
    try:
        yield
    except CurateError:
        raise
    except Exception as error:  # the client raises those of whichever HTTP library it is built on, and of Xet
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403):
            step = (
                "Run `hf auth login` with a token that may write there. "
                "To propose a change to someone else's dataset, add --pr."
            )
        elif status == 412:
            step = "Someone else pushed at the same time, and their commit is kept. Run the command again."
        elif status == 400 or (status is None and isinstance(error, ValueError)):
            step = "Correct that, then run the command again."
        else:
            step = "Check the connection, then run the command again; what has been uploaded is not sent twice."
        raise CurateError(f"The push to {repo_id} did not finish: {cause(error)}. {step}") from error
