"""Timing whole processes."""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path


def compile_everything():
    for folder in (sys.prefix, Path(__file__).parents[1] / "curate"):
        compileall.compile_dir(folder, quiet=2)


def run(command, **options):
    """Wall seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
