"""Interrupted commits, other writers and outside edits. tests/hardening kills each command at every step."""

import itertools
import json
import os
import resource
import subprocess
import sys
import time

import pytest

import curate
from curate.dataset import rewrite
from tests.support import content, data_files, edit_parquet, file_bytes, frames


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
        time.sleep(0.02)  # for the file system's clock to tick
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
