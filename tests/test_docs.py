"""The manual's examples run, in order, on the demo's data, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import curate
from curate.cli.app import app

PROJECT = Path(__file__).parents[1]

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
# These need a server, a cluster or another robot, and have tests of their own. Here they must only parse.
ELSEWHERE = re.compile(r"curate push|--endpoint|--ray|--joints|task_progress|curate report(?!.*--output)|curate demo")


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (line.strip() for block in blocks(page, "sh") for line in re.split(r"\n|&&", block))
    return [line for line in lines if line.startswith("curate ")]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    curate.demo(folder / "pick-cube")
    curate.panel(folder / "pick-cube", "clean_panel", "0-2,4-6,8-10,12")
    (folder / "operators.csv").write_text("episode,operator\n" + "".join(f"{n},{n % 2}\n" for n in range(24)))
    curate.mark(folder / "pick-cube", file=folder / "operators.csv")
    curate.demo(folder / "rollouts", seed=1)
    curate.drop(folder / "rollouts", all=True)
    (folder / "pick-cube/ratings.csv").write_text(blocks(PROJECT / "docs/labels.md", "csv")[0])
    return folder


@pytest.fixture
def quick_models(random_weights, monkeypatch):
    monkeypatch.setattr("curate.vision.encoder.DEFAULT", "test_resnet")
    monkeypatch.setattr("curate.commands.gradients.STEPS", 10)
    monkeypatch.setattr("curate.commands.influence.SAMPLES_A_SECOND", (2, 2))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands(page, desk, quick_models, tmp_path, monkeypatch):
    folder = shutil.copytree(desk, tmp_path / "desk")
    for line in commands(page):
        words = shlex.split(line, comments=True)[1:]
        monkeypatch.chdir(folder if {"pick-cube", "rollouts"} & {*words} else folder / "pick-cube")
        if ELSEWHERE.search(line) or (page.name == "judge.md" and "--by return" in line):
            app.commands[words[0]].make_context(words[0], words[1:])
        else:
            assert not app.main(words, standalone_mode=False), line


@pytest.mark.parametrize("name", ["attributes", "labels", "influence"])
def test_the_python(name, desk, quick_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(desk / "pick-cube", "my-dataset")
    scope = {"curate": curate, "torch": pytest.importorskip("torch")}
    for block in blocks(PROJECT / f"docs/{name}.md", "python"):
        exec(block, scope)
    scorers = [scope[key] for key in ("clearance", "glare", "odd_start") if name == "attributes"]
    assert (curate.score("my-dataset", scorers) if scorers else curate.show("my-dataset")).iloc[0, 1:-1].notna().any()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
