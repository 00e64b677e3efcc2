"""Every writing command, killed or out of room at each step: the dataset is the old one or the new, byte for byte."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import curate
from curate.dataset.transaction import JOURNAL, settle
from tests.hardening.support import EFFORT, VERSIONS, WRITES
from tests.hardening.victim import FINISHED, KILLED, REFUSED, UNTOUCHED
from tests.support import file_bytes, frames

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and mounts")

CASES = [(v, command) for v in VERSIONS for command in WRITES if (v, command) != ("v2.1", "weights")]
QUICK = [("v3.0", "append"), ("v2.1", "drop"), ("v3.0", "select --output")]
SAMPLED = [(VERSIONS[command in ("label --prompt", "drop")], command) for command in WRITES]
PAGE = 4096


@pytest.fixture(scope="module")
def run():
    command, env = [sys.executable, "-m", "tests.hardening.victim"], os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=env, **pipes) as victim:

        def ask(command, desk, fate=None, step=0):
            print(json.dumps([command, str(desk / "dataset"), fate, step]), file=victim.stdin, flush=True)
            return int(victim.stdout.readline())

        yield ask


def visible(desk):
    """All but what curate is still working on. The marks that `drop` saves count, whenever they were saved."""
    found = {}
    for name, data in file_bytes(desk).items():
        if name.startswith("dataset/.curate/marks-"):
            found["saved marks"] = data
        elif "/.curate/" not in name:
            found[name] = data
    return found


def litter(desk):
    return [name for name in file_bytes(desk) if "/.curate/" in name and "/marks-" not in name]


class Trial:
    """A command's dataset before and after, and fresh copies to try it on."""

    def __init__(self, run, source, command, folder):
        self.source, self.command, self.desk = source, command, folder / "desk"
        run(command, self.reset())
        self.old, self.new = visible(source), visible(self.desk)
        assert self.old != self.new
        before, after = (frames(desk / "dataset") for desk in (source, self.desk))
        recorded = [key for key in before.column_names if not key.startswith(("curate.", "task_index"))]
        assert after.select(recorded)[: len(before)].equals(before.select(recorded))
        assert all(self.new[name] == data for name, data in self.old.items() if name.endswith((".mp4", ".txt")))

    def reset(self):
        shutil.rmtree(self.desk, ignore_errors=True)
        return shutil.copytree(self.source, self.desk)

    def outcome(self):
        """Whether the write took place, once the next command has looked at the dataset, in another place."""
        found = visible(self.desk)
        for name in {*found, *self.old}:  # even before that, no file is absent or half-written
            assert found.get(name) in (self.old.get(name), self.new.get(name)), name
        committed = found != self.old or (self.desk / "dataset" / JOURNAL).exists()
        moved = self.desk.rename(self.desk.with_name("moved"))
        settle(moved / "dataset")
        assert visible(moved.rename(self.desk)) == (self.new if committed else self.old)
        return committed

    def repeat(self):
        WRITES[self.command](self.desk / "dataset")
        assert visible(self.desk).keys() == self.new.keys()
        assert not litter(self.desk)


def test_a_kill_at_any_step_leaves_the_old_or_the_new_dataset(run, desks, tmp_path):
    kills = {}
    for version, command in CASES if EFFORT > 1 else SAMPLED:
        trial, outcomes = Trial(run, desks[version], command, tmp_path), []
        for step in itertools.count(1):
            if (status := run(command, trial.reset(), "kill", step)) == UNTOUCHED:
                break
            assert status == KILLED, (version, command, step)
            outcomes.append(trial.outcome())
            if not outcomes[-1] and (EFFORT > 1 or step == 8):
                trial.repeat()
        # Not in order: threads race to make a folder, so a step's number varies from run to run.
        assert {*outcomes} == {False, True}, (version, command)
        kills[f"{version} {command}"] = len(outcomes)
    print(f"{sum(kills.values())} kills: {kills}")
    assert sum(kills.values()) >= 200


@pytest.mark.parametrize("version", VERSIONS)
def test_a_second_kill_while_the_write_is_being_finished(run, desks, tmp_path, version):
    trial = Trial(run, desks[version], "drop", tmp_path)
    for step in itertools.count(1):
        assert run("drop", trial.reset(), "kill", step) == KILLED
        if (trial.desk / "dataset" / JOURNAL).exists():
            break
    trial.source = shutil.copytree(trial.desk, tmp_path / "interrupted")
    for step in itertools.count(1):
        if (status := run("recover", trial.reset(), "kill", step)) == UNTOUCHED:
            break
        assert status == KILLED and trial.outcome()
    assert step > 10


@pytest.mark.parametrize(("version", "command"), CASES if EFFORT > 1 else QUICK)
def test_no_room_at_any_step_is_an_error_that_loses_nothing(run, desks, tmp_path, version, command):
    trial = Trial(run, desks[version], command, tmp_path)
    for step in itertools.count(1, 1 if EFFORT > 1 else 3):
        if (status := run(command, trial.reset(), "full", step)) == UNTOUCHED:
            break
        assert status in (REFUSED, FINISHED), step
        written = trial.outcome()
        assert written or status == REFUSED
        assert not litter(trial.desk), step  # which would keep the disk full
    print(f"No room at each of {step - 1} steps")
    assert step > 5


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize(("version", "command"), CASES if EFFORT > 1 else QUICK)
def test_a_disk_that_really_fills(run, desks, small_disk, version, command):
    trial, refusals = Trial(run, desks[version], command, small_disk), 0
    for pages in itertools.count(0, 1 if EFFORT > 1 else 7):
        (small_disk / "ballast").write_bytes(b"")
        trial.reset()
        (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free - pages * PAGE))
        with suppress(curate.CurateError):
            WRITES[command](trial.desk / "dataset")
            break
        assert visible(trial.desk) == trial.old and not litter(trial.desk)
        refusals += 1
    print(f"{refusals} full disks")
    assert refusals and visible(trial.desk).keys() == trial.new.keys()
