"""The lerobot-train command for a dataset."""

import json
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from curate.dataset.footage import video_files
from curate.dataset.hub.record import partial_source, read_source
from curate.dataset.layout import MANIFEST, Dataset
from curate.dataset.locate import with_videos
from curate.feedback import note
from curate.labels.prompt import best_suffix

LONGEST_LIST = 100_000  # characters; Linux refuses an argument of 128 kB


def repo_id_of(root: Path) -> str:
    """lerobot needs an id even for a folder, and a score file is bound to it."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", root.resolve().name).strip("-")[:90]
    return read_source(root).get("repo_id") or f"local/{name or 'dataset'}"


def train_command(
    dataset: Dataset, episodes: Collection[int] | None = None, repo_id: str | None = None, weighting: Sequence[str] = ()
) -> str | None:
    """None if the episodes are too many for a command line."""
    source, prompted = partial_source(dataset.root), bool(best_suffix(dataset.features))
    used = dataset.listed_episodes.keys() if episodes is None else set(episodes)
    lacks_videos = any(used - files.keys() for files in video_files(dataset, used).values())
    place = f"--dataset.root={dataset.root}"
    if lacks_videos and source:
        # Given this folder, lerobot would fetch the videos and download over the labels too.
        if prompted or weighting or dataset.optional_json(MANIFEST).get("origins"):
            with_videos(dataset.root)
        else:
            place = f"--dataset.revision={source['commit']}"
    elif lacks_videos:
        note("The dataset lacks some of its videos. lerobot cannot train on it until they are restored.")

    cameras = any(feature.get("dtype") in ("video", "image") for feature in dataset.features.values())
    if not cameras and "observation.environment_state" not in dataset.features:
        note("lerobot's policies need a camera or observation.environment_state, and this dataset has neither.")
    words = ["lerobot-train", f"--dataset.repo_id={repo_id or repo_id_of(dataset.root)}", place]
    if episodes is not None and (others := dataset.listed_episodes.keys() - set(episodes)):
        lists = {"episodes": episodes} | ({"exclude_episodes": others} if dataset.version == "v3.0" else {})
        options = [
            f"--dataset.{name}={json.dumps(sorted(each), separators=(',', ':'))}" for name, each in lists.items()
        ]
        if (fitting := next((option for option in options if len(option) < LONGEST_LIST), None)) is None:
            note("That many episodes do not fit a command line. Write them as a dataset, with --output DIR.")
            return None
        words.append(fitting)
    # ACT reads no text, and cannot weight its loss.
    words += (
        ["--policy.type=smolvla", "--policy.load_vlm_weights=true"] if prompted or weighting else ["--policy.type=act"]
    )
    words += [*weighting, "--policy.push_to_hub=false"]
    if dataset.version == "v3.0":
        words.append("--trackio.enable=false")
    else:
        note(f"{dataset.version} is for lerobot 0.3, openpi and GR00T. For newer ones: --output DIR --format v3.0")
    return shlex.join(words)
