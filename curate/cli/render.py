"""Each command's result, as text or as JSON."""

import functools
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from curate.cli.text import number, print_json, say, shorten, table
from curate.episode_list import format_episodes
from curate.feedback import counted

if TYPE_CHECKING:
    from curate.commands.results import Results
    from curate.labels.label import Label

Record = dict[str, Any]

AT_EACH_END = 5
MOST_GROUPS = 6
MOST_REASONS = 10
MOST_TABLES = 3  # with more labels, each gets one line


def summary(results: "Results", as_json: bool) -> None:
    if as_json:
        return print_json(results.records)
    if len(results.labels) > MOST_TABLES:
        _overview(results)
    else:
        for label in results.labels:
            _outcomes(results) if label.name == "success" else _extremes(results, label)
            say()
    _unranked([record for record in results.records if record["reason"]])
    prompts(results)
    columns = [f"curate.{label.name}" for label in results.labels]
    if not results.written:
        say("Dry run: nothing was written.")
    elif columns:
        keys = [columns[0], f"{columns[0]}_level", *results.details.get("also", [])]
        named = f"{', '.join(keys[:-1])} and {keys[-1]}"
        what = named if len(columns) == 1 else f"{len(columns)} labels and their levels"
        say(f"Wrote {what} to {results.written}. `curate show` lists every episode.")


def prompts(results: "Results") -> None:
    if texts := results.details.get("prompts"):
        say("Levels are in the task text. At inference, ask for the best:", bold=True)
        for prompt in texts[:MOST_GROUPS]:
            say(f"  {prompt}")
        if more := texts[MOST_GROUPS:]:
            say(f"  and likewise for {len(more)} more")
        say()


def _outcomes(results: "Results") -> None:
    values = [record["success"] for record in results.records]
    say(f"success: {values.count(1)} succeeded, {values.count(0)} failed, {values.count(None)} not marked", bold=True)


def _meaning(label: "Label") -> str:
    settings = [f"{key.replace('_', ' ')} {value}" for key, value in label.settings.items() if key != "depends_on"]
    unit = ", ".join(filter(None, [label.unit, "approximate" * label.approximate, *settings]))
    return f"{label.name}{f' ({unit})' if unit else ''}: {label.binning.prefer} is better"


def _extremes(results: "Results", label: "Label") -> None:
    say(_meaning(label), bold=True)
    ranked = [record for record in results.ranked(label) if record[f"{label.name}_level"] >= 0]
    scale = f"{counted(len(ranked), 'episode')} ranked, from level 0 (worst) to {label.binning.bins - 1} (best)."
    if label.per_frame:
        say(f"  {scale} Each frame is binned within its stage; below are the episodes' means.")
    elif len(label.groups) == 1:
        say(f"  {scale} Bin edges: {_edges(label.groups[0])}")
    elif label.groups:
        say(f"  {scale} Bin edges by {label.binning.by}:")
        for group in label.groups[:MOST_GROUPS]:
            say(f"    {_edges(group)}  for {shorten(group['group'], 60)} ({group['episodes']})")
        if more := label.groups[MOST_GROUPS:]:
            say(f"    and {len(more)} more, in meta/curate.json")
    if ranked:
        cut = len(ranked) > 2 * AT_EACH_END + 1
        say()
        _table(
            results, [label], [*ranked[:AT_EACH_END], None, *ranked[-AT_EACH_END:]] if cut else ranked, ranked, False
        )


def _edges(group: Record) -> str:
    return ", ".join(map(number, group["edges"]))


