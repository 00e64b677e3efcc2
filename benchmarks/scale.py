"""The commands on a corpus, as whole processes. It needs 12 GB of disk.

uv run python -m benchmarks.scale [--folder DIR] [DATASET ...]
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.corpus import generate
from benchmarks.timing import compile_everything, run

CURATE = Path(sys.executable).with_name("curate")
DATASETS = {
    "1M": (2000, 500, "--tasks", 40),
    "10M": (20_000, 500, "--tasks", 400),
    "25M": (50_000, 500, "--tasks", 1000),
    "25M-v2.1": None,
    "images": (20, 500, "--image-kb", 100),
    "long": (1, 2_000_000),
}
JOBS = {
    "first `inspect`": "inspect",
    "`score`, writing": "score --attr speed,jerk,path_length",
    "`show`": "show --by jerk",
    "`inspect`": "inspect",
    "`select`": "select --by jerk --top 70%",
}


def source(folder, name):
    if DATASETS[name]:
        return generate(folder / name, *DATASETS[name])
    if not (folder / name).exists():
        run([CURATE, "select", source(folder, "25M"), "--format", "v2.1", "--output", folder / name])
    return folder / name


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(DATASETS))
    parser.add_argument("--folder", type=Path, help="keep the generated datasets there")
    given = parser.parse_args()
    compile_everything()
    print(f"| Dataset | {' | '.join(JOBS)} |\n" + "|---" * (1 + len(JOBS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CURATE_CACHE"] = f"{scratch}/cache"
        for name in given.datasets:
            original = source(given.folder or Path(scratch), name)
            copy = shutil.copytree(original, f"{scratch}/copy", copy_function=os.link)  # curate never writes through
            os.sync()
            cells = ["{:.1f} s, {:.0f} MB".format(*run([CURATE, *job.split(), copy])) for job in JOBS.values()]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            shutil.rmtree(copy)
