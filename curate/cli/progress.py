"""`curate progress` and `curate pairs`."""

from typing import Any

import click

import curate
from curate.cli import options, render
from curate.cli.options import listed, together
from curate.cli.text import print_json, say, table
from curate.feedback import counted

_following = together(
    click.option("--reference", metavar="PANEL", help="Episodes that do the task well: a panel, a list or a dataset."),
    listed("--cameras", metavar="A[,B]|none", help="What to look at: by default every camera; none is the state."),
    click.option("--encoder", metavar="NAME", help="A timm or Hub backbone, r3m-18, or a file of R3M weights."),
    click.option("--method", metavar="default|pgpg|orca", help="pgpg and orca are the papers' rules, unchanged."),
    click.option("--within", metavar="task|none|MARK", help="Which episodes share references; by default a task's."),
    click.option("--device", metavar="cpu|cuda|mps", help="By default a GPU, if there is one."),
)


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


@click.command()
@options.dataset
@_following
@click.option("--as", "name", metavar="NAME", help="Keep the labels as NAME and frame_NAME.")
@options.ray
@options.writes
@options.as_json
def progress(as_json: bool, **arguments: Any) -> None:
    """Score how far, in order, each episode gets (ORCA).

    \b
      curate progress --reference clean_panel
      curate progress --reference 0-9 --cameras wrist

    Without --reference, each task's ten shortest successful episodes serve.
    """
    results = curate.score_progress.results(**_given(arguments))
    if not as_json:
        say(f"Progress is read from {results.details['features']}.")
        if (sanity := results.details["sanity"])["references"] is not None:
            forwards, backwards = sanity["references"], sanity["backwards"]
            say(f"Against each other, the references complete {forwards:.2f}; played backwards, {backwards:.2f}.")
        say()
    render.summary(results, as_json)


@click.command()
@options.dataset
@_following
@click.option("--rollouts", metavar="PANEL", help="The policy's own episodes; by default those that append added.")
@click.option("--sampling", metavar="KIND", help="demo-rollout, rollout-rollout, both, or any.")
@click.option("--length", type=int, metavar="N", help="Frames in a segment; by default half a reference.")
@click.option("--candidates", type=int, metavar="N", help="Pairs drawn for each task; by default 50 an episode.")
@click.option("--threshold", type=float, metavar="X", help="The least margin; by default one that keeps a quarter.")
@click.option("--match-start", type=float, metavar="X", help="How far apart in progress two may start: 0.05.")
@click.option("--seed", type=int, metavar="N", help="0 by default.")
@click.option("--as", "name", metavar="NAME", help="The table's name; progress by default.")
@options.writes
@options.as_json
def pairs(as_json: bool, **arguments: Any) -> None:
    """Label pairs of segments by the progress made in each (PGPG).

    \b
      curate pairs
      curate pairs --rollouts 120-619 --length 160 --threshold 0.1

    References, cameras and method are by default those of the stored progress.
    """
    frame = curate.pairs(**_given(arguments))
    if as_json:
        return print_json(frame.to_dict("records"))
    total, chosen, file = (frame.attrs[key] for key in ("candidates", "threshold", "file"))
    rows = [
        [f"{each:g}", f"{n:,}", f"{n / total:.0%}", "chosen" * (each == chosen)]
        for each, n in frame.attrs["kept"].items()
    ]
    say(f"Pairs kept, of {counted(total, 'candidate')}", bold=True)
    table(["threshold", "pairs", "share", ""], rows, [3])
    episodes = len({*frame["preferred_episode"], *frame["rejected_episode"]})
    what = f"{counted(len(frame), 'pair')} from {counted(episodes, 'episode')}"
    say()
    say(f"Segments have up to {frame['preferred_length'].max():,} frames. The sampling is {frame.attrs['sampling']}.")
    say(f"Wrote {what} to {file}." if file else f"Dry run: would write {what}.")
