import itertools
import os
from pathlib import Path

import numpy as np

from curate.commands.results import Results, tabular
from curate.commands.score import score
from curate.dataset.create import create_dataset
from curate.dataset.locate import Source
from curate.dataset.write import new_folder, require_free
from curate.errors import CurateError
from curate.feedback import track
from curate.simulation.camera import film
from curate.simulation.episodes import EPISODES, FPS, NAMES, TASK, simulate

ATTRIBUTES = ("jerk", "speed", "path_length", "idle_start", "pauses")


@tabular
def demo(folder: Source | None = None, *, seed: int = 0) -> Results:
    """Simulate a small SO-101 dataset with a camera and a few flawed episodes, and score it.

    It goes in a new folder: by default curate-demo, or curate-demo-2 if that is taken.
    """
    if seed < 0:
        raise CurateError("--seed takes a number from 0 up.")
    defaults = (Path("curate-demo" + f"-{number}" * (number > 1)) for number in itertools.count(1))
    root = next(path for path in defaults if not path.exists()) if folder is None else Path(os.path.expanduser(folder))
    require_free(root)
    random = np.random.default_rng(seed)
    takes = (simulate(number, random) for number in track(range(EPISODES), "Simulating", EPISODES, "ep"))
    episodes = ({"action": t.command, "observation.state": t.state, "observation.images.front": film(t)} for t in takes)
    with new_folder(root) as partial:
        create_dataset(partial, episodes, names=NAMES, task=TASK, fps=FPS, robot_type="so101_follower")
    return score.results(root, ATTRIBUTES)
