"""Runs each command that it is sent in a fork of itself, which meets its fate just before the nth change to the disk.

A process of its own, since pytest's has threads. It has imported everything, so a fork costs milliseconds.
"""

import errno
import itertools
import json
import logging
import os
import signal
import sys
import traceback
from pathlib import Path

import pyarrow.parquet as pq

import curate
from curate.dataset.transaction import settle
from tests.hardening.support import WRITES

FINISHED, REFUSED, CRASHED, UNTOUCHED, KILLED = 0, 2, 1, 3, -signal.SIGKILL
COMMANDS = WRITES | {"recover": settle}


def watch(fate, last):
    """Returns a list that is filled once the fate has struck. A full disk stays full, but files can be removed."""
    steps, struck = itertools.count(1), []

    def step(needs_room=True):
        if (needs_room or fate == "kill") and next(steps) >= last:
            struck.append(True)
            if fate == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def audit(event, arguments):
        new_file = event == "open" and arguments[2] & os.O_CREAT
        new_folder = event == "os.mkdir" and not os.path.exists(arguments[0])
        if event in ("os.remove", "os.rmdir", "os.chmod"):
            step(needs_room=False)
        elif new_file or new_folder or event in ("os.rename", "os.link"):
            step()

    def watched(function):
        return lambda *arguments, **options: step() or function(*arguments, **options)

    sys.addaudithook(audit)
    pq.ParquetWriter.write_table = watched(pq.ParquetWriter.write_table)  # Arrow raises no audit events
    if fate == "full":
        os.fsync = watched(os.fsync)  # where a file system that allocates late reports it
    return struck


def suffer(command, root, fate, step):
    struck = watch(fate, step)
    try:
        COMMANDS[command](Path(root))
    except curate.CurateError as error:
        if struck and "No space left" in str(error):
            return REFUSED
        traceback.print_exc()
    except BaseException:
        traceback.print_exc()
    else:
        return FINISHED if struck else UNTOUCHED
    return CRASHED


def serve():
    logging.getLogger("curate").setLevel(logging.ERROR)
    for command, root, fate, step in map(json.loads, sys.stdin):
        if not fate:
            COMMANDS[command](Path(root))
            print(FINISHED, flush=True)
        elif child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            os._exit(suffer(command, root, fate, step))


if __name__ == "__main__":
    serve()
