"""Generated datasets of any size.

python -m benchmarks.corpus FOLDER EPISODES FRAMES [--tasks N] [--image-kb KB] [--file-mb MB]
"""

import argparse
import subprocess
import sys
from pathlib import Path

TEMPLATES = 200  # simulated takes, which the episodes vary


def episodes(count, frames, tasks=1):
    import numpy as np

    from curate.simulation.episodes import TASK, simulate

    random = np.random.default_rng(0)

    def template():
        take = simulate(0, random)
        at = np.linspace(0, len(take.state) - 1, frames)
        arrays = {"action": take.command, "observation.state": take.state}
        return {key: np.array([np.interp(at, range(len(v)), joint) for joint in v.T]).T for key, v in arrays.items()}

    templates = [template() for _ in range(min(count, TEMPLATES))]
    for number in range(count):
        size, shift, own = random.uniform(0.9, 1), random.normal(0, 1, 6), templates[number % len(templates)]
        # Full-precision noise: values that do not compress are the slow case for reading and writing.
        varied = {key: size * values + shift + random.normal(0, 0.02, values.shape) for key, values in own.items()}
        yield varied | {"task": f"{TASK} Scene {number * tasks // count}." if tasks > 1 else TASK}


def add_images(root, kilobytes):
    """Noise as PNG, with each file as a single row group: the worst case for memory."""
    import io

    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    from curate.dataset.files import read_json, write_json

    side, random = round((kilobytes * 1000 / 3) ** 0.5), np.random.default_rng(0)

    def image():
        Image.fromarray(random.integers(256, size=(side, side, 3), dtype=np.uint8)).save(
            file := io.BytesIO(), "PNG", compress_level=0
        )
        return {"bytes": file.getvalue(), "path": ""}

    for path in root.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        images = pa.chunked_array(pa.array([image() for _ in range(len(part))]) for part in table.to_batches(100))
        pq.write_table(table.append_column("observation.image", images), path, write_batch_size=100)
    info = read_json(root / "meta/info.json")
    info["features"]["observation.image"] = {"dtype": "image", "shape": [side, side, 3], "names": None}
    write_json(root / "meta/info.json", info)


def generate(root, *arguments):
    """In another process, since a child's peak memory starts from its parent's. A dataset that exists is kept."""
    if not root.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.corpus", root, *map(str, arguments)], check=True)
    return root


if __name__ == "__main__":
    from curate.dataset.create import create_dataset
    from curate.simulation.episodes import FPS, NAMES

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("episodes", type=int)
    parser.add_argument("frames", type=int)
    parser.add_argument("--tasks", type=int, default=1)
    parser.add_argument("--image-kb", type=int)
    parser.add_argument("--file-mb", type=int, default=100)
    given = parser.parse_args()
    takes = episodes(given.episodes, given.frames, given.tasks)
    robot = {"names": NAMES, "fps": FPS, "robot_type": "so101_follower"}
    create_dataset(given.folder, takes, task="", data_file_mb=given.file_mb, **robot)
    if given.image_kb:
        add_images(given.folder, given.image_kb)
