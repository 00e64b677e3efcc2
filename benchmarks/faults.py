"""How many faults, planted in the datasets of ../shared/data, the "look at these first" list finds.

uv run python -m benchmarks.faults [motion] [video] [speed] [--seed N] [--only DATASET ...]

A fault counts as found only if its episode is listed for that very reason.
"""

import argparse
import logging
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import av
import numpy as np

import curate
from curate.commands.flags.listing import Checks, flag_episodes
from curate.commands.workspace import open_workspace
from tests.builders import Real
from tests.plants import STATE, blurred, copy, exposed, frozen, pad, shake
from tests.support import shared
from tests.videos import decode, write_video

MOTION_DATASETS = ["bi_so101_v3", "g1_v21", "cr5_v21", "pusht_human_v3", "metaworld_mixed_v3"]
VIDEO_DATASETS = ["g1_v21", "cr5_v21", "gr1_sim_v20"]
# The first is what lerobot records when asked for H.264.
ENCODINGS = [
    ("libx264", "yuv420p", {"g": g, "crf": crf, "preset": "veryfast"}) for g, crf in (("2", "30"), ("30", "23"))
]


def fast_shake(real, episode, random):
    return shake(real, episode, random, real.fps / 5, 0.02)


# Each fault's plant, and words that its reason must hold.
MOTION = {
    "shake at 4 Hz, 1% of the range": (partial(shake, hertz=4), "jerk|jitter"),
    "shake at 3 Hz, 3%": (partial(shake, hertz=3, share=0.03), "jerk|jitter"),
    "shake every 5 frames, 2%": (fast_shake, "jerk|jitter"),
    "white jitter, 0.5%": (shake, "jerk|jitter"),
    "white jitter, 2%": (partial(shake, share=0.04), "jerk|jitter"),
    "2 s idle at the start, noise of 0.2%": (partial(pad, after=0), "idle at the start"),
    "3 s idle at the start, noise of 1%": (partial(pad, noise=0.01, before=3, after=0), "idle at the start"),
    "2 s idle at the end, noise of 1%": (partial(pad, noise=0.01, before=0, after=2), "idle at the end"),
    "5 s idle at the end, noise of 0.5%": (partial(pad, noise=0.005, before=0, after=5), "idle at the end"),
}
COPIES = {
    "an exact copy": copy,
    "a copy of 80%": partial(copy, kept=0.8),
    "a copy of 50%": partial(copy, kept=0.5),
    "a copy with noise of 0.1%": partial(copy, noise=0.001),
    "a copy with noise of 1%": partial(copy, noise=0.01),
    "a copy of 70% with noise of 0.5%": partial(copy, kept=0.7, noise=0.005),
}
# And for how many seconds, where it is not throughout.
VIDEO = {
    "frozen for 1 s": (frozen, "frozen", 1),
    "frozen for 3 s": (frozen, "frozen", 3),
    "frozen throughout": (frozen, "frozen", None),
    "blur of 1.5 px": (partial(blurred, sigma=1.5), "blurred", None),
    "blur of 3 px": (partial(blurred, sigma=3), "blurred", None),
    "blur of 3 px for 3 s": (partial(blurred, sigma=3), "blurred", 3),
    "2 stops under": (partial(exposed, stops=-2), "too dark", None),
    "4 stops under": (partial(exposed, stops=-4), "too dark|nearly black", None),
    "3 stops under for 3 s": (partial(exposed, stops=-3), "too dark|nearly black", 3),
    "1.5 stops over": (partial(exposed, stops=1.5), "too bright", None),
    "3 stops over": (partial(exposed, stops=3), "too bright|nearly white", None),
    "3 stops over for 3 s": (partial(exposed, stops=3), "too bright|nearly white", 3),
}


def listed(root):
    with open_workspace(root) as space:
        checks = Checks(space)
        space.read(visitors=[checks])
        space.screen()
        return {each.episode: each.reasons for each in flag_episodes(space, checks)}


def says(flags, episode, words):
    return any(word in f"{reason.text}." for reason in flags.get(episode, ()) for word in words.split("|"))


