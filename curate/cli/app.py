"""The commands' arguments. Each passes them to the public function of the same name."""

from typing import Any

import click

import curate
from curate.cli import options, render, render_influence, render_training
from curate.cli.demo import demo
from curate.cli.judge import judge
from curate.cli.options import listed
from curate.cli.progress import pairs, progress
from curate.cli.push import push
from curate.cli.report import report


class InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="lerobot-curate", message="%(version)s")
def app() -> None:
    """Score the demonstrations in a LeRobot dataset, and write the labels back as columns.

    \b
      curate demo                  try it on a small simulated dataset
      curate inspect               in a dataset's folder: what is there, and what is wrong
      curate score --attr jerk     rank its episodes, and store scores and levels

    A command's DATASET is a folder or a Hub id, by default the current folder.
    """


app.add_command(demo)


@app.command()
@options.dataset
@options.dry_run
@options.as_json
@options.robot
def inspect(as_json: bool, **arguments: Any) -> None:
    """Show how the robot is read, what is wrong, and what can be scored.

    \b
      curate inspect
      curate inspect --joint-unit degrees

    Options that describe the robot are remembered in the dataset; the value `auto` forgets one.
    """
    render.inspection(curate.inspect(**arguments), as_json)


@app.command()
@options.dataset
@listed("--attr", metavar="A[,B]", help="Attributes, roboeval, all, or FILE.py:NAME.")
@click.option("--list", "describe", is_flag=True, help="Describe the attributes.")
@click.option("--span", default="active", metavar="active|full", help="Leave out idle ends (the default), or not.")
@click.option("--tilt-axis", metavar="x|y|z", help="The end-effector axis for tilt: z, unless set before.")
@click.option("--as", "name", metavar="NAME", help="Store a single attribute under this name.")
@options.binning
@options.ray
@options.writes
@options.as_json
@options.robot
def score(as_json: bool, describe: bool, attr: str | None, **arguments: Any) -> None:
    """Score the episodes, and store scores and levels as columns.

    \b
      curate score --attr jerk
      curate score user/dataset --attr speed,tilt --dry-run
      curate score --list

    Options that describe the robot are remembered in the dataset; the value `auto` forgets one.
    """
    if describe:
        return render.attributes(as_json)
    render.summary(curate.score.results(attr=attr or (), **arguments), as_json)


@app.command()
@options.dataset
@options.stored_labels
@options.binning
@click.option("--prompt/--no-prompt", default=None, help="Put the levels in the task text, or take them out.")
@click.option("--segments", is_flag=True, help="Label each frame by a window around it.")
@click.option("--window", type=int, metavar="N", help="Frames on either side, for segments; 8 by default.")
@options.writes
@options.as_json
def label(as_json: bool, attr: str | None, **arguments: Any) -> None:
    """Bin stored scores again, or label segments.

    \b
      curate label --attr speed --bins 3 --prefer lower
      curate label --attr jerk --prompt
      curate label --attr eef_speed --segments
    """
    render.summary(curate.label.results(attr=attr or (), **arguments), as_json)


@app.command()
@options.dataset
@click.option("--from", "file", metavar="FILE", help="A CSV with an episode column, or a file that drop saved.")
@listed("--failed", metavar="3,7", help="Episodes that failed, or `rest`.")
@listed("--succeeded", metavar="0-2", help="Episodes that succeeded, or `rest`.")
@listed("--unknown", metavar="5", help="Episodes whose success mark to take back.")
@listed("--attr", metavar="A[,B]", help="Only these columns of the CSV.")
@options.prefer
@options.writes
@options.as_json
def mark(as_json: bool, **arguments: Any) -> None:
    """Store your own per-episode values, such as success.

    \b
      curate mark --failed 3,7 --succeeded rest
      curate mark --from ratings.csv
    """
    render.summary(curate.mark.results(**arguments), as_json)


@app.command()
@options.dataset
@options.stored_labels
@click.option("--by", metavar="A", help="The label to rank by; the first by default.")
@click.option("--csv", metavar="FILE", help="Write the table to this file instead.")
@options.as_json
def show(as_json: bool, **arguments: Any) -> None:
    """Show the stored labels as a ranked table.

    \b
      curate show --by jerk
      curate show --csv labels.csv
    """
    render.ranking(curate.show.results(**arguments), as_json, arguments["csv"])


@app.command()
@click.argument("name")
@options.dataset
@listed("--episodes", metavar="0-9,14", help="Its episodes; without this, show them.")
@click.option("--delete", is_flag=True, help="Remove the panel.")
@options.writes
@options.as_json
def panel(as_json: bool, **arguments: Any) -> None:
    """Name a set of trusted episodes.

    \b
      curate panel clean_panel --episodes 0-9,14
    """
    render.panel(arguments["name"], curate.panel(**arguments), arguments["delete"], arguments["dry_run"], as_json)


