from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import curate
from curate.cli import options
from curate.cli.text import print_json, say

if TYPE_CHECKING:
    from curate.commands.reporting.server import Server


@click.command()
@options.dataset
@click.option("--port", type=int, metavar="N", help="By default one that stays the same for each dataset.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option("--output", metavar="FILE.html", help="Write one read-only file that needs no server or network.")
@options.listed("--episodes", metavar="0-9,14", help="Those whose plots and footage go into the file.")
@click.option("--max-mb", type=float, metavar="N", help="The file's largest size; 18 by default.")
@options.as_json
def report(as_json: bool, no_browser: bool, **arguments: Any) -> None:
    """Review the episodes in a browser, mark them, and pick a panel.

    \b
      curate report
      curate report --output report.html
    """
    result = curate.report(browser=not no_browser, wait=False, **arguments)
    if not isinstance(result, Path):
        serve(result, as_json)
    elif as_json:
        print_json({"written": str(result)})
    else:
        say(f"Wrote {result} ({result.stat().st_size / 1e6:.1f} MB). It opens in any browser, with no network.")


def serve(server: "Server", as_json: bool = False) -> None:
    if as_json:
        print_json({"url": server.url})
    else:
        say(f"The report is at {server.url}", bold=True)
        say("Save your marks on the page, then press Ctrl-C here to stop.")
    server.wait()
