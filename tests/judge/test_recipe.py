import subprocess
import sys
from pathlib import Path

import pandas as pd

# One process, since importing torch and the simulator is most of the cost.
SCRIPT = """
import argparse, runpy, sys
import pytest
sys.path.insert(0, sys.argv.pop(1))
from spear_world import cue_weights
assert cue_weights('{"approach": 2, "open": -0.5}') == {"approach": 2, "open": -0.5}
for reply in ('{"goal": 1}', '{"approach": "print(1)"}', '{"approach": NaN}', '{"approach": 0}', "[1]", "import os"):
    pytest.raises(argparse.ArgumentTypeError, cue_weights, reply)
stalled = runpy.run_path(f"{sys.path[0]}/spear.py", run_name="__main__")["stalled"]
assert not stalled(list(range(40)), 10) and stalled([*range(20), *[20] * 20], 10)
"""


def test_the_quick_recipe_runs_every_method_and_switches_rewards(tmp_path):
    recipes = Path(__file__).parents[2] / "recipes"
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, recipes, "--quick"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (file,) = tmp_path.glob("runs/*/rollouts.csv")
    last = pd.read_csv(file).groupby("method").last()
    assert last.queries.to_dict() == {"SPEAR": 10, "no warm-up": 10, "random queries": 10, "warm-up alone": 0}
    assert last.switch["no warm-up"] == 0 < last.switch["SPEAR"] and pd.isna(last.switch["warm-up alone"])
