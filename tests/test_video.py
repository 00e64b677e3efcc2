"""Cut videos hold the kept frames, unchanged and on time, and nothing else."""

import errno
import itertools
import os
import subprocess
import sys
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext

from curate.dataset.video import cut as cutting
from curate.dataset.video import cut_video, frame_at, index
from curate.dataset.video.encode import ENCODERS, Encoder
from curate.errors import CurateError
from tests.support import shared
from tests.videos import KINDS, decode, pictures, seek, write_video

LENGTH = 96
AWKWARD = [(3, 31), (37, 38), (41, 70), (72, 95)]
SPLICED = [kind for kind in KINDS if kind not in ("h264_open", "mpeg4", "mpeg4_b", "vp9")]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")

    @cache
    def make(kind, height=64, width=96):
        return write_video(folder / f"{kind}-{height}.mp4", pictures(LENGTH, height, width), kind)

    return make


@pytest.fixture
def target(tmp_path):
    return tmp_path / "new" / "a:b" / "cut.mp4"


def kept(source, ranges):
    frames = decode(source)[1]
    return np.concatenate([frames[start:stop] for start, stop in ranges])


def assert_holds(path, frames, rate=30):
    times, found = decode(path)
    assert np.array_equal(found, frames)
    assert np.abs(times - np.arange(len(frames)) / rate).max() < 1e-5
    order = np.random.default_rng(0).permutation(len(frames))
    assert np.array_equal(seek(path, order / rate), frames[order])


def check(source, ranges, target, rate=30):
    cut = cut_video(source, ranges, target)
    frames = kept(source, ranges)
    assert (cut.exact, cut.frame_rate) == (True, rate)
    assert_holds(target, frames, rate)
    assert coded_frames(target) == len(frames)
    assert os.listdir(target.parent).count(f".{target.name}.partial") == 0
    return cut


def coded_frames(path):
    """Every picture in the file, shown or not."""
    with av.open(str(path), options={"ignore_editlist": "1"}) as container:
        stream = container.streams.video[0]
        packets = [packet for packet in container.demux(stream) if packet.size]
        if stream.codec.canonical_name != "av1":
            return len(packets)
        split = BitStreamFilterContext("av1_frame_split", stream)
        # An order to show a frame that was sent earlier takes three bytes.
        return sum(part.size > 5 for packet in packets for part in split.filter(packet))


def remux(source, target, shift=0, **options):
    with av.open(str(source)) as old, av.open(str(target), "w", container_options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in old.demux(video=0):
            if packet.size:
                ticks = shift * packet.duration
                packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
                new.mux(packet)
    return target


@pytest.mark.parametrize("kind", KINDS)
def test_cuts_between_keyframes_keep_every_pixel(video, target, kind):
    cut = check(video(kind), AWKWARD, target)
    assert cut.reencoded < 40 if kind in SPLICED else cut.reencoded == 81
    with av.open(str(target)) as container:
        assert cut.codec == container.streams.video[0].codec.canonical_name
    assert cut.codec == ("h264" if "mpeg4" in kind else av.Codec(KINDS[kind][0], "w").canonical_name)


@pytest.mark.parametrize("kind", ["av1_long", "h264_b", "hevc_open"])
def test_a_cut_can_fall_anywhere_and_be_cut_again(video, tmp_path, kind):
    for shift in range(12):
        once = tmp_path / f"{shift}.mp4"
        check(video(kind), [(shift, 25 + shift), (47 + shift, 74 + shift)], once)
    check(once, [(1, 20), (22, 50)], tmp_path / "twice.mp4")


@pytest.mark.parametrize(
    ("kind", "ranges", "reencoded"),
    [
        ("av1", [(2, 11), (20, 30)], 0),
        ("av1", [(3, 11), (11, 15), (21, 30)], 2),
        ("h264", [(10, 25), (50, 51)], 0),
        ("h264", [(7, 25)], 3),
        ("h264_b", [(24, 33)], 0),  # I BBBP BBBP
        ("h264_b", [(24, 35)], 2),
        ("h264_open", [(0, 49)], 0),
        ("hevc_open", [(12, 49), (60, 73)], 0),
        ("mpeg4", [(12, 30), (48, 60)], 0),
        ("mpeg4_b", [(12, 31), (48, 61)], 0),
        ("vp9", [(12, 36), (48, 96)], 0),
    ],
)
def test_only_what_the_cut_forces_is_reencoded(video, target, kind, ranges, reencoded):
    assert check(video(kind), ranges, target).reencoded == reencoded


def test_an_open_gop_is_joined_across_a_wrap_of_its_frame_counter(tmp_path, target):
    source = write_video(tmp_path / "a.mp4", pictures(300), "hevc_open")
    assert check(source, [(0, 25), (180, 205), (264, 289)], target).reencoded == 0


@pytest.mark.parametrize("kind", ["av1", "av1_10bit", "h264_444", "depth", "mpeg4"])
def test_odd_sizes(video, target, kind):
    assert check(video(kind, 65, 97), AWKWARD, target).reencoded < (82 if kind == "mpeg4" else 30)


@pytest.mark.parametrize("encoder", ["libsvtav1", "libx264", "libx265"])
def test_colour_settings_carry_over(tmp_path, target, encoder):
    options = {"color_range": "pc", "colorspace": "bt709", "chroma_sample_location": "topleft"}
    options |= {"g": "10"} | ({"x265-params": "log-level=none"} if encoder == "libx265" else {})
    source = write_video(tmp_path / "a.mp4", pictures(30), (encoder, "yuv420p10le", options))
    assert 0 < check(source, [(5, 30)], target).reencoded <= 5


@pytest.mark.parametrize("kind", ["h264_b", "hevc_open"])
def test_splices_survive_a_decoder_with_frame_threads(video, target, kind):
    cut_video(video(kind), [(0, 20), *AWKWARD[1:]], target)
    with av.open(str(target)) as container:
        stream = container.streams.video[0]
        stream.thread_type, stream.thread_count = "FRAME", 4
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)]
    assert np.array_equal(frames, kept(video(kind), [(0, 20), *AWKWARD[1:]]))


