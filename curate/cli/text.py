"""Plain text for terminals and pipes."""

import json
import re
from collections.abc import Collection, Sequence

import click


def plain(text: str) -> str:
    """Task texts and names come from the dataset: they must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda match: repr(match[0])[1:-1], text)


def say(text: str = "", bold: bool = False) -> None:
    click.secho(plain(text), bold=bold or None)


def print_json(content: object) -> None:
    click.echo(json.dumps(content, allow_nan=False))


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: Collection[int] = ()) -> None:
    """Never wraps or cuts a cell. Columns are aligned right, except those in `left`."""
    cells = [[plain(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  " + "  ".join(f"{{:{'<' if place in left else '>'}{width or 1}}}" for place, width in enumerate(widths))
    heading, *lines = (layout.format(*row).rstrip() for row in cells)
    if heading:
        say(heading, bold=True)
    click.echo("\n".join(lines))