def motion_faults(name, random):
    """One fault at a time, in a fifth of the episodes."""
    real, found = Real(name), {}
    count = len(real.episodes)

    def flags_of(episodes):
        with tempfile.TemporaryDirectory() as folder:
            return listed(real.build(Path(folder), episodes))

    for fault, (plant, words) in MOTION.items():
        victims = random.choice(count, count // 5, replace=False).tolist()
        flags = flags_of([plant(real, e, random) if n in victims else e for n, e in enumerate(real.episodes)])
        found[fault] = [says(flags, victim, words) for victim in victims]
    for fault, plant in COPIES.items():
        sources = random.choice(count, count // 5, replace=False).tolist()
        flags = flags_of([*real.episodes, *(plant(real, real.episodes[source], random) for source in sources)])
        found[fault] = [
            says(flags, twin, f"episode {source}.") or says(flags, source, f"episode {twin}.")
            for twin, source in enumerate(sources, count)
        ]
    return found, listed(real.root), count


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in (target, *filter(Path.is_dir, target.rglob("*"))):
        folder.chmod(0o755)
    return target


def busy_stretch(state, frames, random):
    """Somewhere in the third of the episode where the robot moves most steadily: a freeze in a pause is no fault."""
    speeds = np.linalg.norm(np.diff(state, axis=0), axis=1)
    busy = np.convolve(np.minimum(speeds, np.quantile(speeds, 0.6)), np.ones(frames), "valid")
    first = random.choice(np.flatnonzero(busy >= np.quantile(busy, 2 / 3)))
    return slice(first, first + frames)


def video_faults(name, random):
    """Every video gets one fault, a quarter of them at a time. A tiny dataset gets each fault once."""
    real, found = Real(name), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        clean = writable_copy(real.root, Path(folder, "clean"))
        curate.score(clean, "video")
        videos = random.permutation([path.relative_to(clean) for path in sorted(clean.rglob("*.mp4"))])
        plan = list(zip(np.resize(videos, max(len(videos), len(VIDEO))), list(VIDEO) * len(videos), strict=False))
        for first in range(0, len(plan), at_once := -(-len(videos) // 4) if len(videos) > 8 else 1):
            root, planted = writable_copy(clean, Path(folder, str(first))), {}
            for video, fault in plan[first : first + at_once]:
                episode, (plant, _, seconds) = int(video.stem.split("_")[-1]), VIDEO[fault]
                pictures, state = decode(root / video)[1], real.episodes[episode][STATE]
                rows = busy_stretch(state, int(seconds * real.fps), random) if seconds else slice(None)
                pictures[rows] = plant(pictures[rows])
                write_video(root / video, pictures, ENCODINGS[random.integers(2)], int(real.fps))
                planted[episode] = fault
            curate.label(root, "blur")  # scores the replaced videos again
            flags = listed(root)
            for episode, fault in planted.items():
                found[fault].append(says(flags, episode, VIDEO[fault][1]))
        untouched = {e: [r for r in own if r.kind in ("video", "unreadable")] for e, own in listed(clean).items()}
    return found, {episode: own for episode, own in untouched.items() if own}, len(real.episodes)


def report(measure, names, seed):
    results = {name: measure(name, np.random.default_rng(seed)) for name in names}
    print(f"| Found | {' | '.join(names)} |\n|---{'|---' * len(names)}|")
    tables = [found for found, _, _ in results.values()]
    for table in tables:
        table["all"] = [hit for hits in table.values() for hit in hits]
    for fault in tables[0]:
        print(f"| {fault} | {' | '.join(f'{sum(table[fault])} of {len(table[fault])}' for table in tables)} |")
    print(f"| untouched episodes listed | {' | '.join(f'{len(flags)} of {n}' for _, flags, n in results.values())} |")
    print(f"\nFound {np.mean([hit for table in tables for hit in table['all']]):.1%} in all.")
    for name, (_, flags, _) in results.items():
        print(f"\n{name}, untouched: {dict(Counter(reasons[0].kind for reasons in flags.values()))}")
        for episode, reasons in flags.items():
            print(f"  {episode}: {'; '.join(reason.text for reason in reasons)}")


def speed():
    """On real footage as it is, and at the size that it was recorded in."""

    def bare(root):
        for path in root.rglob("*.mp4"):
            with av.open(str(path)) as container:
                sum(1 for _ in container.decode(video=0))

    def cpu_seconds(job):
        start = time.process_time()
        job()
        return time.process_time() - start

    print("| Video | Frames | Decoding alone, CPU s | `--attr video` | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "ten")
        curate.select(shared("data/cr5_v21"), episodes="0-9", output=root)
        for title in ("256x192 H.264", "640x480 H.264"):
            frames = sum(av.open(str(path)).streams.video[0].frames for path in root.rglob("*.mp4"))
            jobs = (partial(bare, root), partial(curate.score, root, "video", dry_run=True))
            alone, scoring = np.min([[cpu_seconds(job) for job in jobs] for _ in range(3)], axis=0)
            print(f"| {title} | {frames} | {alone:.2f} | {scoring:.2f} | {scoring / alone:.1f} |")
            for path in root.rglob("*.mp4") if "256" in title else ():
                with av.open(str(path)) as container:
                    large = [f.to_ndarray(width=640, height=480, format="rgb24") for f in container.decode(video=0)]
                path.unlink()  # it may be a link to the original
                write_video(path, large, ENCODINGS[0], 10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["motion", "video", "speed"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    logging.getLogger("curate").setLevel(logging.ERROR)
    for part, measure, names in (("motion", motion_faults, MOTION_DATASETS), ("video", video_faults, VIDEO_DATASETS)):
        if part in options.parts:
            report(measure, [name for name in names if name in (options.only or names)], options.seed)
    if "speed" in options.parts:
        speed()