@pytest.mark.parametrize(("name", "rate"), [("g1_v21", 30), ("cr5_v21", 10), ("gr1_sim_v20", 20)])
def test_real_videos(target, name, rate):
    source = min(shared(f"data/{name}").rglob("*.mp4"))
    cut = cut_video(source, [(0, 14), (23, 47)], target)
    assert 0 < cut.reencoded < 38
    assert_holds(target, kept(source, [(0, 14), (23, 47)]), rate)


def test_a_whole_file_is_linked_through_a_symlink(video, tmp_path, target):
    (tmp_path / "link.mp4").symlink_to(video("h264_b"))
    assert check(tmp_path / "link.mp4", [(0, 50), (50, LENGTH)], target).reencoded == 0
    assert target.samefile(video("h264_b")) and not target.is_symlink()


def test_convert_gives_a_whole_file_the_codec_of_its_cut_neighbours(video, target):
    cut = cut_video(video("mpeg4"), [(0, LENGTH)], target, convert=True)
    assert (cut.codec, cut.reencoded, cut.exact) == ("h264", LENGTH, True)
    assert_holds(target, decode(video("mpeg4"))[1])


@pytest.mark.parametrize("shift", [5, -5])
def test_a_late_start_is_moved_and_frames_behind_an_edit_list_are_dropped(video, tmp_path, target, shift):
    source = remux(video("h264_b"), tmp_path / "shifted.mp4", shift)
    assert frame_at(source, 1.0) == 30
    check(source, [(0, LENGTH + min(shift, 0))], target)


@pytest.mark.parametrize("suffix", [".mkv", ".ts"])
def test_other_containers(video, tmp_path, target, suffix):
    check(remux(video("h264_b"), tmp_path / f"other{suffix}"), AWKWARD, target)


def test_sound_is_left_out_with_a_note(video, tmp_path, target, caplog):
    with av.open(str(video("h264"))) as old, av.open(str(tmp_path / "loud.mp4"), "w") as new:
        picture, sound = new.add_stream_from_template(old.streams.video[0]), new.add_stream("aac", rate=8000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), format="fltp", layout="mono")
        silence.sample_rate = 8000
        new.mux(sound.encode(silence) + sound.encode())
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = picture
                new.mux(packet)
    check(tmp_path / "loud.mp4", AWKWARD, target)
    with av.open(str(target)) as container:
        assert not container.streams.audio
    assert "sound" in caplog.text


def test_gaps_in_time_are_closed(tmp_path, target):
    source = write_video(tmp_path / "a.mp4", pictures(40), "h264", times=[*range(20), *range(23, 43)])
    assert [frame_at(source, frame / 30) for frame in (19, 23, 42, 43)] == [19, 20, 39, 40]
    assert check(source, [(0, 40)], target).reencoded == 0


@pytest.mark.parametrize("rate", [Fraction(30000, 1001), Fraction(25, 2)])
def test_fractional_rates(tmp_path, target, rate):
    check(write_video(tmp_path / "a.mp4", pictures(30), rate=rate), [(3, 20)], target, float(rate))


def test_a_single_frame(video, tmp_path, target):
    check(video("av1"), [(5, 6)], target)
    check(target, [(0, 1)], tmp_path / "again.mp4")


def test_frame_at_ignores_drift_and_scans_once(tmp_path, monkeypatch):
    source = write_video(tmp_path / "a.mp4", pictures(LENGTH), "h264_b")
    scans, scan = [], index.scan
    monkeypatch.setattr(index, "scan", lambda path, *more: scans.append(path) or scan(path, *more))
    for frame, drift in itertools.product(range(LENGTH + 3), (-0.01, -1e-9, 0, 0.01)):
        assert frame_at(source, frame / 30 + drift) == frame
    assert len(scans) == 1
    write_video(source, pictures(20), "h264", rate=10)
    assert frame_at(source, 1.0) == 10
    with pytest.raises(CurateError, match="from_timestamp"):
        frame_at(source, float("nan"))


