"""Imports follow the flow of the data."""

import ast
from pathlib import Path

import pytest

import curate

PACKAGE = Path(curate.__file__).parent
LABELERS = {"scorers", "influence", "progress", "preference"}
BARRED = {"cli": set(), "commands": {"cli"}, "dataset": {"cli", "commands", "robot", "labels", "review", *LABELERS}}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("part", sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py")))
def test_no_import_runs_against_the_flow(part):
    barred = tuple(f"curate.{name}." for name in BARRED.get(part, {"cli", "commands"}))
    files = list((PACKAGE / part).rglob("*.py"))
    assert files and not [(path.name, name) for path in files for name in imported(path) if name.startswith(barred)]
