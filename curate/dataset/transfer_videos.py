"""The footage of episodes that are being copied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from curate.dataset.builder import Builder
from curate.dataset.columns import Piece
from curate.dataset.footage import video_files
from curate.dataset.layout import Dataset
from curate.dataset.video import Cut, cut_video, frame_at
from curate.dataset.write import run_jobs
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import counted, note


@dataclass
class _File:
    """A new video file: consecutive episodes whose frames follow one another in one source file."""

    source: Path | None
    ranges: list[tuple[int, int]] = field(default_factory=list)
    rows: list[dict] = field(default_factory=list)
    target: Path = Path()
    cut: Cut | None = None

    def write(self) -> None:
        assert self.source
        again = self.cut is not None
        self.target.unlink(missing_ok=True)
        self.cut = cut_video(self.source, self.ranges, self.target, convert=again)


def transfer_videos(source: Dataset, pieces: Sequence[Piece], rows: list[dict], builder: Builder) -> None:
    """`rows` are the pieces' new rows of metadata."""
    videos = video_files(source, [piece.episode for piece in pieces])
    cameras = {
        key: _plan(source, key, videos[key], pieces, rows, builder) for key in videos if key in builder.info["features"]
    }
    files = [file for own in cameras.values() for file in own]
    run_jobs([file.write for file in files], "Cutting videos")
    for key, own in cameras.items():
        _unify_codec(key, own, builder)
    cuts = [(file, file.cut) for file in files if file.cut]
    for file, cut in cuts:
        drift = 0.4 / sum(row["length"] for row in file.rows) if builder.v3 else 0.02  # v3 finds frames by the clock
        if abs(cut.frame_rate / source.fps - 1) > drift:
            raise CurateError(
                f"{file.source} runs at {cut.frame_rate:.6g} fps and the dataset at {source.fps:g}, so its frames "
                "cannot be matched to the rows. Correct the fps in meta/info.json, or convert the video."
            )
    if redone := sum(cut.reencoded for _, cut in cuts):
        how = "without loss, which takes more room" if all(cut.exact for _, cut in cuts) else "with some loss"
        note(f"Where cuts fell between keyframes, {counted(redone, 'video frame')} had to be encoded again, {how}.")


def _plan(
    source: Dataset, key: str, paths: dict[int, Path], pieces: Sequence[Piece], rows: list[dict], builder: Builder
) -> list[_File]:
    if absent := [piece.episode for piece in pieces if piece.episode not in paths]:
        which = f"episodes {format_episodes(absent, 12)}" if paths else "these episodes"
        note(f"{key} has no video of {which}, so the result lacks them too.")
    files: list[_File] = []
    for piece, row in zip(pieces, rows, strict=True):
        path, first = paths.get(piece.episode), 0
        if path and source.version == "v3.0":
            seconds = source.listed_episodes[piece.episode].get(f"videos/{key}/from_timestamp")
            if not isinstance(seconds, int | float) or not 0 <= seconds < float("inf"):
                raise CurateError(
                    f"The metadata does not say where in {path} episode {piece.episode} starts. Repair it."
                )
            first = frame_at(path, seconds)
        joins = builder.v3 and files and files[-1].source == path
        if not joins or (path and files[-1].ranges[-1][1] > first + piece.start):
            files.append(_File(path))
        files[-1].ranges.append((first + piece.start, first + piece.stop))
        files[-1].rows.append(row)
    for file in files:
        file.target = builder.video_file(key, file.rows)
    return [file for file in files if file.source]


def _unify_codec(key: str, files: list[_File], builder: Builder) -> None:
    """lerobot's merge joins a camera's files into one track, so if a cut had to change the codec, all must."""
    converted = next((file.cut.codec for file in files if file.cut and file.cut.converted), None)
    if converted and not builder.base:
        run_jobs([file.write for file in files if file.cut and file.cut.codec != converted], "Converting videos")
        feature = builder.info["features"][key]
        details = {
            k: v | {"video.codec": converted} for k, v in feature.items() if isinstance(v, dict) and "video.codec" in v
        }
        builder.info["features"][key] = feature | details
        note(f"{key} is now {converted}, since its own codec cannot be cut without loss.")
