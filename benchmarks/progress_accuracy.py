"""Progress on edited real episodes, and on Meta-World, where failures and rewards are known.

uv run python -m benchmarks.progress_accuracy edits [--encoder NAME | --state] [--references N] DATASET...
uv run python -m benchmarks.progress_accuracy simulated [FILE.npz ...]    # files from metaworld_data.py
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import curate
from benchmarks.metaworld_data import replayed_rewards, reward_agreement
from curate.commands.features import FEWEST_STATES, STATES_PER_SECOND, Features
from curate.commands.references import References
from curate.commands.takes import Episodes
from curate.commands.workspace import open_workspace
from curate.progress.calibrated import Calibrated, consensus
from curate.vision.encoder import FEWEST, PER_SECOND
from curate.vision.sampled import sample_frames
from tests.builders import build
from tests.progress.support import progress_edits
from tests.support import episodes_of, shared

DRAWN_PANELS = 4


def auroc(better, worse):
    return mannwhitneyu(better, worse).statistic / len(better) / len(worse)


def edited_features(space, features):
    """By episode and edit. The frames that an edited copy would have sampled are decoded and encoded."""
    whole, found = Episodes(space, space.episodes), {}
    rate = (PER_SECOND, FEWEST) if features.cameras else (STATES_PER_SECOND, FEWEST_STATES)
    for position, sampled in features.of(whole):
        if isinstance(sampled, str) or space.unranked[position]:
            continue
        episode, edits = space.episodes[position], progress_edits(space.rows.lengths[position])
        chosen = {name: rows[sample_frames(len(rows), space.dataset.fps, *rate)] for name, rows in edits.items()}
        needed = np.unique(np.concatenate(list(chosen.values())))
        views = [features.encoder.of_frames(whole.films[camera][episode], needed) for camera in features.cameras]
        values = np.hstack(views) if views else sampled.at(needed)
        found[episode] = {name: values[np.searchsorted(needed, rows)] for name, rows in chosen.items()}
    return found


def edits(options):
    print("| Dataset | References | real | half speed, difference | frozen | stalled | middle cut | reversed |")
    for name in options.datasets:
        with open_workspace(name if Path(name).exists() else shared(f"data/{name}")) as space:
            space.read()
            space.screen()
        features = Features(space, "none" if options.state else None, options.encoder, None)
        found, count = edited_features(space, features), options.references
        shortest = References(space, features, None, "none").numbers()[:count]
        drawn = [np.random.default_rng(100 + seed).choice(list(found), count, False) for seed in range(DRAWN_PANELS)]
        for title, panels in (("default", [shortest]), ("the first", [list(found)[:count]]), ("random", drawn)):
            rows = []
            for panel in panels:
                model = Calibrated([found[episode]["real"] for episode in panel], features.units)
                held_out = [own for episode, own in found.items() if episode not in panel]
                ends = {e: np.array([consensus(model.curves(own[e]))[-1] for own in held_out]) for e in held_out[0]}
                row = [np.median(each) for each in (ends["real"], abs(ends["slow"] - ends["real"]), ends["frozen"])]
                for edit in ("stalled", "cut", "reversed"):
                    row += [np.median(ends[edit]), auroc(ends["real"], ends[edit])]
                rows.append([*row, np.mean(abs(ends["slow"] - ends["real"]) <= 0.05)])
            figures = (
                "{0:.2f} | {1:.2f} ({9:.0%}) | {2:.2f} | {3:.2f} ({4:.3f}) | {5:.2f} ({6:.3f}) | {7:.2f} ({8:.3f})"
            )
            worst = f" worst AUROC {np.array(rows)[:, 4:9:2].min():.3f}" * (len(rows) > 1)
            print(f"| {Path(name).name} | {title} | {figures.format(*np.mean(rows, axis=0))} |{worst}", flush=True)


def simulated(options):
    mixed = shared("data/metaworld_mixed_v3")
    replays = [replayed_rewards(e["observation.environment_state"], e["action"]) for e in episodes_of(mixed)]
    print(f"Replays stray by a median of {1000 * np.median([strayed for _, strayed in replays]):.1f} mm.")
    success = np.genfromtxt(f"{mixed}.truth.csv", delimiter=",", skip_header=1)[:, 1] > 0
    print("| Dataset | successes | failures | AUROC | threshold | kept | agreement | AUROC without references |")
    report(mixed, success, [rewards for rewards, _ in replays])
    for file in options.datasets:
        stored, scratch = np.load(file), tempfile.TemporaryDirectory()
        cuts = np.cumsum(stored["lengths"])[:-1]
        episodes = [
            {"observation.state": rows[:, :4], "observation.environment_state": rows[:, :39], "action": rows[:, 39:]}
            for rows in np.split(stored["rows"], cuts)
        ]
        root = build(Path(scratch.name, Path(file).stem), episodes, names=None, fps=80, robot_type="sawyer")
        report(root, stored["success"], np.split(stored["rewards"], cuts))


def report(root, success, rewards):
    ends, unaided = (curate.score_progress(root, own, dry_run=True).completion.to_numpy()[20:] for own in ("0-9", None))
    pairs, success = curate.pairs(root, "0-9", dry_run=True), success[20:]
    print(
        f"| {root.name} | {np.median(ends[success]):.2f} | {np.median(ends[~success]):.2f} | "
        f"{auroc(ends[success], ends[~success]):.2f} | {pairs.attrs['threshold']} | "
        f"{len(pairs) / pairs.attrs['candidates']:.0%} | {reward_agreement(pairs, rewards):.1%} | "
        f"{auroc(unaided[success], unaided[~success]):.2f} |"
    )


if __name__ == "__main__":
    logging.getLogger("curate").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["edits", "simulated"])
    parser.add_argument("datasets", nargs="*")
    parser.add_argument("--encoder")
    parser.add_argument("--state", action="store_true")
    parser.add_argument("--references", type=int, default=10)
    arguments = parser.parse_intermixed_args()
    (edits if arguments.kind == "edits" else simulated)(arguments)
