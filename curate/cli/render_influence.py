"""The result of `curate influence`."""

from typing import TYPE_CHECKING

from curate.cli import render
from curate.cli.text import number, print_json, say, table
from curate.episode_list import format_episodes

if TYPE_CHECKING:
    from curate.commands.results import Results

MOST_CORRELATIONS = 6


def summary(results: "Results", as_json: bool, explain: bool) -> None:
    details = results.details
    if as_json:
        return print_json(details["weakest"] if explain else results.records)
    if explain:
        say("The weakest moments, and the anchor frames that match them best", bold=True)
        keys = ("episode_index", "frame", "seconds", "influence", "anchor_episode", "anchor_frame")
        rows = [[number(moment[key]) for key in keys] for moment in details["weakest"]]
        return table([key.removesuffix("_index").replace("_", " ") for key in keys], rows)
    sanity = details["sanity"]
    if sanity["draw_agreement"] is not None:
        say(f"Degenerate ranking: {sanity['degenerate']}" if sanity["degenerate"] else "Sanity check", bold=True)
        strongest = sorted(sanity["correlations"].items(), key=lambda item: (item[0] != "length", -abs(item[1])))
        rows = [["independent draws", sanity["draw_agreement"]], *strongest[:MOST_CORRELATIONS]]
        table(["rank correlation with", ""], [[name, f"{value:+.2f}"] for name, value in rows], [0])
        say()
    if details["anchors"]:
        say(f"Episodes {format_episodes(details['anchors'], 12)} are the anchor, and do not set the edges.")
    render.summary(results, False)
