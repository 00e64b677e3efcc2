"""What a push would change, and what it would overwrite. Nothing here writes to the Hub or to the dataset."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from curate.dataset.columns import Rows
from curate.dataset.files import read_json, stamp
from curate.dataset.footage import find_videos
from curate.dataset.hub import card, compare
from curate.dataset.hub.contents import ATTRIBUTES, CARD, is_content, is_paper, left_out, publishable
from curate.dataset.hub.record import LAST, MAIN, known_commits, marks, sidecars_held
from curate.dataset.hub.remote import Remote, Tree, same_bytes
from curate.dataset.layout import INFO, Dataset
from curate.dataset.sidecar import rebound
from curate.dataset.transaction import WORK
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import track


class Plan:
    def __init__(
        self, dataset: Dataset, rows: Rows, remote: Remote, branch: str, section: str, scratch: Path, unfetched: Tree
    ) -> None:
        """`unfetched` are files of a working copy's source that a dry run counts on without downloading them."""
        self.dataset, self._rows, self._remote, self._scratch = dataset, rows, remote, scratch
        self._branch = branch if branch in remote.branches else MAIN
        self.parent = remote.branches.get(self._branch)
        self._tree = tree = remote.tree(self.parent)
        self._first = not any(map(is_content, tree))
        self._mirror = scratch / "theirs"

        local = publishable(dataset.root)
        self._marks = marks(dataset.root, local)
        self._stamps = {path: stamp(path) for path in local.values()}
        self.videos = find_videos(dataset, rows.position, [*local, *unfetched])
        used = set(self.videos.values())

        def wanted(name: str) -> bool:
            if is_paper(name):  # the repository's own win, but for the stock .gitattributes of a new one
                return name not in tree or (name == ATTRIBUTES and self._first)
            return name in used if name.startswith("videos/") else is_content(name)

        files = {name: path for name, path in local.items() if wanted(name)}
        for name in [name for name in files if name.startswith("scores/")]:
            if path := rebound(files.pop(name), remote.id, scratch / name):
                files[name] = path
        papers = [name for name in local if is_paper(name) and name in tree and same_bytes(local[name], tree[name])]
        self.left_out = [name for name in left_out(dataset.root, {*files, *papers}) if name != f"{WORK}/"]
        files[CARD] = self._card(files.get(CARD), section)
        self.upload = {
            name: path
            for name, path in track(files.items(), "Comparing", len(files), "file")
            if name not in tree or not same_bytes(path, tree[name])
        }
        later = {name: file for name, file in unfetched.items() if wanted(name) and name not in files}
        self.to_fetch = {n: file.size for n, file in later.items() if n not in tree or tree[n].blob_id != file.blob_id}
        self._ours = {*files, *later}

    def _card(self, local: Path | None, section: str) -> Path:
        if CARD in self._tree:
            self._remote.download(self.parent, [CARD], self._mirror)
            local = self._mirror / CARD
        try:
            text = local.read_bytes().decode() if local else card.new_card(self._remote.id)
        except UnicodeDecodeError as error:
            raise CurateError(f"{CARD} is not UTF-8, which the Hub requires. Save it in that encoding.") from error
        if self._first or CARD not in self._tree:
            text = card.with_front_matter(text)
        (self._scratch / CARD).write_bytes(card.with_section(text, section).encode())
        return self._scratch / CARD

    @cached_property
    def _theirs_only(self) -> list[str]:
        return [name for name in self._tree if is_content(name) and name not in self._ours]

    @cached_property
    def _replaced(self) -> list[str]:
        return [name for name in [*self.upload, *self.to_fetch] if is_content(name) and name in self._tree]

    @cached_property
    def _frames_differ(self) -> bool:
        return any(name.startswith("data/") for name in [*self._replaced, *self._theirs_only])

    @cached_property
    def _comparison(self) -> Dataset | str:
        """Their dataset if its episodes are all ours too; otherwise what they have instead."""
        if INFO not in self._tree:
            return "files of another kind of dataset"
        self._remote.download(self.parent, [INFO], self._mirror)
        total = _declared_frames(self._mirror)
        if total > max(self._rows.offsets[-1], _declared_frames(self.dataset.root)):  # spares the download
            return f"more frames ({total:,} against {self._rows.offsets[-1]:,})"
        tables = [name for name in self._tree if is_content(name) and name.startswith(("meta/", "data/"))]
        differing = {*self._replaced, *self._theirs_only}
        self._remote.download(self.parent, differing.intersection(tables) - {INFO}, self._mirror)
        for name in set(tables) - differing - {INFO}:
            (self._mirror / name).parent.mkdir(parents=True, exist_ok=True)
            (self._mirror / name).symlink_to(self.dataset.root / name)
        try:
            theirs = Dataset(self._mirror)
            return (self._frames_differ and compare.other_episodes(theirs, self.dataset)) or theirs
        except CurateError as error:
            return f"a dataset that curate cannot read ({str(error).split('. ')[0].replace(f'{self._mirror}/', '')})"

    @cached_property
    def _borrowed(self) -> dict[tuple[str, int], str | None]:
        """The videos that are absent here, but that the repository holds for the very same episodes."""
        absent = [place for place, name in self.videos.items() if not name]
        if not absent or isinstance(theirs := self._comparison, str):
            return {}
        held = find_videos(theirs, theirs.listed_episodes, self._theirs_only)

        def cut(dataset: Dataset, key: str, episode: int) -> dict:
            row = dataset.listed_episodes.get(episode, {})
            return {name: value for name, value in row.items() if name.startswith(f"videos/{key}/")}

        return {at: held[at] for at in absent if held.get(at) and cut(theirs, *at) == cut(self.dataset, *at)}

    @cached_property
    def missing_videos(self) -> str:
        """The videos that the published dataset would lack, in words."""
        missing = [place for place, name in self.videos.items() if not name and place not in self._borrowed]
        episodes = format_episodes({episode for _, episode in missing}, 12)
        return f"{', '.join(sorted({key for key, _ in missing}))} in episodes {episodes}" if missing else ""

    @cached_property
    def delete(self) -> list[str]:
        """While its episodes stay, so do sidecars that this copy never had, and videos that ours do not replace."""
        if not self._theirs_only or isinstance(theirs := self._comparison, str):
            return self._theirs_only
        held = find_videos(theirs, theirs.listed_episodes, self._theirs_only)
        gone = set(held.values()) - set(self._borrowed.values())
        gone |= sidecars_held(self.dataset.root, self._remote.id, self._branch)  # removed here, as by `drop --all`
        return [name for name in self._theirs_only if name in gone or name.startswith(("meta/", "data/"))]

    def conflicts(self) -> list[str]:
        """What the repository has that the push would overwrite. Each completes "It has ..."."""
        if self._first:
            return [_some(foreign)] if (foreign := [name for name in self._tree if _is_foreign(name)]) else []
        touched = [*self._replaced, *self.delete]
        known = known_commits(self.dataset.root, self._remote.id)
        changes = any(map(is_content, [*self.upload, *self.to_fetch, *self.delete]))
        bases = {known.get(self._branch) or known.get(MAIN), known.get(LAST)}
        seen = changes and any(self._unchanged_since(commit, touched) for commit in bases if commit)
        found = []
        if changes and not seen and self._branch in known:
            found.append(f"commits newer than {known[self._branch][:8]}, which this copy builds on")
        if not touched:
            return found
        if isinstance(theirs := self._comparison, str):
            return [*found, theirs]
        if not seen:  # with no record of where the copy came from, it must hold all that they do
            other = compare.other_columns(theirs, self.dataset) if self._frames_differ else []
            other += compare.other_metadata(theirs, self.dataset)
            other += compare.other_files(touched, self._mirror, self.dataset.root)
            found += [f"its own {_some(dict.fromkeys(other))}"] if other else []
        return found

    def _unchanged_since(self, commit: str, touched: list[str]) -> bool:
        """Edits to the card or to sidecars that the push leaves alone do not count, nor does a merge of our own."""
        former = self._tree if commit == self.parent else self._remote.former_tree(commit)
        at_stake = {*touched, *self.upload}

        def content(tree: Tree) -> dict[str, str]:
            names = [name for name in tree if is_content(name) and (name in at_stake or not name.startswith("scores/"))]
            return {name: tree[name].blob_id for name in names}

        return former is not None and content(former) == content(self._tree)

    def marks(self, unsent: Collection[str]) -> dict[str, list[int]]:
        """Of the local files that the repository holds, as they were when they were read."""
        return {name: self._marks[name] for name in self._ours.difference(unsent) if is_content(name)}

    def require_unchanged(self) -> None:
        """Other programs do not know curate's lock."""
        self.dataset.require_unchanged()
        if changed := [path for path, before in self._stamps.items() if stamp(path) != before]:
            raise CurateError(f"{changed[0]} changed during the push, so it was not committed. Run the command again.")


def _is_foreign(name: str) -> bool:
    return not is_paper(name) and not name.startswith(".")


def _declared_frames(root: Path) -> int:
    try:
        total = read_json(root / INFO).get("total_frames")
    except CurateError:
        return 0
    return total if isinstance(total, int) else 0


def _some(names: Collection[str], most: int = 6) -> str:
    return ", ".join(list(names)[:most]) + f" and {len(names) - most} more" * (len(names) > most)
