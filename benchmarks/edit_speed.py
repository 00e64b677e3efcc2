"""`select --output` beside lerobot's delete_episodes, and writing a label beside its add_features.

uv run python -m benchmarks.edit_speed
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import compile_everything, run

# Name: episodes, and whether they have video. Each has 500 frames.
DATASETS = {"100k frames": (200, False), "1M frames": (2000, False), "50k frames with video": (100, True)}
HEIGHT, WIDTH = 240, 320

# Each script imports first, and writes how long the rest took.
SCRIPT = """
import sys, time
{imports}
source, output, clock = sys.argv[1:]
kept = [number for number in range({count}) if number % 10 < 7]
started = time.perf_counter()
{work}
open(clock, "w").write(str(time.perf_counter() - started))
"""
LEROBOT = "import numpy\nfrom lerobot.datasets import LeRobotDataset, dataset_tools"
LOAD = "dataset = LeRobotDataset('local/set', root=source)\n"
CURATE = "import curate, pandas, av\ncurate.select, curate.score"
JOBS = {
    "keep 70%": (
        LOAD + "dataset_tools.delete_episodes(dataset, sorted(set(range(dataset.num_episodes)) - set(kept)), output)",
        "curate.select(source, episodes=kept, output=output)",
    ),
    "write a label": (
        LOAD + "column = numpy.zeros(len(dataset), 'f4'), {'dtype': 'float32', 'shape': (1,), 'names': None}\n"
        "dataset_tools.add_features(dataset, {'label': column}, output)",
        "curate.score(source, 'speed', output=output)",
    ),
}


def generate(root, count, video):
    import numpy as np

    from benchmarks.corpus import episodes
    from curate.dataset.create import create_dataset
    from curate.simulation.episodes import FPS, NAMES, TASK

    texture = (
        np.random.default_rng(0).integers(255, size=(HEIGHT // 4, WIDTH, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    )
    film = (
        {"observation.images.front": np.array([texture[:, step : step + WIDTH] for step in range(500)])}
        if video
        else {}
    )
    create_dataset(
        root, (each | film for each in episodes(count, 500)), names=NAMES, task=TASK, fps=FPS, robot_type="so101"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    repeats = parser.parse_args().repeats
    compile_everything()
    curate = Path(sys.executable).with_name("curate")
    print("| Dataset | Job | lerobot | curate | Ratio | lerobot, imported | curate, imported | Ratio |")
    print("|---" * 8 + "|")
    for name, (count, video) in DATASETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, output, clock = (Path(scratch, part) for part in ("source", "output", "clock"))
            os.environ.update(HF_HOME=f"{scratch}/cache", HF_HUB_OFFLINE="1")
            generate(source, count, video)
            kept = ",".join(f"{first}-{first + 6}" for first in range(0, count, 10))
            commands = {
                "keep 70%": ["select", source, "--episodes", kept],
                "write a label": ["score", source, "--attr", "speed"],
            }
            for job, works in JOBS.items():
                scripts = [
                    SCRIPT.format(imports=i, work=w, count=count) for i, w in zip((LEROBOT, CURATE), works, strict=True)
                ]
                programs = [[sys.executable, "-c", script, source, output, clock] for script in scripts]
                samples = []
                for _ in range(repeats):
                    times = []
                    for program in [*programs, [curate, *commands[job], "--output", output]]:
                        for folder in (output, f"{scratch}/cache"):
                            shutil.rmtree(folder, ignore_errors=True)
                        os.sync()
                        times += [run(program)[0], float(clock.read_text())]
                    samples.append(times)
                theirs, their_work, _, our_work, ours, _ = map(statistics.median, zip(*samples, strict=True))
                pairs = [f"{a:.2f} | {b:.2f} | {a / b:.1f}" for a, b in ((theirs, ours), (their_work, our_work))]
                print(f"| {name} | {job} | {' | '.join(pairs)} |", flush=True)


if __name__ == "__main__":
    main()
