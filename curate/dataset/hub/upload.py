"""Carrying out a plan. Each step can be repeated, so that an interrupted push is finished by the next."""

from collections.abc import Callable

from huggingface_hub import CommitOperationAdd, CommitOperationDelete

from curate.dataset.hub.plan import Plan
from curate.dataset.hub.record import MAIN
from curate.dataset.hub.remote import Remote, Tree
from curate.errors import CurateError
from curate.feedback import note

MOST_FILES = 20_000  # the Hub takes 25,000 large files in a commit


def upload(
    plan: Plan, remote: Remote, branch: str, pr: bool, message: str, record: Callable[[str, Tree, dict], None]
) -> tuple[str | None, str | None]:
    """Returns the commit and the address of the pull request. `record` is called after each commit."""
    api, commit, pr_url = remote.api, plan.parent, None
    if branch != MAIN and branch not in remote.branches:
        api.create_branch(remote.id, branch=branch, revision=commit, repo_type="dataset")
    names = sorted(plan.upload, key=lambda name: (name.startswith("meta/"), name))  # metadata after what it lists
    additions = [CommitOperationAdd(name, plan.upload[name]) for name in names]
    # Left to the repository's own .gitignore, the client would drop the files that it matches without a word.
    api.preupload_lfs_files(
        remote.id, additions, repo_type="dataset", revision=branch, create_pr=pr, gitignore_content="\n"
    )
    plan.require_unchanged()
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *map(CommitOperationDelete, plan.delete),
        *additions,
    ]
    for start in range(0, len(operations) or 1, MOST_FILES):
        if batch := operations[start : start + MOST_FILES]:
            made = api.create_commit(
                remote.id,
                batch,
                commit_message=message,
                repo_type="dataset",
                revision=branch,
                create_pr=pr and not pr_url,
                parent_commit=commit,
            )
            commit, pr_url, branch = made.oid, pr_url or made.pr_url, made.pr_revision or branch
        tree = remote.tree(commit)
        added = [each for each in batch if isinstance(each, CommitOperationAdd)]
        for name, size in ((each.path_in_repo, each.upload_info.size) for each in added):
            if name not in tree or tree[name].size != size:
                raise CurateError(
                    f"{remote.id} took the commit, but not {name}, so the version tag was left where it is. "
                    "Remove any .gitignore from the repository, then run the command again."
                )
        if commit:
            record(commit, tree, plan.marks([each.path_in_repo for each in operations[start + MOST_FILES :]]))
    return commit, pr_url


def move_tag(remote: Remote, tag: str, commit: str) -> None:
    """The Hub cannot move a tag, so it is deleted and made again."""
    before = remote.tags.get(tag)
    remote.refresh()
    if remote.tags.get(tag) == commit:
        return
    if remote.tags.get(tag) not in (before, None) and remote.branches.get(MAIN) != commit:
        raise CurateError(f"Commit {commit[:8]} was pushed, but a later push has taken the tag {tag}. Check the Hub.")
    if tag in remote.tags:
        remote.api.delete_tag(remote.id, tag=tag, repo_type="dataset")
    try:
        remote.api.create_tag(remote.id, tag=tag, revision=commit, repo_type="dataset")
    except BaseException:
        note(f"The files are pushed, but {remote.id} has no {tag} tag, which lerobot needs. Push again to set it.")
        raise
