"""The push command and its output."""

from typing import Any

import click

import curate
from curate.cli import options
from curate.cli.text import print_json, say
from curate.feedback import counted

MOST_NAMES = 8  # a dry run lists them all


@click.command()
@options.dataset
@click.option("--to", required=True, metavar="REPO", help="The Hub id, user/name.")
@click.option("--public", is_flag=True, help="Make a new repository public; it is private otherwise.")
@click.option("--branch", metavar="B", help="Push to this branch, and leave the version tag.")
@click.option("--pr", is_flag=True, help="Open a pull request, and leave the version tag.")
@click.option("--force", is_flag=True, help="Overwrite episodes, labels or commits that this copy does not have.")
@click.option("--dry-run", is_flag=True, help="List the changes, and make none.")
@options.as_json
def push(as_json: bool, **arguments: Any) -> None:
    """Upload the dataset to the Hugging Face Hub.

    \b
      curate push --to me/pick-cube --dry-run
      curate push ../best --to me/pick-cube-curated
    """
    result = curate.push(**arguments)
    if as_json:
        return print_json(result)
    dry_run = result["dry_run"]
    state = "new, " * result["created"] + ("private" if result["private"] else "public")
    say(f"{result['url']} ({state}), branch {result['branch']}", bold=True)
    for key, done, planned in (
        ("uploaded", "Uploaded", "Would upload"),
        ("deleted", "Deleted", "Would delete"),
        ("overwritten", "Overwrote", "Would overwrite"),
        ("left_out", "Left out", "Would leave out"),
    ):
        if names := result[key]:
            size = f" {counted(len(names), 'file')} ({result['bytes'] / 1e6:,.1f} MB)" * (key == "uploaded")
            say(f"{planned if dry_run else done}{size}:")
            shown = names if dry_run or len(names) <= MOST_NAMES + 1 else names[:MOST_NAMES]
            for name in shown + [f"and {len(names) - len(shown):,} more; --json lists them"] * (shown != names):
                say(f"  {name}")
    if not result["uploaded"] and not result["deleted"]:
        say("The repository already has these files.")
    if dry_run:
        say("Dry run: nothing was pushed." + f" The tag {result['tag']} would follow the push." * bool(result["tag"]))
    elif result["pr"]:
        say(f"Opened {result['pr']}. Once it is merged, push to main to move the version tag, which lerobot loads.")
    elif result["tag"]:
        say(f"The tag {result['tag']}, which lerobot loads, is at commit {result['commit'][:8]}.")
    elif not arguments["pr"]:
        say(f'The version tag did not move. To load this version, give lerobot revision="{result["branch"]}".')