@app.command()
@options.dataset
@click.option("--anchor", metavar="PANEL", help="Trusted episodes: a panel, a list such as 0-9, or another dataset.")
@click.option("--avoid", metavar="PANEL", help="Failed episodes, which count at negative weight.")
@click.option("--policy", metavar="PATH|HUB_ID", help="A lerobot checkpoint; without one, a small policy is trained.")
@listed("--layers", metavar="A[,B]", help="The modules whose gradients count; by default the action head or expert.")
@click.option("--method", default="default", metavar="default|qoq", help="qoq is the paper's plain recipe.")
@click.option("--match", default="max", metavar="max|mean", help="Match the best anchor frame (the default), or all.")
@click.option("--stride", type=int, metavar="N", help="Measure every N-th frame.")
@click.option("--draws", type=int, metavar="N", help="Draws of flow time and noise: 8, or 4 with --policy.")
@click.option("--steps", type=int, metavar="N", help="Training steps of the reference policy.")
@listed("--cameras", metavar="A[,B]|none", help="What the reference policy sees; by default every camera.")
@click.option("--encoder", metavar="NAME", help="A timm or Hub backbone for those cameras.")
@click.option("--seed", type=int, default=0, metavar="N", help="0 by default.")
@click.option("--device", metavar="cpu|cuda|mps", help="By default a GPU, if there is one.")
@listed("--explain", metavar="3,7", help="Show these episodes' weakest moments, and write nothing.")
@click.option("--as", "name", default="influence", metavar="NAME", help="Keep the label under another name.")
@options.ray
@options.writes
@options.as_json
def influence(as_json: bool, **arguments: Any) -> None:
    """Score which episodes teach what trusted ones teach (QoQ).

    \b
      curate influence --anchor clean_panel
      curate influence --anchor 0-19 --policy outputs/train/my_run
      curate influence --anchor clean_panel --explain 23
    """
    render_influence.summary(curate.score_influence.results(**arguments), as_json, arguments["explain"] is not None)


app.add_command(progress)
app.add_command(pairs)
app.add_command(judge)
app.add_command(report)


@app.command()
@options.dataset
@options.choice
@click.option("--output", metavar="DIR", help="Write the chosen episodes as a new dataset.")
@click.option("--trim-idle", metavar="start|end|both", help="Cut the idle frames from the new dataset.")
@click.option("--format", metavar="v2.1|v3.0", help="Its version; by default the source's.")
@options.dry_run
@options.as_json
def select(as_json: bool, **arguments: Any) -> None:
    """Choose episodes, as a list or as a new dataset.

    \b
      curate select --by jerk --top 70%
      curate select --where "jerk_level >= 2 and idle_start < 1"
      curate select --by jerk --top 70% --output ../best --trim-idle both
    """
    render_training.selection(curate.select.results(**arguments), as_json)


@app.command()
@options.dataset
@click.option("--progress", metavar="COLUMN", help="Task progress on each frame; curate.progress by default.")
@options.choice
@click.option("--as", "name", default="curate", metavar="NAME", help="The score file's name; curate by default.")
@click.option("--repo-id", metavar="ID", help="The id under which lerobot will load the dataset.")
@options.writes
@options.as_json
def weights(as_json: bool, **arguments: Any) -> None:
    """Write lerobot's score file, for weighted training.

    \b
      curate weights --by jerk --top 70%
      curate weights --progress task_progress
    """
    render_training.weights(curate.weights(**arguments), as_json)


@app.command()
@options.dataset
@click.option("--from", "source", required=True, metavar="OTHER", help="The rollouts: a folder or a Hub id.")
@listed("--episodes", metavar="0-9,14", help="Which of them; by default all that did not fail.")
@options.writes
@options.as_json
def append(as_json: bool, **arguments: Any) -> None:
    """Add rollouts, and label the whole dataset again.

    \b
      curate append --from ../rollouts
    """
    render_training.appended(curate.append.results(**arguments), as_json)


@app.command()
@options.dataset
@options.stored_labels
@click.option("--all", is_flag=True, help="Give back the original content, as resumed recording needs.")
@options.writes
@options.as_json
def drop(as_json: bool, **arguments: Any) -> None:
    """Remove labels. Marks and panels are saved to a file first.

    \b
      curate drop --attr jerk
      curate drop --all
    """
    render.dropped(curate.drop(**arguments), as_json)


app.add_command(push)