def _overview(results: "Results") -> None:
    rows = []
    for label in results.labels:
        ranked = [str(r["episode_index"]) for r in results.ranked(label) if r[f"{label.name}_level"] >= 0]
        edges = (
            _edges(label.groups[0]) if len(label.groups) == 1 else f"{len(label.groups)} sets" if label.groups else "-"
        )
        ends = min(3, (len(ranked) + 1) // 2)
        unit = label.unit + " (approximate)" * label.approximate
        rows.append(
            [label.name, unit, label.binning.prefer, edges, ", ".join(ranked[:ends]), ", ".join(ranked[::-1][:ends])]
        )
    table(["label", "unit", "better", "bin edges, worst to best", "best episodes", "worst episodes"], rows, range(6))
    say()


def _table(results: "Results", labels: list["Label"], shown: list, ranked: list[Record], reasons: bool) -> None:
    """None among the records shown stands for those left out."""
    level = f"{labels[0].name}_level"
    ranks = {record["episode_index"]: str(rank) for rank, record in enumerate(ranked, 1) if record[level] >= 0}
    columns: list[tuple[str, Callable[[Record], str]]] = [
        ("rank", lambda record: ranks.get(record["episode_index"], "-")),
        ("episode", lambda record: str(record["episode_index"])),
    ]
    for label in labels:
        columns.append((label.name, functools.partial(lambda key, record: number(record[key]), label.name)))
        columns.append(("level", functools.partial(lambda key, record: str(record[key]), f"{label.name}_level")))
    numeric = len(columns)
    if len(set(results.tasks.values())) > 1:
        columns.append(("task", lambda record: shorten(results.tasks[record["episode_index"]], 50)))
    if reasons and any(record["reason"] for record in shown):
        columns.append(("reason", lambda record: record["reason"] or ""))
    rows = [
        [cell(record) for _, cell in columns] if record else ["...", *[""] * (len(columns) - 1)] for record in shown
    ]
    table([heading for heading, _ in columns], rows, range(numeric, len(columns)))


def _unranked(records: list[Record]) -> None:
    by_reason: dict[str, list[int]] = {}
    for record in records:
        by_reason.setdefault(record["reason"], []).append(record["episode_index"])
    if by_reason:
        say(f"Not ranked: {counted(len(records), 'episode')}", bold=True)
        rows = [[format_episodes(episodes, 8), reason] for reason, episodes in by_reason.items()]
        table(["", ""], rows[:MOST_REASONS] + [["...", "--json lists them all"]] * (len(rows) > MOST_REASONS), (0, 1))
        say()


def ranking(results: "Results", as_json: bool, csv: str | None) -> None:
    if as_json:
        return print_json(results.records)
    if csv:
        return say(f"Wrote {counted(len(results.records), 'episode')} to {csv}.")
    for label in results.labels:
        say(_meaning(label))
    say()
    ranked = results.ranked(results.labels[0])
    _table(results, results.labels, ranked, ranked, True)


def demo(results: "Results", as_json: bool) -> None:
    from curate.simulation.episodes import EPISODES, FLAWS

    if as_json:
        return print_json(results.records)
    say(f"Simulated {EPISODES} episodes of an SO-101 moving a cube. These have a flaw:", bold=True)
    table(["", ""], [[str(episode), flaw] for episode, flaw in FLAWS.items()], [1])
    say()
    summary(results, False)
    say()
    say("Next:", bold=True)
    for command in (
        f"cd {shlex.quote(str(results.written))}",
        "curate report",
        "curate show --by jerk",
        "curate inspect",
        "curate score --list",
    ):
        say(f"  {command}")


def attributes(as_json: bool) -> None:
    from curate.scorers.registry import installed

    fields = ("name", "unit", "prefer", "needs", "group", "description")
    listed = [{field: getattr(scorer, field) for field in fields} for scorer in installed().values()]
    for entry in listed:
        entry["unit"] = entry["unit"].replace("{joint}", "rad").replace("{motion}", "rad or m")
    if as_json:
        return print_json(listed)
    rows = [[e["name"] + " *" * (e["group"] == "roboeval"), e["unit"], e["prefer"], e["description"]] for e in listed]
    table(["attribute", "unit", "better", "what it measures"], rows, range(4))
    say()
    say("--attr roboeval scores those marked *; video, those that watch the cameras;")
    say("all, every other one that the dataset supports.")


def panel(name: str, episodes: list[int], deleted: bool, dry_run: bool, as_json: bool) -> None:
    if as_json:
        return print_json({"name": name, "episodes": episodes})
    title = "Deleted panel" if deleted else "Panel"
    say(f"{title} {name}: {format_episodes(episodes)} ({counted(len(episodes), 'episode')})")
    if dry_run:
        say("Dry run: nothing was written.")


def dropped(result: Record, as_json: bool) -> None:
    if as_json:
        return print_json(result)
    panels, pairs = (f"the panel {name}" for name in result["panels"]), (f"the {n} pairs" for n in result["pairs"])
    what = ", ".join([*result["labels"], *pairs, *panels, *result["weights"]])
    if not what:
        say("The dataset has no labels or panels.")
    else:
        say(f"Dropped {what} from {result['written']}." if result["written"] else f"Dry run: would drop {what}.")
    if result["saved"]:
        say("What you had entered yourself is saved. To restore it:")
        say(f"  curate mark {shlex.quote(result['written'])} --from {shlex.quote(result['saved'])}")


def inspection(report: Record, as_json: bool) -> None:
    if as_json:
        return print_json(report)
    say(report["path"], bold=True)
    success = report["success"]
    outcomes = ", ".join(f"{success[key]} {key}" for key in ("succeeded", "failed", "unknown") if success[key])
    sizes = ", ".join(counted(report[f"{noun}s"], noun) for noun in ("episode", "frame", "task"))
    clock = "irregular clock, so timestamps are used" if report["clock"] == "timestamps" else "regular clock"
    facts = {
        "dataset": f"LeRobot {report['version']}; {sizes}",
        "robot": report["robot_type"] or "not named",
        "time": f"{report['fps']:g} fps; {clock}",
        "success": outcomes + (f" (column {success['column']})" if success["column"] else ""),
        "cameras": ", ".join(camera["key"] for camera in report["cameras"]) or "none",
        "also moves": ", ".join(report["body"]),
        "options": ", ".join(f"{name} = {value}" for name, value in report["options"].items()),
        "labels": ", ".join(report["labels"]),
        "panels": "; ".join(f"{name} = {format_episodes(episodes, 12)}" for name, episodes in report["panels"].items()),
    }
    table(["", ""], [[key, value] for key, value in facts.items() if value], (0, 1))
    for arm in report["arms"]:
        say()
        title = arm["side"] if "arm" in arm["side"] else f"{arm['side']} arm".strip()
        say(f"{title.capitalize()}, from {arm['evidence']}", bold=True)
        rows = []
        for name, part in arm.items():
            if isinstance(part, dict):
                rows += [[name, part["channels"]], ["", f"{part['reading'] or 'not settled'}: {part['evidence']}"]]
        table(["", ""], rows + [["kinematics", arm.get("kinematics", "")]] * ("kinematics" in arm), (0, 1))
    say()
    say("Faults" if report["faults"] else "No faults found", bold=True)
    for fault in report["faults"]:
        say(f"  - {fault}")
    say()
    _unranked(report["unranked"])
    say("Can be scored", bold=True)
    say(f"  {', '.join(report['attributes'])}")
    by_reason: dict[str, list[str]] = {}
    for name, reason in report["unavailable"].items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        say("Cannot be scored", bold=True)
    for reason, names in by_reason.items():
        say(f"  {', '.join(names)}: {reason}")
