"""`curate score` beside robot-report-card, as whole processes on the same generated datasets.

uv run --isolated --no-dev --with robot-report-card python -m benchmarks.score_speed
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.corpus import generate
from benchmarks.timing import compile_everything, run

ATTRIBUTES = "speed,jerk,path_length"
# Name: episodes, frames in each, megabytes in a file.
DATASETS = {
    "1M frames, 1 file": (2000, 500, 100),
    "1M frames, 20 files": (2000, 500, 4),
    "25k frames": (50, 500, 100),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    compile_everything()
    curate, peer = (Path(sys.executable).with_name(name) for name in ("curate", "rrc"))
    print(f"curate --help: {statistics.median(run([curate, '--help'])[0] for _ in range(arguments.repeats)):.2f} s\n")
    print("| Dataset | Job | Seconds | Peak MB | Times faster than the peer |\n|---|---|---|---|---|")
    for name, (episodes, frames, megabytes) in DATASETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, copy = Path(scratch, "source"), Path(scratch, "copy")
            generate(source, episodes, frames, "--file-mb", megabytes)
            call = f"import curate; curate.score({str(copy)!r}, {ATTRIBUTES!r}, dry_run=True)"
            jobs = {
                "robot-report-card": [peer, "score", copy, "--json-out", Path(scratch, "peer.json"), "--overwrite"],
                "`score --dry-run`": [curate, "score", copy, "--attr", ATTRIBUTES, "--dry-run"],
                "`curate.score(dry_run=True)`": [sys.executable, "-c", call],
                "`score`, writing": [curate, "score", copy, "--attr", ATTRIBUTES],
            }
            runs = {job: [] for job in jobs}
            for _ in range(arguments.repeats):
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(source, copy)
                os.sync()
                for job, command in jobs.items():
                    runs[job].append(run(command))
            seconds = {job: statistics.median(wall for wall, _ in each) for job, each in runs.items()}
            for job, each in runs.items():
                ratio = f"{seconds['robot-report-card'] / seconds[job]:.1f}" if "score" in job else ""
                print(
                    f"| {name} | {job} | {seconds[job]:.2f} | {max(peak for _, peak in each):.0f} | {ratio} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
