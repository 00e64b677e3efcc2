"""`curate score` beside robot-report-card, as whole processes on the same generated datasets.

uv run --isolated --no-dev --with robot-report-card python benchmarks/score_speed.py
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import compile_everything, run

ATTRIBUTES = "speed,jerk,path_length"
# Name: episodes, frames in each, megabytes in a file.
DATASETS = {
    "1M frames, 1 file": (2000, 500, 100),
    "1M frames, 20 files": (2000, 500, 4),
    "25k frames": (50, 500, 100),
}


def episodes(count, frames):
    import numpy as np

    from curate.simulation.episodes import simulate

    random = np.random.default_rng(0)

    def episode():
        take = simulate(0, random)
        at = np.linspace(0, len(take.state) - 1, frames)
        arrays = {"action": take.command, "observation.state": take.state}
        stretched = {
            key: np.array([np.interp(at, range(len(v)), joint) for joint in v.T]).T for key, v in arrays.items()
        }
        # Full-precision noise: values that do not compress are the slow case for reading and writing.
        return {key: values + random.normal(0, 0.02, values.shape) for key, values in stretched.items()}

    return (episode() for _ in range(count))


def generate(root, count, frames, file_mb):
    from curate.dataset.create import create_dataset
    from curate.simulation.episodes import FPS, NAMES, TASK

    takes = episodes(count, frames)
    create_dataset(root, takes, names=NAMES, task=TASK, fps=FPS, robot_type="so101_follower", data_file_mb=file_mb)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--generate", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.generate:
        return generate(Path(arguments.generate[0]), *map(int, arguments.generate[1:]))
    compile_everything()
    curate, peer = (Path(sys.executable).with_name(name) for name in ("curate", "rrc"))
    print(f"curate --help: {statistics.median(run([curate, '--help'])[0] for _ in range(arguments.repeats)):.2f} s\n")
    print("| Dataset | Job | Seconds | Peak MB | Times faster than the peer |\n|---|---|---|---|---|")
    for name, size in DATASETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, copy = Path(scratch, "source"), Path(scratch, "copy")
            # In another process: a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, "--generate", source, *map(str, size)], check=True)
            call = f"import curate; curate.score({str(copy)!r}, {ATTRIBUTES!r}, dry_run=True)"
            jobs = {
                "robot-report-card": [peer, "score", copy, "--json-out", Path(scratch, "peer.json"), "--overwrite"],
                "`score --dry-run`": [curate, "score", copy, "--attr", ATTRIBUTES, "--dry-run"],
                "`curate.score(dry_run=True)`": [sys.executable, "-c", call],
                "`score`, writing": [curate, "score", copy, "--attr", ATTRIBUTES],
                "`show`": [curate, "show", copy],
                "`mark`": [curate, "mark", copy, "--failed", "3,7"],
                "`inspect`": [curate, "inspect", copy],
                "`drop --all`": [curate, "drop", copy, "--all"],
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
