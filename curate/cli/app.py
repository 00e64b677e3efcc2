"""The commands' arguments. Each calls the public function of the same name."""

from typing import Annotated, Any

import typer

import curate
from curate.cli import render
from curate.cli.options import (
    Bins,
    By,
    DatasetArgument,
    DryRun,
    Json,
    Output,
    Prefer,
    StoredLabels,
    option,
    with_robot_options,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("lerobot-curate"))
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Score the demonstrations in a LeRobot dataset, and write the labels back as columns.

    \b
      curate demo                  try it on a small simulated dataset
      curate inspect               in a dataset's folder: what is there, and what is wrong
      curate score --attr jerk     rank its episodes, and store scores and levels
    """


@app.command()
def demo(
    folder: Annotated[
        str | None, typer.Argument(metavar="[DATASET]", help="A new folder; curate-demo by default.")
    ] = None,
    output: Annotated[str | None, option("--output", "The same as DATASET.", "DIR")] = None,
    seed: Annotated[int, option("--seed", "Another seed gives other episodes.", "N")] = 0,
    json: Json = False,
) -> None:
    """Simulate a small SO-101 dataset and curate it."""
    render.demo(curate.demo.results(output or folder, seed=seed), json)


@app.command()
@with_robot_options
def inspect(dataset: DatasetArgument = ".", json: Json = False, dry_run: DryRun = False, **robot: Any) -> None:
    """Show how the robot is read, what is wrong, and what can be scored.

    \b
      curate inspect
      curate inspect --joint-unit degrees

    Options that describe the robot are remembered in the dataset; the value `auto` forgets one.
    """
    render.inspection(curate.inspect(dataset, dry_run=dry_run, **robot), json)


@app.command()
@with_robot_options
def score(
    dataset: DatasetArgument = ".",
    attr: Annotated[list[str] | None, option("--attr", "Attributes, roboeval, all, or FILE.py:NAME.", "A[,B]")] = None,
    describe: Annotated[bool, option("--list", "Describe the attributes.")] = False,
    span: Annotated[str, option("--span", "Leave out idle ends (the default), or not.", "active|full")] = "active",
    tilt_axis: Annotated[str, option("--tilt-axis", "The end-effector axis for tilt; z by default.", "x|y|z")] = "z",
    name: Annotated[str | None, option("--as", "Store a single attribute under this name.", "NAME")] = None,
    bins: Bins = None,
    prefer: Prefer = None,
    by: By = None,
    dry_run: DryRun = False,
    output: Output = None,
    json: Json = False,
    **robot: Any,
) -> None:
    """Score the episodes, and store scores and levels as columns.

    \b
      curate score --attr jerk
      curate score user/dataset --attr speed,tilt --dry-run
      curate score --list

    Options that describe the robot are remembered in the dataset; the value `auto` forgets one.
    """
    if describe:
        return render.attributes(json)
    results = curate.score.results(
        dataset,
        attr or (),
        span=span,
        tilt_axis=tilt_axis,
        bins=bins,
        prefer=prefer,
        by=by,
        name=name,
        dry_run=dry_run,
        output=output,
        **robot,
    )
    render.summary(results, json)


@app.command()
def label(
    dataset: DatasetArgument = ".",
    attr: StoredLabels = None,
    bins: Bins = None,
    prefer: Prefer = None,
    by: By = None,
    segments: Annotated[bool, option("--segments", "Label each frame by a window around it.")] = False,
    window: Annotated[int | None, option("--window", "Frames on either side, for segments; 8 by default.", "N")] = None,
    dry_run: DryRun = False,
    output: Output = None,
    json: Json = False,
) -> None:
    """Bin stored scores again, or label segments.

    \b
      curate label --attr speed --bins 3 --prefer lower
      curate label --attr eef_speed --segments
    """
    results = curate.label.results(
        dataset,
        attr or (),
        bins=bins,
        prefer=prefer,
        by=by,
        segments=segments,
        window=window,
        dry_run=dry_run,
        output=output,
    )
    render.summary(results, json)


@app.command()
def mark(
    dataset: DatasetArgument = ".",
    file: Annotated[
        str | None, option("--from", "A CSV with an episode column, or a file that drop saved.", "FILE")
    ] = None,
    failed: Annotated[list[str] | None, option("--failed", "Episodes that failed, or `rest`.", "3,7")] = None,
    succeeded: Annotated[list[str] | None, option("--succeeded", "Episodes that succeeded, or `rest`.", "0-2")] = None,
    unknown: Annotated[list[str] | None, option("--unknown", "Episodes whose success mark to take back.", "5")] = None,
    attr: Annotated[list[str] | None, option("--attr", "Only these columns of the CSV.", "A[,B]")] = None,
    prefer: Prefer = None,
    dry_run: DryRun = False,
    output: Output = None,
    json: Json = False,
) -> None:
    """Store your own per-episode values, such as success.

    \b
      curate mark --failed 3,7 --succeeded rest
      curate mark --from ratings.csv
    """
    results = curate.mark.results(
        dataset,
        file,
        failed=_joined(failed),
        succeeded=_joined(succeeded),
        unknown=_joined(unknown),
        attr=_joined(attr),
        prefer=prefer,
        dry_run=dry_run,
        output=output,
    )
    render.summary(results, json)


def _joined(repeated: list[str] | None) -> str | None:
    return ",".join(repeated) if repeated else None


@app.command()
def show(
    dataset: DatasetArgument = ".",
    attr: StoredLabels = None,
    by: Annotated[str | None, option("--by", "The label to rank by; the first by default.", "A")] = None,
    csv: Annotated[str | None, option("--csv", "Write the table to this file instead.", "FILE")] = None,
    json: Json = False,
) -> None:
    """Show the stored labels as a ranked table.

    \b
      curate show --by jerk
      curate show --csv labels.csv
    """
    render.ranking(curate.show.results(dataset, attr, by=by, csv=csv), json, csv)


@app.command()
def panel(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The panel's name.")],
    dataset: DatasetArgument = ".",
    episodes: Annotated[list[str] | None, option("--episodes", "Its episodes; without, show them.", "0-9,14")] = None,
    delete: Annotated[bool, option("--delete", "Remove the panel.")] = False,
    dry_run: DryRun = False,
    output: Output = None,
    json: Json = False,
) -> None:
    """Name a set of trusted episodes.

    \b
      curate panel clean_panel --episodes 0-9,14
    """
    chosen = curate.panel(dataset, name, _joined(episodes), delete=delete, dry_run=dry_run, output=output)
    render.panel(name, chosen, delete, dry_run, json)


@app.command()
def drop(
    dataset: DatasetArgument = ".",
    attr: StoredLabels = None,
    everything: Annotated[bool, option("--all", "Give back the original content, as resumed recording needs.")] = False,
    dry_run: DryRun = False,
    output: Output = None,
    json: Json = False,
) -> None:
    """Remove labels. Marks and panels are saved to a file first.

    \b
      curate drop --attr jerk
      curate drop --all
    """
    render.dropped(curate.drop(dataset, attr, all=everything, dry_run=dry_run, output=output), json)
