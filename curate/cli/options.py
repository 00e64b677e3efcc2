"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from curate.robot.options import CHOICES, PER_ARM, flag


def option(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar, show_default=False)


DatasetArgument = Annotated[
    str, typer.Argument(metavar="[DATASET]", help="A folder or a Hub id; by default this folder.", show_default=False)
]
Json = Annotated[bool, option("--json", "Print JSON alone.")]
DryRun = Annotated[bool, option("--dry-run", "Write nothing.")]
Output = Annotated[str | None, option("--output", "Write a changed copy there, and leave the dataset as it is.", "DIR")]
Bins = Annotated[int | None, option("--bins", "How many levels: 4, unless set before.", "N")]
Prefer = Annotated[str | None, option("--prefer", "Which end gets the best level.", "lower|higher")]
By = Annotated[
    str | None, option("--by", "Bin within each task (the default), over all, or by a mark.", "task|none|MARK")
]
StoredLabels = Annotated[list[str] | None, option("--attr", "Stored labels, separated by commas.", "A[,B]")]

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


def with_robot_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out the command's `**robot` as options."""
    signature = inspect.signature(command)
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                list[str] | None if name in PER_ARM else str | None,
                option(flag(name), help, metavar or "|".join(CHOICES[name])),
            ],
        )
        for name, (help, metavar) in _ROBOT.items()
    ]
    parameters = [*list(signature.parameters.values())[:-1], *added]
    wrapper: Any = functools.wraps(command)(lambda **arguments: command(**arguments))
    wrapper.__signature__ = signature.replace(parameters=parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
