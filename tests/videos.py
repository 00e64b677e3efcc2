"""Making test videos and decoding them, without curate."""

import os
from fractions import Fraction

import av
import numpy as np

os.environ.setdefault("SVT_LOG", "1")

X265 = "log-level=none:pools=1:frame-threads=1"
FIXED = "scenecut=0:b-adapt=0"

# Each kind's encoder, pixel format and options.
KINDS = {
    "av1": ("libsvtav1", "yuv420p", {"g": "2", "crf": "30", "preset": "12"}),  # lerobot's default
    "av1_long": ("libsvtav1", "yuv420p", {"g": "24", "crf": "30", "preset": "12"}),
    "av1_10bit": ("libsvtav1", "yuv420p10le", {"g": "2", "crf": "30", "preset": "12"}),
    "h264": ("libx264", "yuv420p", {"g": "10", "x264-params": f"{FIXED}:bframes=0"}),
    "h264_b": ("libx264", "yuv420p", {"g": "24", "x264-params": f"{FIXED}:bframes=3"}),
    "h264_open": ("libx264", "yuv420p", {"g": "12", "x264-params": f"{FIXED}:bframes=3:open-gop=1"}),
    "h264_444": ("libx264", "yuv444p", {"g": "10", "x264-params": FIXED}),
    "h264_full": ("libx264", "yuvj420p", {"g": "10", "x264-params": f"{FIXED}:colormatrix=bt709"}),
    "hevc": ("libx265", "yuv420p", {"g": "2", "crf": "30", "x265-params": X265}),
    "hevc_open": ("libx265", "yuv420p", {"g": "12", "x265-params": f"{X265}:{FIXED}:bframes=3"}),
    "hevc_closed": ("libx265", "yuv420p", {"g": "12", "x265-params": f"{X265}:{FIXED}:open-gop=0"}),
    "depth": ("libx265", "gray12le", {"g": "2", "x265-params": f"{X265}:lossless=1"}),
    "mpeg4": ("mpeg4", "yuv420p", {"g": "12", "sc_threshold": "1000000000"}),
    "mpeg4_b": ("mpeg4", "yuv420p", {"g": "12", "bf": "2", "sc_threshold": "1000000000"}),
    "vp9": ("libvpx-vp9", "yuv420p", {"g": "12", "cpu-used": "8"}),
}


def pictures(count, height=64, width=96, seed=0):
    """RGB frames of a drifting texture, no two alike."""
    texture = np.random.default_rng(seed).integers(0, 256, (height // 8 + 1, (width + count) // 8 + 1, 3), np.uint8)
    texture = texture.repeat(8, axis=0).repeat(8, axis=1)
    return (np.ascontiguousarray(texture[:height, shift : shift + width]) for shift in range(count))


def write_video(path, frames, kind="av1", rate=30, times=None, container=None):
    """Encode RGB frames. `times` places them, in frames; `container` holds options for the muxer."""
    encoder, pixel_format, options = KINDS[kind] if isinstance(kind, str) else kind
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=container or {}) as output:
        stream = output.add_stream(encoder, rate=rate, options=dict(options))
        for number, picture in enumerate(frames):
            if number == 0:
                stream.height, stream.width, stream.pix_fmt = *picture.shape[:2], pixel_format
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24").reformat(format=pixel_format)
            frame.pts, frame.time_base = number if times is None else times[number], 1 / Fraction(rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def pixels(frame):
    """As lerobot reads them."""
    return frame.to_ndarray(format="gray12le" if frame.format.name == "gray12le" else "rgb24")


def decode(path, **options):
    """Every frame's time and pixels, in one pass. The options go to the demuxer."""
    with av.open(str(path), options=options) as container:
        frames = [(frame.time, pixels(frame)) for frame in container.decode(video=0)]
    return np.array([time for time, _ in frames]), np.stack([picture for _, picture in frames])


def seek(path, times):
    """The frames at those times, each found as lerobot finds it, but all with one decoder, as torchcodec has."""
    found = []
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        for time in times:
            container.seek(round(time / stream.time_base) - 1, stream=stream)
            frame = next(frame for frame in container.decode(stream) if frame.time > time - 1e-4)
            assert abs(frame.time - time) < 1e-4, f"asked for {time} s, got {frame.time} s"
            found.append(pixels(frame))
    return np.stack(found)
