"""Every command and its Python function, beside the least that its job takes.

uv run python -m benchmarks.commands [DATASET ...] [--only COMMAND ...]
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.corpus import generate
from benchmarks.timing import compile_everything, run

CURATE = Path(sys.executable).with_name("curate")
SHARED = Path(__file__).parents[2] / "shared/data"
GENERATED = {"1M": (2000, 500, "--tasks", 4)}

# Whole processes. Their argument is the dataset.
TABLES = "import sys, glob, pyarrow.parquet as pq\nfor path in glob.glob(sys.argv[1] + '/data/*/*'):\n "
FLOORS = {
    "read": TABLES + "pq.ParquetFile(path).read()",
    "rewrite": TABLES + "file = pq.ParquetFile(path); rows = file.metadata.row_group(0).num_rows\n "
    "pq.write_table(file.read(), sys.argv[1] + '.parquet', rows, use_dictionary=False)",
    "torch": "import torch\n" + TABLES + "pq.ParquetFile(path).read()",
    "decode": "import sys, glob, av\nfor path in glob.glob(sys.argv[1] + '/videos/**/*.mp4', recursive=True):\n "
    "for frame in av.open(path).decode(video=0): pass",
}
# In the order in which they run: the command, the same as a call, and the floor.
JOBS = [
    ("inspect", "inspect()", "read"),
    ("score --attr jerk,speed", "score('jerk,speed')", "rewrite"),
    ("label --attr jerk --bins 3", "label('jerk', bins=3)", "rewrite"),
    ("mark --failed 3", "mark(failed='3')", "rewrite"),
    ("show", "show()", "read"),
    ("panel good --episodes 4-8", "panel('good', '4-8')", "read"),
    ("select --by jerk --top 70%", "select(by='jerk', top='70%')", "read"),
    ("select --by jerk --top 70% --output best", "select(by='jerk', top='70%', output='best')", "rewrite"),
    ("append --from more", "append('more')", "rewrite"),
    ("report --output page.html --episodes 0-4", "report(output='page.html', episodes='0-4')", "read"),
    ("score --attr video", "score('video')", "decode"),
    ("progress --within none --reference good", "score_progress('good', within='none')", "rewrite"),
    ("pairs", "pairs()", "read"),
    ("weights --repo-id me/set", "weights(repo_id='me/set')", "rewrite"),
    ("influence --anchor good --stride 10", "score_influence('good', stride=10)", "torch"),
    ("judge --dry-run", "judge(dry_run=True)", "read"),
    ("push --to me/set", "push(to='me/set')", "read"),
    ("drop --all", "drop(all=True)", "rewrite"),
    ("demo", "demo()", None),
]
NEED_VIDEO = ("score --attr video", "judge")
CALL = """
import sys, time, curate, pandas
function, started = curate.{0}, time.perf_counter()
function(sys.argv[1], {1}
open("seconds", "w").write(str(time.perf_counter() - started))
"""


def lay_out(source, desk):
    """The dataset without its last two episodes, which are left to append."""
    count = json.loads((source / "meta/info.json").read_text())["total_episodes"]
    desk.mkdir()
    for name, episodes in {"set": f"0-{count - 3}", "more": f"{count - 2}-{count - 1}"}.items():
        run([CURATE, "select", source, "--episodes", episodes, "--output", desk / name])
    return desk


def measure(name, source, scratch, only, hub):
    desks = [lay_out(source, scratch / "command"), scratch / "function"]
    shutil.copytree(*desks)
    floors = {}
    for kind, code in FLOORS.items():
        floors[kind] = min(run([sys.executable, "-c", code, desks[0] / "set"])[0] for _ in range(2))
    for command, call, floor in JOBS:
        lacks_video = command.startswith(NEED_VIDEO) and not (source / "videos").exists()
        if lacks_video or (only and command.split()[0] not in only):
            continue
        programs = [CURATE, *command.split()], [sys.executable, "-c", CALL.format(*call.split("(", 1))]
        times = []
        for desk, program in zip(desks, programs, strict=True):
            env = os.environ | {"CURATE_CACHE": str(desk / "cache"), "CURATE_HOME": str(desk / "home")}
            env |= hub.env if command.startswith("push") else {}
            hub.clear()
            os.sync()
            times.append(run([*program, "set" if floor else "demo"], cwd=desk, env=env)[0])
        beside = f"{floor} | {times[0] / floors[floor]:.1f}" if floor else " | "
        inside = float((desks[1] / "seconds").read_text())
        print(f"| {name} | `{command}` | {times[0]:.2f} | {inside:.2f} | {beside} |", flush=True)
    print(f"| {name} | floors: {', '.join(f'{kind} {own:.2f}' for kind, own in floors.items())} | | | | |")


if __name__ == "__main__":
    from tests.hub_stand_in import Hub

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["g1_v3", "1M"])
    parser.add_argument("--only", nargs="+")
    given = parser.parse_args()
    compile_everything()
    hub = Hub()
    print("| Dataset | Job | Command, s | Function, s | Floor | Times the floor |\n" + "|---" * 6 + "|")
    for name in given.datasets:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            source = generate(folder / name, *GENERATED[name]) if name in GENERATED else SHARED / name
            measure(name, source, folder, given.only, hub)
    hub.stop()
