"""A clip holds its episode's frames and no others, and the page shows the one that the plots point at."""

import io
import re

import av
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from playwright.sync_api import expect

import curate
from tests.builders import build, so101_episodes
from tests.report.support import (
    READ_NUMBER,
    declare,
    episode_address,
    filmed,
    get,
    number_in,
    numbered,
    numbers_in,
    shown,
)
from tests.support import data_files, edit_parquet, episodes_of, shared
from tests.videos import decode

STARTS = [0, 48, 90, 144]


def assert_holds(clip, numbers):
    times, found = zip(*numbers_in(clip), strict=True)
    assert list(found) == list(numbers)
    np.testing.assert_allclose(times, np.arange(len(found)) / 30, atol=1e-3)


def thumbnail_number(address):
    return number_in(np.asarray(Image.open(io.BytesIO(get(f"{address}/thumbnail").content))))


@pytest.mark.parametrize("kind", ["av1", "h264_b", "h264_open", "hevc_open", "mpeg4_b"])
def test_a_clip_is_just_its_episode(kind, tmp_path, serve):
    server = serve(filmed(tmp_path / "filmed", [kind]))
    for episode in range(3):
        address, own = episode_address(server, episode), range(*STARTS[episode : episode + 2])
        for form in ("copy", "vp9") if episode == 1 else ("copy",):
            assert_holds(get(f"{address}/clips/0/{form}").content, own)
        assert thumbnail_number(address) in own[10:-10]


def test_footage_that_a_browser_plays_is_not_encoded_again(tmp_path, serve):
    clip = get(f"{episode_address(serve(filmed(tmp_path / 'filmed', ['av1'])), 1)}/clips/0/copy").content
    with av.open(io.BytesIO(clip)) as container:
        assert container.streams.video[0].codec_context.codec.canonical_name == "av1"


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_images_inside_parquet_become_a_clip(form, tmp_path, serve):
    def image(number):
        Image.fromarray(numbered(number)).save(buffer := io.BytesIO(), form)
        return {"bytes": buffer.getvalue(), "path": None}

    root = build(tmp_path / "images", so101_episodes(2, length=(30, 31)))
    edit_parquet(data_files(root)[0], lambda table: table.append_column("cam", pa.array(map(image, range(60)))))
    declare(root, "cam", "image")
    address = episode_address(serve(root), 1)
    assert_holds(get(f"{address}/clips/0/copy").content, range(30, 60))
    assert thumbnail_number(address) in range(40, 55)


def test_damaged_footage_is_said_to_be(tmp_path, serve, visit):
    root = filmed(tmp_path / "filmed", ["h264"])
    next(root.rglob("*.mp4")).write_bytes(b"not a video")
    page = visit(serve(root).url + "#episode=1")
    expect(page.locator("#cameras .remark")).to_contain_text("cannot be decoded")
    page.keyboard.press(" ")
    expect(page.locator("#transport .clock")).to_contain_text("frame 41")


def frame_of(page):
    return int(re.search(r"frame (\d+)", page.text_content("#transport .clock"))[1])


def test_cameras_keep_step_with_the_plots_whatever_their_codec(tmp_path, serve, visit):
    page = visit(serve(filmed(tmp_path / "filmed", ["av1", "h264_b", "mpeg4", "hevc"])).url + "#episode=1", plots=True)
    expect(page.locator("#cameras video:not(.loading, .failed)")).to_have_count(4)
    expect(page.locator("#lanes .scatterlayer .trace")).to_have_count(12)
    videos, plot = page.locator("#cameras video").all(), page.locator("#lanes .nsewdrag, #lanes .ygrid").first
    box = plot.bounding_box()  # of a grid line, which Plotly draws from the first frame to the last
    page.mouse.click(box["x"] + box["width"] * 30 / 41, box["y"])
    assert (frame_of(page), [shown(video) for video in videos]) == (30, [48 + 30] * 4)
    page.keyboard.press("ArrowLeft")
    assert [shown(video) for video in videos] == [48 + 29] * 4

    page.keyboard.press("Shift+ArrowLeft")
    page.keyboard.press("[")
    page.keyboard.press(" ")
    seen = page.evaluate(f"""async () => {{
      const seen = [];
      while (document.querySelector(".play").ariaLabel === "Pause") {{
        const frame = Number(document.querySelector(".clock").textContent.split("frame")[1]);
        seen.push([...document.querySelectorAll("video")].map((video) => ({READ_NUMBER})(video) - 48 - frame));
        await new Promise((next) => setTimeout(next, 100));
      }}
      return seen;
    }}""")
    assert np.median(np.abs(seen), axis=0).max() <= 3
    assert (frame_of(page), [shown(video) for video in videos]) == (41, [48 + 41] * 4)


def test_a_browser_without_h264_gets_vp9(tmp_path, serve, visit):
    page = visit(serve(filmed(tmp_path / "filmed", ["mpeg4"])).url)
    page.route(re.compile("/(copy|h264)$"), lambda route: route.fulfill(body="unplayable", content_type="video/mp4"))
    page.locator("#table .rows .table-row").nth(2).click()
    expect(page.locator("#cameras video:not(.loading, .failed)")).to_have_count(1)
    page.keyboard.press("Shift+ArrowRight")
    assert shown(page.locator("#cameras video")) == 90 + 30


def test_a_trimmed_subset_plays(tmp_path, serve, visit):
    """Its video has lossless frames spliced in, which not every decoder takes."""
    moving = so101_episodes(2, length=(40, 41))
    late = [{key: np.vstack([values[:1].repeat(23, 0), values]) for key, values in e.items()} for e in moving]
    source = filmed(tmp_path / "filmed", ["h264"], episodes=late)
    curate.select(source, episodes="0-1", output=tmp_path / "trimmed", trim_idle="start")
    first, second = (len(episode["action"]) for episode in episodes_of(tmp_path / "trimmed"))
    assert max(first, second) < 63
    page = visit(serve(tmp_path / "trimmed").url + "#episode=1")
    assert shown(page.locator("#cameras video")) == 126 - second
    page.keyboard.press("Shift+ArrowRight")
    assert shown(page.locator("#cameras video")) == 126 - second + 30


def test_footage_is_found_by_frame_where_timestamps_are_the_wall_clock(serve, visit):
    root = shared("data/cr5_v21")
    stamps = episodes_of(root)[2]["timestamp"]
    frame = int(np.abs(stamps - stamps[0] - np.arange(len(stamps)) / 10)[:-40].argmax())
    seconds = stamps - stamps[0]
    assert abs(seconds[frame] * 10 - frame) > 5
    page = visit(serve(root).url + "#episode=2")
    video, box = page.locator("#cameras video:not(.loading)"), page.locator(".lanes-area").bounding_box()
    page.mouse.click(box["x"] + box["width"] * seconds[frame] / seconds[-1], box["y"] + 99)
    assert frame_of(page) == frame
    shown(video)
    red = video.evaluate("""(video) => {
      const pen = new OffscreenCanvas(256, 192).getContext("2d");
      pen.drawImage(video, 0, 0);
      return [...pen.getImageData(0, 0, 256, 192).data.filter((_, place) => place % 4 === 0)];
    }""")
    pictures = decode(next(root.rglob("episode_000002.mp4")))[1][..., 0]
    assert np.abs(pictures.reshape(len(pictures), -1) - np.array(red, np.int16)).mean(axis=1).argmin() == frame
