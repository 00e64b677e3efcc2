from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.locate import Source
from curate.episode_list import EpisodeList, format_episodes, parse_episodes
from curate.errors import CurateError, did_you_mean
from curate.feedback import counted, note
from curate.labels.label import require_name


def panel(
    dataset: Source,
    name: str,
    episodes: EpisodeList | None = None,
    *,
    delete: bool = False,
    dry_run: bool = False,
    output: Source | None = None,
) -> list[int]:
    """Name a set of trusted episodes, replacing any panel of that name. Without `episodes`, look the panel up.

    Returns the panel's episodes under their present numbers.
    """
    require_name(name, "panel")
    if delete and episodes is not None:
        raise CurateError("Give either --episodes or --delete.")
    with open_workspace(dataset, dry_run or (episodes is None and not delete), output) as space:
        space.read()
        panels = space.manifest.panels
        if episodes is not None:
            chosen = parse_episodes(episodes, space.rows.position)
            replaced = members(space, name) if name in panels else chosen
            panels[name] = [space.identities.reference(episode) for episode in chosen]
        else:
            chosen = replaced = members(space, name)
            if delete:
                del panels[name]
        space.save()
    if replaced != chosen:
        note(f"The panel {name} held {format_episodes(replaced)} before.")
    space.screen()
    for episode in [] if delete else chosen:
        if reason := space.unranked[space.rows.position[episode]]:
            note(f"Episode {episode} is in the panel, but {reason}.")
    return chosen


def members(space: Workspace, name: str) -> list[int]:
    panels = space.manifest.panels
    if name not in panels:
        raise CurateError(
            f"There is no panel {name}.{did_you_mean(name, panels)} Make it with `curate panel {name} --episodes 0-9`."
        )
    found = space.identities.find(panels[name])
    if gone := found.count(None):
        note(f"The dataset no longer has {counted(gone, 'episode')} of the panel {name}.")
    return sorted(episode for episode in found if episode is not None)
