"""Pushes that fail part-way, or meet another writer."""

import os

import pytest

import curate
from curate import CurateError
from tests.push.support import NEW, REPO, dataset_files, labels, publish
from tests.support import file_bytes


def test_a_commit_during_the_push_is_kept(hub, user, scored):
    hub.before["commit"] = lambda: hub.commit(REPO, hub.files(REPO) | {"meta/theirs.json": b"{}"}) and None
    with pytest.raises(CurateError, match="same time"):
        user.push(scored, REPO, force=True)
    assert not labels(hub.files(REPO)) and hub.repos[REPO].tags["v3.0"] == hub.first


def test_an_edit_during_the_upload_is_not_committed(hub, user, scored):
    hub.before["batch"] = lambda: os.utime(next(scored.rglob("*.mp4")), (1, 1))
    with pytest.raises(CurateError, match="changed during the push"):
        user.push(scored, REPO)
    assert hub.repos[REPO].branches["main"] == hub.first


@pytest.mark.parametrize("step", ["store", "commit", "commit_reply", "delete_tag", "tag"])
def test_an_interrupted_push_is_finished_by_the_next(hub, user, scored, step):
    hub.before[step] = lambda: 418  # a status that the client does not retry
    with pytest.raises(CurateError, match="run the command again"):
        user.push(scored, REPO)
    user.push(scored, REPO)
    assert dataset_files(hub.files(REPO, "v3.0")) == dataset_files(file_bytes(scored))
    assert len(hub.commits) == 2 and len(hub.uploads) == len(set(hub.uploads))


def push_in_parts(*arguments, **options):
    from curate.dataset.hub import upload

    most, upload.MOST_FILES = upload.MOST_FILES, 4
    try:
        return curate.push(*arguments, **options)
    finally:
        upload.MOST_FILES = most


def test_a_push_too_large_for_one_commit_resumes(hub, user, scored):
    for repo in (NEW, REPO):
        hub.before["commit_reply"] = lambda: hub.before.update(commit=lambda: 418)
        with pytest.raises(CurateError):
            user.run(push_in_parts, scored, repo)
        assert hub.repos[repo].tags.get("v3.0") in (None, hub.first)
        user.run(push_in_parts, scored, repo)
        assert dataset_files(hub.files(repo, "v3.0")) == dataset_files(file_bytes(scored))
    curate.score(scored, "speed")
    user.run(push_in_parts, scored, REPO, pr=True)
    assert list(hub.repos[REPO].pulls) == ["refs/pr/1"] and "curate.speed" in labels(hub.files(REPO, "refs/pr/1"))


def test_a_working_copy_that_is_pushed_in_part_does_not_follow_the_hub(hub, user, root):
    publish(hub, root)
    user.score(REPO, "jerk")
    hub.before["commit_reply"] = lambda: hub.before.update(commit=lambda: 418)
    with pytest.raises(CurateError):
        user.run(push_in_parts, REPO, REPO)
    hub.commit(REPO, hub.files(REPO) | {"README.md": b"later"})
    assert "jerk" in user.show(REPO) and "not pushed" in user.notes
