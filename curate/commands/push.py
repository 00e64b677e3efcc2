import os
import re
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from huggingface_hub import get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from curate.commands.card import label_section
from curate.commands.pair_tables import stale_pairs
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.hub.contents import publishable
from curate.dataset.hub.plan import Plan
from curate.dataset.hub.pull import complete, unfetched
from curate.dataset.hub.record import MAIN, copies_folder, partial_source, record_push
from curate.dataset.hub.remote import Remote, Tree, pushing
from curate.dataset.hub.upload import move_tag, upload
from curate.dataset.layout import read_info
from curate.dataset.locate import Source, locate, require_editable
from curate.dataset.transaction import locked, writing
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import counted, note


def push(
    dataset: Source = ".",
    to: str | None = None,
    *,
    public: bool = False,
    branch: str | None = None,
    pr: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Upload the dataset to the Hub repository `to`, which is created private unless `public`.

    Only `force` overwrites episodes, labels or commits that this copy does not have. Returns the files that were
    uploaded, deleted and left out, with the commit and the tag.
    """
    remote, branch = Remote(_repo_id(to)), branch or MAIN
    if not dry_run and not get_token():
        raise CurateError("You are not logged in to the Hub. Run `hf auth login` with a write token, or set HF_TOKEN.")
    root = locate(dataset)
    read_info(root)
    remember = not dry_run and _is_writable(root)
    with locked(root) if remember else nullcontext(), _scratch() as scratch:
        publishable(root)  # refuses links before anything is read through them
        with open_workspace(root) as space:
            space.read()
        _require_sound(space)
        section, version = label_section(space, remote.id), space.dataset.version

        def record(commit: str, tree: Tree, ours: dict) -> None:
            if remember:
                record_push(root, remote.id, None if pr else branch, commit, tree, ours)

        with pushing(remote.id):
            remote.refresh()
            _require_target(remote, branch, pr)
            plan = _plan(space, remote, branch, section, Path(scratch), dry_run)
            if (conflicts := plan.conflicts()) and not force:
                raise CurateError(
                    f"{remote.id} has {'; and '.join(conflicts)}. Nothing was pushed. Push to a new repository, or "
                    f"work on what is there (`curate show {remote.id}`). --force overwrites it; with --dry-run, "
                    "that lists what would go."
                )
            tag = _tag(remote, branch, pr, version)
            result = _summary(plan, remote, public) | {"branch": branch, "tag": tag, "overwritten": conflicts}
            if dry_run:
                return result | {"dry_run": True}
            if not remote.exists:
                remote.api.create_repo(remote.id, repo_type="dataset", private=not public)
                remote.refresh()
                plan.parent = remote.branches.get(MAIN)
            labels = f", labelled with {', '.join(space.labels)}" if space.labels else ""
            message = f"Upload {counted(len(space.episodes), 'episode')}{labels}"[:200]
            commit, pr_url = upload(plan, remote, branch, pr, message, record)
            if tag and commit:
                move_tag(remote, tag, commit)
    return result | {"commit": commit, "pr": pr_url}


def _repo_id(to: str | None) -> str:
    repo_id = re.sub(r"^(hf://|https://huggingface\.co/)datasets/", "", str(to)).rstrip("/")
    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        repo_id = ""
    if "/" not in repo_id:
        raise CurateError(f"--to takes a Hub id, such as user/name; got {to!r}.")
    return repo_id


def _is_writable(root: Path) -> bool:
    try:
        require_editable(root)
    except CurateError:
        return False
    return os.access(root, os.W_OK)


def _scratch() -> AbstractContextManager[str]:
    """Not in /tmp, which is often in memory: it takes the tables that are downloaded for comparison."""
    with writing(copies_folder()):
        copies_folder().mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".push-", dir=copies_folder())


def _require_sound(space: Workspace) -> None:
    if absent := space.dataset.listed_episodes.keys() - set(space.episodes):
        raise CurateError(
            f"The metadata lists episodes {format_episodes(absent, 12)}, but data/ has no frames of them, so the "
            "published dataset would not load. Restore their files, or remove them from the metadata."
        )
    space.screen()
    if stale := [name for name, label in space.labels.items() if not space.is_current(label)]:
        raise CurateError(
            f"The episodes changed after these labels were set. First run `curate label --attr {','.join(stale)}`."
        )
    if stale := stale_pairs(space):
        raise CurateError(
            f"The {' and '.join(stale)} pairs are stale: episodes have changed, or a reference failed. "
            "Make them again, or remove them with `curate drop --attr pairs`."
        )


def _require_target(remote: Remote, branch: str, pr: bool) -> None:
    if branch in remote.branches:
        return
    if pr:
        absent = f"no branch {branch}" if remote.exists else "no repository that you can see"
        raise CurateError(f"There is {absent} at {remote.id} to open a pull request on. Check it, or leave out --pr.")
    if branch in remote.tags or re.fullmatch(r"v?[0-9]+(\.[0-9]+)*", branch):
        raise CurateError(f"A branch named {branch} would be taken for a version or a tag. Choose another name.")
    if not re.fullmatch(r"(?!refs/)\w[\w.-]*(/\w[\w.-]*)*", branch) or ".." in branch:
        raise CurateError(f"{branch!r} cannot name a branch. Use letters, digits, and . _ - or / between them.")


def _plan(space: Workspace, remote: Remote, branch: str, section: str, scratch: Path, dry_run: bool) -> Plan:
    """A working copy's videos and card are fetched only if the repository does not have them already."""
    root, source = space.dataset.root, partial_source(space.dataset.root)

    def draw_up(pending: Tree) -> Plan:
        return Plan(space.dataset, space.rows, remote, branch, section, Path(tempfile.mkdtemp(dir=scratch)), pending)

    plan = draw_up({}) if not source or source["repo_id"] == remote.id else None
    if plan is None or (source and plan.missing_videos):
        if dry_run:
            plan = draw_up(unfetched(root))
        else:
            complete(root)
            plan = draw_up({})
    if plan.missing_videos:
        raise CurateError(
            f"There is no video for {plan.missing_videos}, here or for the same episodes in {remote.id}, so the "
            f"published dataset would not load. Put the files in {root / 'videos'}, then push again."
        )
    return plan


def _tag(remote: Remote, branch: str, pr: bool, version: str) -> str | None:
    if pr or branch != MAIN:
        return None
    if version in remote.branches:
        note(f"In {remote.id}, {version} is a branch, and lerobot loads that. To update it, add --branch {version}.")
        return None
    return version


def _summary(plan: Plan, remote: Remote, public: bool) -> dict[str, Any]:
    if public and remote.exists and remote.private:
        note(f"{remote.id} stays private: --public is for new repositories. Change that in its settings on the Hub.")
    sizes = {name: path.stat().st_size for name, path in plan.upload.items()} | plan.to_fetch
    return {
        "repo_id": remote.id,
        "url": f"{remote.api.endpoint}/datasets/{remote.id}",
        "created": not remote.exists,
        "private": remote.private if remote.exists else not public,
        "uploaded": sorted(sizes),
        "bytes": sum(sizes.values()),
        "deleted": sorted(plan.delete),
        "left_out": plan.left_out,
        "commit": None,
        "pr": None,
        "dry_run": False,
    }
