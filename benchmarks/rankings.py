"""How the default rankings respond to faults planted in the datasets of ../shared/data.

uv run python -m benchmarks.rankings
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import curate
from tests.builders import Real
from tests.plants import auroc, cut_every_fifth, freeze, pad, shake

DATASETS = ["bi_so101_v3", "g1_v21", "cr5_v21", "pusht_human_v3", "metaworld_mixed_v3"]
ATTRIBUTES = "jerk,speed,path_length,idle_start,idle_end"


def measure(real):
    def score(episodes):
        with tempfile.TemporaryDirectory() as folder:
            return curate.score(real.build(Path(folder), episodes), ATTRIBUTES, dry_run=True)

    def planted(plant, *options):
        return score([plant(real, episode, *options) for episode in real.episodes])

    def found_idle(noise):
        padded = planted(pad, random, noise)
        errors = np.abs([padded.idle_start - clean.idle_start - 2, padded.idle_end - clean.idle_end - 3])
        return f"{(errors < 0.35).mean():.0%}"

    random, clean = np.random.default_rng(0), score(real.episodes)
    cut = np.concatenate([score(cut_every_fifth(real, first)).speed_level[first::5] for first in range(5)])
    return {
        "`jerk` AUROC, 4 Hz shake of 1% of the range": f"{auroc(planted(shake, random, 4).jerk, clean.jerk):.2f}",
        "`jerk` AUROC, white noise of 0.5%": f"{auroc(planted(shake, random).jerk, clean.jerk):.2f}",
        "`jerk`, largest gain from a 3 s freeze": f"{max(0, 1 - (planted(freeze).jerk / clean.jerk).min()):.1%}",
        "`jerk`, rank correlation with duration": f"{spearmanr(clean.jerk, 1 / clean.speed)[0]:+.2f}",
        "`jerk`, with mean speed": f"{spearmanr(clean.jerk, clean.path_length * clean.speed)[0]:+.2f}",
        "Idle ends found within 0.35 s, noise of 0.2%": found_idle(0.002),
        "The same, noise of 1%": found_idle(0.01),
        "Takes cut at 40% that get the best `speed`": f"{(cut == 3).mean():.0%}",
        "Untouched takes left unranked": f"{(clean.speed_level < 0).sum()} of {len(clean)}",
    }


if __name__ == "__main__":
    logging.getLogger("curate").setLevel(logging.ERROR)
    results = [measure(Real(name)) for name in DATASETS]
    print(f"| | {' | '.join(DATASETS)} |\n|---{'|---' * len(DATASETS)}|")
    for row in results[0]:
        print(f"| {row} | {' | '.join(result[row] for result in results)} |")
