"""Kills, full disks, other writers and outside edits."""

import itertools
import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

import curate
from curate.dataset import rewrite
from tests.builders import build, so101_episodes
from tests.support import content, data_files, edit_parquet, file_bytes, frames

# Dies as a kill would, with no clean-up, just before the given change to the file system.
DYING = """
import itertools, os, sys
import curate
steps, last = itertools.count(1), int(sys.argv[1])
def watch(event, arguments):
    changes = event in ("os.rename", "os.remove", "os.rmdir", "os.chmod")
    changes |= event == "open" and "w" in (arguments[1] or "")
    if changes and next(steps) == last:
        os._exit(9)
command = eval("lambda root: " + sys.argv[2])
sys.addaudithook(watch)
command(sys.argv[3])
"""


def killed_at(step, call, root):
    done = subprocess.run([sys.executable, "-B", "-c", DYING, str(step), call, root], capture_output=True, text=True)
    assert done.returncode in (0, 9), done.stderr
    return done.returncode == 9


@pytest.mark.parametrize(
    ("version", "call"), [("v2.1", "curate.score.results(root, 'jerk')"), ("v3.0", "curate.drop(root, all=True)")]
)
def test_a_kill_at_any_step_leaves_the_old_or_the_new_dataset(tmp_path, version, call):
    source = build(tmp_path / "source", so101_episodes(3), version=version, per_file=2)
    curate.mark(source, failed=[1])
    recorded = frames(source).drop_columns(["curate.success", "curate.success_level"])
    killed_at(0, call, shutil.copytree(source, tmp_path / "done"))
    states, seen = [content(source), content(tmp_path / "done")], set()
    for step in itertools.count(1):
        root = shutil.copytree(source, tmp_path / f"killed-{step}")
        if not killed_at(step, call, root):
            break
        moved = shutil.copytree(root, tmp_path / f"moved-{step}")
        curate.inspect(moved)
        seen.add(states.index(content(moved)))
        assert frames(moved).select(recorded.column_names).equals(recorded)
        assert "curate.success" in frames(moved).column_names or list(moved.glob(".curate/marks-*.json"))
        curate.score(moved, "speed")
        assert not (moved / ".curate/staging").exists()
    assert seen == {0, 1}
    assert step > 15


@pytest.fixture
def half_written(v3, monkeypatch):
    """Interrupt a commit after so many of its files."""

    def interrupt(files):
        replace, calls = os.replace, itertools.count()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

            def dying(source, target):
                if next(calls) > files:
                    raise KeyboardInterrupt
                replace(source, target)

            patch.setattr(os, "replace", dying)
            curate.score(v3, "jerk")
        return v3

    return interrupt


def test_an_edit_after_a_kill_undoes_a_write_that_had_not_begun(half_written):
    root = half_written(0)
    edit_parquet(data_files(root)[2], lambda table: table.slice(0, len(table) - 5))
    edited = content(root)
    curate.inspect(root)
    assert content(root) == edited


def test_an_edit_after_a_kill_is_never_overwritten(half_written):
    root = half_written(1)
    edit_parquet(data_files(root)[2], lambda table: table.slice(0, len(table) - 5))
    edited = data_files(root)[2].read_bytes()
    with pytest.raises(curate.CurateError, match=r"file-002\.parquet has been edited"):
        curate.inspect(root)
    assert data_files(root)[2].read_bytes() == edited
    curate.score(root, "jerk")
    assert frames(root)["curate.jerk"].null_count == 0


def test_a_kill_during_append_adds_all_or_nothing(tmp_path):
    source = build(tmp_path / "source", so101_episodes(2))
    curate.score(source, "speed")
    call = f"curate.append.results(root, {str(build(tmp_path / 'more', so101_episodes(2, seed=1)))!r})"
    killed_at(0, call, shutil.copytree(source, tmp_path / "done"))
    states, seen = [content(source), content(tmp_path / "done")], set()
    for step in itertools.count(1, 4):
        root = shutil.copytree(source, tmp_path / f"killed-{step}")
        if not killed_at(step, call, root):
            break
        curate.inspect(root)
        seen.add(states.index(content(root)))
    assert seen == {0, 1}


def test_a_journal_cannot_lead_outside(v3, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    (v3 / ".curate").mkdir()
    (v3 / ".curate/journal.json").write_text(json.dumps({"replace": {}, "delete": {"../mine.txt": None}}))
    with pytest.raises(curate.CurateError, match="leads outside"):
        curate.inspect(v3)
    assert (tmp_path / "mine.txt").exists()


@pytest.mark.parametrize("limit", [0, 2_000, 12_000])
@pytest.mark.parametrize("output", [[], ["--output", "copy"]])
def test_running_out_of_room_loses_nothing(v3, tmp_path, limit, output):
    before = file_bytes(tmp_path)
    done = subprocess.run(
        [sys.executable, "-B", "-m", "curate", "score", v3, "--attr", "jerk", *output],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, "Cannot write" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert file_bytes(tmp_path) == before


def test_writers_take_turns(small):
    attrs = ["jerk", "speed", "tilt", "pauses"]
    commands = [[sys.executable, "-m", "curate", "score", small, "--attr", attr, "--json"] for attr in attrs]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    printed = [json.loads(writer.communicate()[0]) for writer in writers]
    stored = curate.show(small)
    for attr, records in zip(attrs, printed, strict=True):
        assert list(stored[attr]) == [record[attr] for record in records]


@pytest.mark.parametrize("moment", ["reading", "staging"])
def test_a_file_that_changed_since_it_was_read_stops_the_write(v3, monkeypatch, moment):
    def record_more():
        path = v3 / "meta/info.json"
        status = path.stat()
        path.write_text(path.read_text().replace('"fps": 30', '"fps": 31'))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return 1

    attr = "jerk"
    if moment == "reading":
        attr = curate.scorer(unit="", prefer="lower")(lambda episode: record_more())
    else:
        monkeypatch.setattr(rewrite, "_verify", lambda *arguments: record_more())
    before = frames(v3)
    with pytest.raises(curate.CurateError, match=r"info\.json changed while curate was working"):
        curate.score(v3, attr, name="mine")
    assert frames(v3).equals(before)


def test_a_rewrite_that_loses_rows_is_not_committed(v3, monkeypatch):
    read = rewrite.row_groups
    monkeypatch.setattr(rewrite, "row_groups", lambda *a: ((t.slice(1), [sum(sizes) - 1]) for t, sizes in read(*a)))
    before = file_bytes(v3)
    with pytest.raises(curate.CurateError, match="did not read back"):
        curate.score(v3, "jerk")
    assert file_bytes(v3) == before
