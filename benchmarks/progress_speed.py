"""Progress beside lerobot's loader, beside bare decoding and encoding, and its alignment beside numba.

uv run --with numba python -m benchmarks.progress_speed [alignment] [pipeline] [rerun] [hour]
"""

import logging
import os
import shutil
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np

import curate
from benchmarks.timing import compile_everything, run
from curate.commands.takes import Episodes
from curate.commands.workspace import open_workspace
from curate.progress.coverage import log_reward
from curate.vision.encoder import BATCH, DEFAULT, FEWEST, PER_SECOND
from curate.vision.sampled import sample_frames
from tests import videos
from tests.builders import build, so101_episodes
from tests.support import edit_json, shared

COMMAND = [sys.executable, "-m", "curate", "progress"]


def alignment(_):
    import numba

    @numba.njit
    def published(costs):
        chances = np.exp(-costs)
        covered = np.zeros((len(costs) + 1, costs.shape[1]))
        covered[:, 0] = 1
        for t in range(len(costs)):
            for j in range(costs.shape[1] - 1):
                covered[t + 1, j + 1] = max(covered[t, j + 1], covered[t + 1, j] * chances[t, j])
        return covered[1:, -1] * chances[:, -1]

    costs = np.random.default_rng(0).uniform(0, 1, (400, 400))
    np.testing.assert_allclose(np.exp(log_reward(costs)), published(flipped := costs.T.copy()))
    theirs, ours = (
        min(timeit.repeat(f, number=1, repeat=200)) for f in (lambda: published(flipped), lambda: log_reward(costs))
    )
    print(f"400x400: numba {1e3 * theirs:.2f} ms, curate {1e3 * ours:.2f} ms, {theirs / ours:.1f}x")


def recordings(folder):
    """g1_v3, and then five of its episodes as lerobot records them: 640x480 AV1, with a keyframe every second frame."""
    yield shared("data/g1_v3")
    curate.select(shared("data/g1_v3"), episodes="10-14", output=(root := folder / "av1"))
    for path in list(root.glob("videos/*/*/*.mp4")):
        with av.open(str(small := path.rename(folder / "small.mp4"))) as source:
            large = (frame.to_ndarray(width=640, height=480, format="rgb24") for frame in source.decode(video=0))
            videos.write_video(path, large)
        small.unlink()
    yield root


def pipeline(folder):
    import timm
    import torch
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    from curate.vision.backbones import SIZE, Backbone

    for root in recordings(folder):
        with open_workspace(root) as space:
            space.read()
        ((camera, films),) = Episodes(space, space.episodes).films.items()
        plans = [(film, sample_frames(film.length, space.dataset.fps, PER_SECOND, FEWEST)) for film in films.values()]
        rows = np.concatenate([start + frames for start, (_, frames) in zip(space.rows.offsets, plans, strict=False)])

        def loader(workers, half, root=root, rows=rows, camera=camera):
            """The same layers of the same network, in float32 as it comes, or in bfloat16."""
            model = timm.create_model(DEFAULT, pretrained=True, features_only=True, out_indices=[3]).eval()
            model = model.to(torch.bfloat16, memory_format=torch.channels_last) if half else model
            frames = torch.utils.data.Subset(
                LeRobotDataset("local/g1", root=root, video_backend=BACKEND), rows.tolist()
            )
            with torch.inference_mode():
                for batch in torch.utils.data.DataLoader(frames, BATCH, num_workers=workers):
                    pixels = torch.nn.functional.interpolate(batch[camera], (SIZE, SIZE), mode="area")
                    model(pixels.bfloat16() if half else pixels)

        def floor(plans=plans):
            backbone, cores = Backbone(DEFAULT, "cpu"), os.cpu_count()
            with ThreadPoolExecutor(cores) as pool:
                list(pool.map(lambda plan: backbone(plan[0].pictures(plan[1], SIZE), cores), plans))

        def ours(root=root):
            os.environ["CURATE_CACHE"] = tempfile.mkdtemp(dir=folder)
            curate.score_progress(root, "0-4", dry_run=True)

        ways = {"curate": ours, "decoding and encoding alone": floor}
        ways |= {
            f"loader, {w} workers{', bfloat16' * h}": lambda w=w, h=h: loader(w, h) for w in (0, 2) for h in (0, 1)
        }
        ours()  # loads the libraries
        seconds = {name: timeit.timeit(way, number=1) for name, way in ways.items()}
        for name, own in seconds.items():
            print(f"{root.name}, {len(rows)} frames, {name}: {own:.2f} s, {own / seconds['curate']:.2f}x", flush=True)


def rerun(folder):
    os.environ["CURATE_CACHE"] = str(folder / "cache")
    root = shutil.copytree(shared("data/g1_v21"), folder / "g1", copy_function=shutil.copyfile)
    for title, panel in (("first run", "20-28"), ("other references", "30-39")):
        print("g1_v21, {}: {:.1f} s, {:.0f} MB".format(title, *run([*COMMAND, root, "--reference", panel])))
    started = time.perf_counter()
    curate.score_progress(root, "70-79")
    print(f"g1_v21, in Python: {time.perf_counter() - started:.1f} s")
    print("g1_v21, pairs: {:.1f} s, {:.0f} MB".format(*run([*COMMAND[:-1], "pairs", root])))


def hour(folder):
    """Two short references and one long episode."""
    os.environ["CURATE_CACHE"] = str(folder / "cache")
    for minutes in (6, 60):
        lengths, root = (300, 300, minutes * 1800), folder / f"long{minutes}"
        build(root, [so101_episodes(1, n, (own, own + 1))[0] for n, own in enumerate(lengths)], version="v2.1")
        edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "video"}))
        for number, length in enumerate(lengths):
            path = root / f"videos/chunk-000/front/episode_{number:06d}.mp4"
            videos.write_video(path, videos.pictures(length, 120, 160, number), "mpeg4")
        print("{} minutes: {:.1f} s, {:.0f} MB".format(minutes, *run([*COMMAND, root, "--reference", "0,1"])))


BACKEND = os.environ.get("VIDEO_BACKEND", "pyav")

if __name__ == "__main__":
    logging.getLogger("curate").setLevel(logging.ERROR)
    compile_everything()
    for part in (rerun, hour, alignment, pipeline):  # a child process's peak memory starts at its parent's
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
