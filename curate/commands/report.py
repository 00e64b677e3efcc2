import os
import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, overload

from curate.commands.reporting.session import Session, Snapshot
from curate.dataset.locate import Source, locate
from curate.episode_list import EpisodeList, parse_episodes
from curate.errors import CurateError
from curate.feedback import note

if TYPE_CHECKING:
    from curate.commands.reporting.server import Server

MAX_MB = 18  # as an attachment, it grows to the 25 MB that mail servers take
PORTS = range(20_000, 30_000)


@overload
def report(dataset: Source = ".", *, port: int | None = None, browser: bool = True, wait: bool = True) -> "Server": ...
@overload
def report(
    dataset: Source = ".", *, output: Source, episodes: EpisodeList | None = None, max_mb: float | None = None
) -> Path: ...
def report(
    dataset: Source = ".",
    *,
    output: Source | None = None,
    episodes: EpisodeList | None = None,
    max_mb: float | None = None,
    port: int | None = None,
    browser: bool = True,
    wait: bool = True,
) -> "Server | Path":
    """Serve the review page on loopback and open it or, with `output`, write it as one read-only file.

    It serves until interrupted. With `wait=False`, as in a notebook, it returns a server with `.url` and `.close()`.
    The file has plots and footage of `episodes`, or else of as many as fit in `max_mb` megabytes. Its path is returned.
    """
    if output is not None:
        if port is not None:
            raise CurateError("Give either --output or --port.")
        return _write(dataset, Path(os.path.expanduser(output)), episodes, MAX_MB if max_mb is None else max_mb)
    if episodes is not None or max_mb is not None:
        raise CurateError("--episodes and --max-mb say what goes into a file. Add --output FILE.html.")
    if port is not None and not 0 <= port <= 65_535:
        raise CurateError(f"--port takes a number up to 65535; got {port}.")
    from curate.commands.reporting.server import Server

    session = Session(dataset)
    # A browser keeps unsaved marks by port, so a dataset has the same one each time.
    server = Server(session, port, PORTS[int(session.key, 16) % len(PORTS)])
    if browser:  # it starts while the frames are read; some do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    with ExitStack() as on_failure:
        on_failure.enter_context(server)
        session.overview()
        on_failure.pop_all()
    if wait:
        note(f"The report is at {server.url}")
        server.wait()
    return server


def _write(dataset: Source, path: Path, episodes: EpisodeList | None, max_mb: float) -> Path:
    from curate.commands.reporting.export import export, require_report_path

    if not 0 < max_mb <= 500:  # browsers hold no longer string
        raise CurateError(f"--max-mb takes a number up to 500; got {max_mb:g}.")
    root = locate(dataset)
    require_report_path(path, root)
    snapshot = Snapshot(root)
    export(snapshot, path, None if episodes is None else parse_episodes(episodes, snapshot.space.rows.position), max_mb)
    return path.absolute()
