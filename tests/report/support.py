"""Footage whose every frame shows its own number, and reading the page."""

import base64
import io
import shlex

import av
import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.builders import build, so101_episodes
from tests.support import edit_json, edit_parquet
from tests.videos import write_video

BITS, SIDE = 9, 16

READ_NUMBER = f"""(video) => {{
  const pen = new OffscreenCanvas({BITS}, 1).getContext("2d");
  pen.drawImage(video, 0, 0, {BITS}, 1);
  const pixels = pen.getImageData(0, 0, {BITS}, 1).data;
  return [...Array({BITS}).keys()].reduce((sum, bit) => sum + (pixels[4 * bit] > 127) * 2 ** bit, 0);
}}"""


def numbered(number):
    bits = (number >> np.arange(BITS)) & 1
    return np.ascontiguousarray(np.broadcast_to(255 * bits.repeat(SIDE)[:, None], (64, BITS * SIDE, 3)), np.uint8)


def number_in(picture):
    columns = ((np.arange(BITS) + 0.5) * picture.shape[1] / BITS).astype(int)
    return int((picture[len(picture) // 2, columns, 0] > 127) @ 2 ** np.arange(BITS))


def numbers_in(clip):
    """Each frame's time and number."""
    with av.open(io.BytesIO(clip)) as container:
        return [(frame.time, number_in(frame.to_ndarray(format="rgb24"))) for frame in container.decode(video=0)]


def filmed(root, kinds, lengths=(48, 42, 54), episodes=None):
    """A v3 dataset with a camera of each kind, each in one file. A frame shows its row among all the frames."""
    episodes = episodes or [so101_episodes(1, seed, (length, length + 1))[0] for seed, length in enumerate(lengths)]
    build(root, episodes, per_file=100)
    starts = np.cumsum([0, *(len(episode["action"]) for episode in episodes)])
    path = root / "meta/episodes/chunk-000/file-000.parquet"
    table = pq.read_table(path)
    for kind in kinds:
        key = f"observation.images.{kind}"
        write_video(root / f"videos/{key}/chunk-000/file-000.mp4", map(numbered, range(starts[-1])), kind)
        places = {"chunk_index": 0 * starts[1:], "file_index": 0 * starts[1:]}
        for name, values in (places | {"from_timestamp": starts[:-1] / 30, "to_timestamp": starts[1:] / 30}).items():
            table = table.append_column(f"videos/{key}/{name}", pa.array(values))
        declare(root, key, "video")
    edit_parquet(path, lambda _: table)
    return root


def declare(root, key, dtype):
    edit_json(
        root / "meta/info.json", lambda info: info["features"].update({key: {"dtype": dtype, "shape": [1, 1, 3]}})
    )


def get(address, **options):
    return httpx.get(address, trust_env=False, timeout=60, **options)


def post(address, **options):
    return httpx.post(address, trust_env=False, follow_redirects=True, timeout=60, **options)


def episode_address(server, episode):
    overview = get(server.url + "overview").json()
    return f"{server.url}episodes/{episode}/{overview['ids'][overview['episodes'].index(episode)]}"


def curve(packed):
    steps = np.frombuffer(base64.b64decode(packed["steps"]), "<u2")
    return np.where(steps == 65535, np.nan, packed["low"] + packed["step"] * steps)


def listed(page):
    """The table's episodes, from the top. They must all be in sight."""
    return [int(text) for text in page.locator("#table .rows b").all_text_contents()]


def select_arguments(page):
    words = shlex.split(page.text_content("#command code"))
    assert words[:2] == ["curate", "select"]
    return words[2:]


def shown(video):
    """The number on the frame that a <video> rests on."""
    video.evaluate("""async (video) => {
      const busy = () => video.seeking || video.readyState < 2 || video.matches(".loading");
      for (let tries = 0; busy() && tries < 1800; tries++) await new Promise(requestAnimationFrame);
    }""")
    return video.evaluate(READ_NUMBER)
