import sys

import click

import curate
from curate.cli import options, render
from curate.cli.report import serve


@click.command()
@click.argument("folder", metavar="[DATASET]", required=False)
@click.option("--output", metavar="DIR", help="The same as DATASET.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Another seed gives other episodes.")
@click.option("--report/--no-report", default=None, help="End at the review page; by default only at a terminal.")
@options.as_json
def demo(folder: str | None, output: str | None, seed: int, report: bool | None, as_json: bool) -> None:
    """Simulate a small SO-101 dataset, curate it, and open its report.

    DATASET is a new folder, by default curate-demo.
    """
    if report and as_json:
        raise curate.CurateError("Give either --report or --json.")
    if report is None:
        report = not as_json and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    results = curate.demo.results(output or folder, seed=seed)
    render.demo(results, as_json)
    if report and results.written:
        click.echo()
        serve(curate.report(results.written, wait=False))
