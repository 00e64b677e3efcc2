"""Edited episodes, whose progress is known."""

import numpy as np

from tests.builders import build, so101_episodes

REFERENCES = 8


def progress_edits(length):
    """The frames that each edit keeps."""
    rows = np.arange(length)
    return {
        "real": rows,
        "slow": rows.repeat(2),
        "frozen": 0 * rows,
        "stalled": rows.clip(max=int(0.4 * length)),
        "cut": np.r_[rows[: length // 4], rows[3 * length // 4 :]],
        "reversed": rows[::-1],
    }


def take(episode, rows):
    return {key: values[rows] for key, values in episode.items()}


def edited(root, **options):
    """Eight references, then another episode under each edit, in their order, then eight that stall somewhere."""
    episodes = so101_episodes(REFERENCES + 9)
    sound, one = episodes[:REFERENCES], episodes[REFERENCES]
    edits = [take(one, rows) for rows in progress_edits(len(one["action"])).values()]
    stalled = [take(each, np.arange(90).clip(max=10 * (n + 1))) for n, each in enumerate(episodes[REFERENCES + 1 :])]
    return build(root, sound + edits + stalled, **options)
