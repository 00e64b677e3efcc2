"""The options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from curate.robot.options import CHOICES, PER_ARM, flag

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def listed(*names: str, metavar: str, help: str) -> Decorator:
    """A comma-separated list. Giving the option twice adds to it."""
    return click.option(
        *names,
        multiple=True,
        metavar=metavar,
        help=help,
        callback=lambda _, __, parts: ",".join(parts) if parts else None,
    )


dataset = click.argument("dataset", default=".")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
dry_run = click.option("--dry-run", is_flag=True, help="Write nothing.")
writes = together(
    dry_run, click.option("--output", metavar="DIR", help="Write a changed copy there, and leave the dataset as it is.")
)
ray = click.option("--ray", metavar="ADDRESS", help="Spread the work over this Ray cluster; `local` starts one.")
stored_labels = listed("--attr", metavar="A[,B]", help="Stored labels.")
prefer = click.option("--prefer", metavar="lower|higher", help="Which end gets the best level.")
binning = together(
    click.option("--bins", type=int, metavar="N", help="How many levels: 4, unless set before."),
    prefer,
    click.option("--by", metavar="task|none|MARK", help="Bin within each task (the default), over all, or by a mark."),
)

_ROBOT = {
    "robot": ("The built-in kinematics to use.", None),
    "joint_unit": ("The joints' unit; normalized is -100..100.", None),
    "length_unit": ("The recorded position's unit.", None),
    "rotation": ("How the recorded orientation is written.", None),
    "gripper_closed": ("Which end of its range is closed.", None),
    "joints": ("An arm's joints, such as 'observation.state[0:6]'; once for each arm.", "CHANNELS"),
    "gripper": ("An arm's gripper or hand; once for each arm.", "CHANNELS"),
    "pose": ("An arm's position, then its orientation; once for each arm.", "CHANNELS"),
    "urdf": ("Kinematics for any other robot.", "FILE"),
    "eef_link": ("The URDF's end-effector link; once for each arm.", "LINK"),
}
robot = together(
    *(
        click.option(flag(name), multiple=name in PER_ARM, metavar=metavar or "|".join(CHOICES[name]), help=help)
        for name, (help, metavar) in _ROBOT.items()
    )
)
choice = together(
    click.option("--by", metavar="A", help="The label to rank by."),
    click.option("--top", metavar="70%|N", help="How many of the ranked episodes to keep, in all."),
    click.option("--where", metavar="CONDITION", help='Such as "jerk_level >= 2 and idle_start < 1".'),
    listed("--episodes", metavar="0-9,14", help="Choose only among these."),
    click.option("--random", is_flag=True, help="Keep as many, but at random: the control."),
    click.option("--seed", type=int, default=0, metavar="N", help="For --random; 0 by default."),
    click.option(
        "--within", metavar="task|none|MARK", help="Rank within these groups; by default as the label is binned."
    ),
)
