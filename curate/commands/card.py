"""The section of a dataset's card that describes its labels."""

from curate.commands.workspace import Workspace
from curate.dataset.hub.card import escaped
from curate.labels.label import MARK, Label, column_keys
from curate.labels.prompt import best_suffix


def label_section(space: Workspace, repo_id: str) -> str:
    """Leaves out the manifest's reasons, which can quote the user's machine."""
    if not space.labels:
        return ""
    lines = [
        "## Labels",
        "",
        "Written by curate. Each label is a column, with a second one, ending in `_level`, that bins it from 0 (worst)",
        "upwards. Level -1 is unranked, as for a failed episode. Level -2 is undefined, and its value is a filler.",
        "",
        "| Column | From | Per | Unit | Better | Levels | Binned | Edges, worst to best |",
        "|---|---|---|---|---|---|---|---|",
        *(f"| {' | '.join(map(escaped, _row(label)))} |" for label in space.labels.values()),
    ]
    by_episode = space.episode_labels.values()
    example = next((label for label in by_episode or space.labels.values() if label.name.isidentifier()), None)
    if example:
        key, best = column_keys(example.name)[1], int(example.levels.max())
        keep = f'lambda row: row["{key}"] >= {max(best, 0)}'
        call = f'datasets.load_dataset("{repo_id}", split="train").filter({keep})'
        if by_episode and space.dataset.version == "v3.0":
            call = f'LeRobotDataset("{repo_id}", episode_filter={keep})'
        lines += ["", "To keep only the best level:", "", "```python", call, "```"]
    if suffix := best_suffix(space.dataset.features):
        lines += ["", "The task texts carry the levels."]
        lines += [f'At inference, follow the task with a space and "{escaped(suffix)}".']
    return "\n".join(lines)


def _row(label: Label) -> list[str]:
    edges = "in meta/curate.json" if label.groups else "-"
    if len(label.groups) == 1:
        edges = ", ".join(f"{edge:.4g}" for edge in label.groups[0]["edges"]) or "-"
    settings = "".join(f", {key} {value}" for key, value in label.settings.items())
    return [
        column_keys(label.name)[0],
        "the author's marks" if label.producer == MARK else label.producer.replace(":", ": ") + settings,
        "frame" if label.per_frame else "episode",
        (label.unit or "-") + " (approximate)" * label.approximate,
        label.binning.prefer,
        f"0 to {label.binning.bins - 1}",
        "over all" if label.binning.by == "none" else f"by {label.binning.by}",
        edges,
    ]
