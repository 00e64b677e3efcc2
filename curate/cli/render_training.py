"""The results of the commands that prepare for training."""

from typing import TYPE_CHECKING, Any

from curate.cli.render import MOST_GROUPS, prompts
from curate.cli.text import number, print_json, say, shorten, table
from curate.episode_list import format_episodes
from curate.feedback import counted

if TYPE_CHECKING:
    from curate.commands.results import Results


def _command(command: str | None) -> None:
    if command:
        say()
        say("To train on them:", bold=True)
        say(f"  {command}")


def selection(results: "Results", as_json: bool) -> None:
    if as_json:
        return print_json(results.records)
    details, episodes = results.details, [record["episode_index"] for record in results.records]
    total, frames = counted(details["of"], "episode"), counted(details["frames"], "frame")
    say(f"Selected {len(episodes):,} of {total}, with {frames}:", bold=True)
    say(f"  {format_episodes(episodes)}")
    if details["trimmed"]:
        say(f"Trimming cuts {counted(details['trimmed'], 'idle frame')}.")
    if results.written:
        say(f"Wrote them to {results.written}, numbered from 0.")
    elif "new_index" in results.records[0]:
        say("Dry run: nothing was written.")
    _command(details["command"])


def weights(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(result)
    if episodes := result["episodes"]:
        say(f"Weight 1 for {counted(len(episodes), 'episode')}, and 0 for the others:", bold=True)
        say(f"  {format_episodes(episodes)}")
    say(
        f"Wrote {result['file']}, for the id {result['repo_id']}."
        if result["file"]
        else "Dry run: nothing was written."
    )
    _command(result["command"])


def appended(results: "Results", as_json: bool) -> None:
    if as_json:
        return print_json(results.records)
    details = results.details
    if not (added := details["added"]):
        return say("Added nothing.")
    say(
        f"Round {details['round']}: added {counted(len(added), 'episode')}, as {format_episodes(added.values(), 12)}.",
        True,
    )
    rows = []
    for move in details["moves"]:
        verdict = {True: ", better", False: ", worse", None: ""}[move["better"]]
        ends = [move["label"], number(move["wasserstein_over_iqr"]) + verdict]
        for group in move["edges"][:MOST_GROUPS]:
            before, after = (", ".join(map(number, group[when] or [None])) for when in ("before", "after"))
            rows.append([ends[0], before, after, ends[1], shorten(group["group"], 40) * (len(move["edges"]) > 1)])
            ends = ["", ""]
    if rows:
        say()
        table(["label", "bin edges before", "after", "Wasserstein / first IQR", ""], rows, range(5))
    say()
    prompts(results)
    say(
        f"{results.written} now has {len(results.records):,} episodes."
        if results.written
        else "Dry run: nothing was written."
    )