def test_an_encoder_that_changes_pixels_is_caught(video, target, monkeypatch):
    lossy = Encoder("h264", "libx264", {**ENCODERS[0].options, "qp": "10"})
    monkeypatch.setattr(cutting, "ENCODERS", [lossy, *ENCODERS[1:]])
    assert check(video("h264"), AWKWARD, target).codec == "hevc"


def test_the_last_resort_says_that_it_is_not_exact(video, target, monkeypatch):
    monkeypatch.setattr(cutting, "ENCODERS", ENCODERS[-1:])
    assert not cut_video(video("av1"), AWKWARD, target).exact
    assert np.abs(decode(target)[1].astype(int) - kept(video("av1"), AWKWARD)).mean() < 10


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [([(0, 97)], "has 96 frames"), ([(0, 9), (8, 12)], "overlap"), ([(-1, 9)], "out of order"), ([], "no frames")],
)
def test_bad_ranges(video, target, ranges, cause):
    with pytest.raises(CurateError, match=f"av1-64.mp4.*{cause}"):
        cut_video(video("av1"), ranges, target)
    assert not target.parent.exists()


@pytest.mark.parametrize("fault", ["absent", "empty", "pointer", "truncated", "scrambled"])
def test_bad_sources(video, tmp_path, target, fault):
    source = remux(video("h264"), tmp_path / "bad.mp4", movflags="faststart")
    raw = source.read_bytes()
    with av.open(str(source)) as container:
        at = next(itertools.islice(container.demux(video=0), 10, None)).pos + 40
    damaged = {"empty": b"", "pointer": b"version git-lfs\n", "truncated": raw[: at + 9]}
    source.write_bytes(damaged.get(fault, raw[:at] + b"\xff" * 400 + raw[at + 400 :]))
    if fault == "absent":
        source.unlink()
    with pytest.raises(CurateError, match=r"Cannot read .*bad.mp4: .*(no such file|damaged|cut short)"):
        cut_video(source, [(0, 5), (12, 30)], target)
    assert not target.parent.exists() or not os.listdir(target.parent)


def test_an_existing_target_is_never_written_through(video, target):
    before = video("av1").read_bytes()
    cut_video(video("av1"), [(0, LENGTH)], target)
    with pytest.raises(CurateError, match="already exists"):
        cut_video(video("h264"), [(0, 10)], target)
    assert video("av1").read_bytes() == before


def test_a_full_disk_leaves_nothing(video, target, monkeypatch):
    def fill(_index, _way, path):
        path.write_bytes(b"half")
        av.error.err_check(-errno.ENOSPC)

    monkeypatch.setattr(cutting, "_write", fill)
    with pytest.raises(CurateError, match=r"Cannot write .*No space"):
        cut_video(video("av1"), AWKWARD, target)
    assert not os.listdir(target.parent)


def test_cutting_is_silent_and_imports_pyav_late(video, target):
    code = "import sys, pathlib, curate.dataset.video as v; assert 'av' not in sys.modules\n"
    code += (
        "for n, s in enumerate(sys.argv[2:]): v.cut_video(pathlib.Path(s), [(3, 9)], pathlib.Path(sys.argv[1], f'{n}'))"
    )
    env = {key: value for key, value in os.environ.items() if key != "SVT_LOG"}
    command = [sys.executable, "-c", code, target.parent, *map(video, ("av1", "h264", "hevc"))]
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("kind", ["av1", "h264_b", "hevc", "hevc_open", "depth"])
def test_lerobot_reads_and_merges_cut_videos(video, tmp_path, target, kind):
    tools = pytest.importorskip("lerobot.datasets.video_utils")
    ranges = [(3, 31), (37, 38), (41, 70)]
    cut_video(video(kind), ranges, target)
    described = [tools.get_video_info(path) for path in (video(kind), target)]
    assert described[0] == described[1]
    # The untouched file comes after a re-encoded stretch, and must not inherit its parameters.
    again = kind != "hevc_open"  # see the limits in docs/video.md
    tools.concatenate_video_files([target, video(kind), *[target] * again], tmp_path / "merged.mp4")
    frames = kept(video(kind), [*ranges, (0, LENGTH), *ranges * again])
    assert np.array_equal(decode(tmp_path / "merged.mp4")[1], frames)
    for path, count in ((target, 58), (tmp_path / "merged.mp4", 61)):
        for number in range(count):
            options = {"backend": "pyav", "return_uint8": True, "is_depth": kind == "depth"}
            frame = tools.decode_video_frames(path, [number / 30], 1e-4, **options)[0]
            assert np.array_equal(frame.permute(1, 2, 0).squeeze(), frames[number])
