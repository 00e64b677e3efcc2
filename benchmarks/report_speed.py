"""How soon the review page is usable, and how quickly it answers, in headless Chromium.

uv run python -m benchmarks.report_speed
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.corpus import generate
from benchmarks.timing import compile_everything, run

ATTRIBUTES = "jerk,speed,path_length,idle_start,idle_end,pauses"
# Episodes, and frames in each.
DATASETS = {"2,000": (2000, 500), "50,000": (50_000, 100)}
CURATE = [sys.executable, "-m", "curate"]

# From the action until the frame after the one that shows its result.
TIMED = """async ([action, done]) => {
  const frame = () => new Promise((next) => requestAnimationFrame(() => setTimeout(next)));
  const started = performance.now();
  (0, eval)(action);
  do await frame(); while (!(0, eval)(done));
  return (performance.now() - started) / 1000;
}"""

# Notes when each selector first has a match.
WATCH = """(selectors) => {
  window.arrived = {};
  const observer = new MutationObserver(() => {
    for (const [name, selector] of Object.entries(selectors))
      if (document.querySelector(selector)) arrived[name] ??= Date.now() / 1000;
    if (Object.keys(arrived).length == Object.keys(selectors).length) observer.disconnect();
  });
  observer.observe(document, { subtree: true, childList: true, attributeFilter: ["aria-busy"] });
}"""


def press(key):
    return f"document.body.dispatchEvent(new KeyboardEvent('keydown', {{key: '{key}', bubbles: true}}))"


def choose(place):
    return f"{{const s = $('#filters [aria-label=Show]'); s.value = {place}; s.onchange()}}"


ARRIVALS = {
    "table": ".rows .table-row",
    "charts": ".histogram .main-svg",
    "flagged episodes": "#flagged[aria-busy=false]",
}
PLOTTED = "$('#lanes .scatterlayer .trace') && !$('#episode.loading')"
ACTIONS = {
    "sort by jerk": ("$('.table-heading > :nth-child(4) button').click()", "true"),
    "scroll to the middle": ("$('#table').scrollTop = $('#table').scrollHeight / 2", "true"),
    "filter": (choose(6), "$('.chip')"),
    "open an episode, until its plots": (press("Enter"), PLOTTED),
    "next episode, until its plots": (press("j"), PLOTTED),
    "mark": (press("f"), "$('#unsaved')"),
    "save, until the new levels show": ("$('#save').click()", "$('#save').textContent == 'Saved'"),
}


@contextmanager
def opened(browser, root):
    """Yields the page, and the seconds until each of its parts showed."""
    page = browser.new_context(viewport={"width": 1440, "height": 900}, bypass_csp=True).new_page()
    page.set_default_timeout(600_000)
    page.add_init_script(f"({WATCH})({json.dumps(ARRIVALS)})")
    started = time.time()  # the clock that the browser has too
    env = os.environ | {"BROWSER": "echo %s"}  # the address comes out when the command opens a browser
    with subprocess.Popen([*CURATE, "report", root], stdout=subprocess.PIPE, env=env, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            moments = {"opening the browser": time.time()}
            page.goto(url, wait_until="commit")
            page.wait_for_function(f"Object.keys(window.arrived ?? {{}}).length == {len(ARRIVALS)}", polling=200)
            arrived = page.evaluate("arrived")
            moments |= {name: arrived[name] for name in ARRIVALS}
            yield page, {f"command to {name}": moment - started for name, moment in moments.items()}
        finally:
            page.context.close()
            server.send_signal(signal.SIGINT)


def visit(browser, root):
    with opened(browser, root) as (page, seconds):
        page.evaluate("() => { window.$ = (selector) => document.querySelector(selector) }")
        for name, action in ACTIONS.items():
            page.wait_for_timeout(1000)
            seconds[name] = page.evaluate(TIMED, action)
    with opened(browser, root) as (_, again):
        return seconds | {"command to flagged episodes, the next time": again["command to flagged episodes"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--keep", type=Path, help="A folder in which the generated datasets are kept for the next run.")
    arguments = parser.parse_args()
    compile_everything()
    columns = {}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in arguments.sizes:
            source, copy = (arguments.keep or Path(scratch)) / name.replace(",", ""), Path(scratch, "copy")
            if not source.exists():
                run([*CURATE, "score", generate(source, *DATASETS[name]), "--attr", ATTRIBUTES])
            runs = []
            for _ in range(arguments.repeats):
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(source, copy)
                os.environ["CURATE_CACHE"] = tempfile.mkdtemp(dir=scratch)  # or the last run's list would be kept
                runs.append({"`curate show`, for comparison": run([*CURATE, "show", copy])[0]} | visit(browser, copy))
            columns[name] = {job: statistics.median(each[job] for each in runs) for job in runs[0]}
    print(f"| Seconds | {' | '.join(f'{name} episodes' for name in columns)} |\n|{'---|' * (len(columns) + 1)}")
    for job in runs[0]:
        print(f"| {job} | {' | '.join(f'{column[job]:.2f}' for column in columns.values())} |")


if __name__ == "__main__":
    main()
