"""The video attributes, plug-ins that watch, and stored scores whose videos change."""

import io
import shutil

import av
import numpy as np
import pytest

import curate
from curate.commands.results import publish
from curate.commands.workspace import open_workspace
from curate.dataset.pictures import Film
from curate.labels.label import PROGRESS, Label
from curate.labels.levels import Binning
from tests.builders import SO_NAMES, build, so101_episodes
from tests.hub_stand_in import Hub
from tests.plants import blurred, exposed, frozen
from tests.support import cli, data_files, edit_json, edit_parquet, file_bytes, shared
from tests.videos import pictures, write_video

FPS, LENGTH = 10, 30
FRONT, SIDE = "observation.images.front", "observation.images.side"
SCORES = ["frozen_video", "blur", "exposure"]


def footage(seed=0, length=LENGTH):
    return np.stack(list(pictures(length, 48, 64, seed)))


def video_path(root, camera, episode):
    return root / f"videos/chunk-000/{camera}/episode_{episode:06d}.mp4"


def put_video(root, camera, episode, frames):
    video_path(root, camera, episode).unlink(missing_ok=True)
    write_video(video_path(root, camera, episode), frames, "h264", FPS)


def filmed(root, count=6, cameras=(FRONT,), episodes=None, seed=0, **options):
    episodes = episodes or so101_episodes(count, seed, (LENGTH, LENGTH + 1))
    build(root, episodes, version="v2.1", fps=FPS, **options)
    feature = {"dtype": "video", "shape": [48, 64, 3], "names": ["height", "width", "channels"]}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(dict.fromkeys(cameras, feature)))
    for number, episode in enumerate(episodes):
        for camera in cameras:
            put_video(root, camera, number, footage(seed + number, len(episode["action"])))
    return root


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = filmed(tmp_path_factory.mktemp("filmed"))
    curate.score(root, "video")
    return root


@pytest.fixture
def scored(original, tmp_path):
    return shutil.copytree(original, tmp_path / "scored")


@pytest.fixture
def decoded(monkeypatch):
    """The files that are decoded, once for each time."""
    names, stream = [], Film.stream
    monkeypatch.setattr(Film, "stream", lambda film, *rest: names.append(film.path.name) or stream(film, *rest))
    return names


def test_one_pass_finds_each_fault_on_either_camera(tmp_path, decoded, caplog):
    root = filmed(tmp_path, 10, (FRONT, SIDE))
    stuck = footage()
    stuck[10:25] = frozen(stuck[10:25])
    put_video(root, SIDE, 1, stuck)
    put_video(root, FRONT, 2, blurred(footage(), 1.5))
    put_video(root, SIDE, 3, exposed(footage(), -3))
    put_video(root, FRONT, 4, exposed(footage(), 3))
    found = curate.score(root, "video")
    assert len(decoded) == 20
    assert list(found.frozen_video) == pytest.approx([0, 1.4, *[0] * 8])
    assert found.blur.idxmax() == 2
    assert set(found.exposure.nlargest(2).index) == {3, 4}
    listed = next(message for message in caplog.messages if message.startswith("Look at 4 episodes"))
    for words in (
        "1: side is frozen for 1.4 s",
        "2: front is blurred",
        "3: side is too dark",
        "4: front is too bright",
    ):
        assert words in listed


def test_a_robot_that_stands_still_is_no_frozen_video(tmp_path):
    rows = np.r_[[0] * 10, 0:15, [15] * 20, 15:LENGTH]
    episode = {key: values[rows] for key, values in so101_episodes(1, 0, (LENGTH, LENGTH + 1))[0].items()}
    root = filmed(tmp_path, episodes=[episode] * 2)
    put_video(root, FRONT, 0, footage()[rows])
    put_video(root, FRONT, 1, frozen(footage()[rows]))
    assert list(curate.score(root, "frozen_video", span="full").frozen_video) == pytest.approx([0, 2.9], abs=0.25)


def test_a_wrist_camera_need_not_see_the_other_arm(tmp_path):
    moving = so101_episodes(1, 0, (LENGTH, LENGTH + 1))[0]
    episode = {key: np.hstack([values[[0] * LENGTH], values]) for key, values in moving.items()}
    names = [f"{side}_{name}" for side in ("left", "right") for name in SO_NAMES]
    cameras = ["observation.images.left_wrist", "observation.images.right_wrist"]
    root = filmed(tmp_path, cameras=cameras, episodes=[episode] * 2, names=names, robot_type="bi_so101_follower")
    for number, camera in enumerate(cameras):
        put_video(root, camera, number, frozen(footage()))
    assert list(curate.score(root, "frozen_video").frozen_video) == pytest.approx([0, 2.9])


def test_the_values_follow_the_optics_and_ignore_black_bars(tmp_path):
    """A Gaussian blur of sigma turns a step into an edge about 2.5 sigma wide."""
    root = filmed(tmp_path, 4)
    edge = np.full((LENGTH, 192, 256, 3), 51, np.uint8)
    edge[:, :, 128:] = 153
    soft = blurred(edge[:1], 1.6).repeat(LENGTH, axis=0)
    barred = soft * (np.abs(np.arange(192) - 95.5) < 60)[:, None, None].astype(np.uint8)
    for number, frames in enumerate([edge, soft, barred, 0 * edge]):
        put_video(root, FRONT, number, frames)
    found = curate.score(root, "blur,exposure")
    assert list(found.blur[:3]) == pytest.approx([1, 4, 4], rel=0.2)
    assert list(found.exposure) == pytest.approx([0.2, 0.2, 0.2, 1], abs=0.02)


def test_a_bad_video_leaves_only_its_episode_undefined(tmp_path):
    root = filmed(tmp_path)
    video_path(root, FRONT, 1).unlink()
    video_path(root, FRONT, 2).write_bytes(b"no video")
    put_video(root, FRONT, 3, footage(length=12))
    found = curate.score(root, "blur")
    assert list(found.blur.isna()) == [False, True, True, True, False, False]
    endings = ["has no video file", "cannot be decoded", "ends early"]
    assert list(found.reason[1:4]) == [f"blur: its {FRONT} {ending}" for ending in endings]


def test_images_in_parquet_score_as_their_video_does(tmp_path, original):
    def png(picture):
        with av.open(buffer := io.BytesIO(), "w", format="image2pipe") as output:
            stream = output.add_stream("png", width=64, height=48, pix_fmt="rgb24")
            output.mux([*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode()])
        return {"bytes": buffer.getvalue(), "path": None}

    root = build(tmp_path, so101_episodes(2, 0, (LENGTH, LENGTH + 1)), fps=FPS)
    images = [png(picture) for picture in (*footage(0), *footage(1))]
    edit_parquet(data_files(root)[0], lambda table: table.append_column("front", [images]))
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "image"}))
    found = curate.score(root, "video")
    np.testing.assert_allclose(found[SCORES], curate.show(original)[SCORES][:2], rtol=0.2, atol=0.02)

    images[LENGTH:] = images[:1] * LENGTH
    edit_parquet(data_files(root)[0], lambda t: t.set_column(t.column_names.index("front"), "front", [images]))
    assert list(curate.show(root).blur.isna()) == [False, True]


def test_episodes_of_one_v3_file_score_as_their_own_files_do(tmp_path):
    curate.select(shared("data/g1_v3"), episodes="1-2", output=tmp_path / "v3")
    curate.select(shared("data/g1_v3"), episodes="1-2", output=tmp_path / "v2", format="v2.1")
    together, apart = (curate.score(tmp_path / name, "video")[SCORES] for name in ("v3", "v2"))
    np.testing.assert_allclose(together, apart, atol=0.02)
    assert together.blur[0] != together.blur[1]


def test_a_replaced_video_is_noticed_and_alone_decoded_again(scored, decoded):
    before = curate.show(scored)
    put_video(scored, FRONT, 2, frozen(footage()))
    curate.panel(scored, "good", episodes="0")  # writes the manifest, but scores nothing
    stale = curate.show(scored)
    assert list(stale.blur.isna()) == [number == 2 for number in range(6)]
    assert "its video changed" in stale.reason[2]
    assert not decoded

    curate.score(scored, "jerk")
    assert decoded == ["episode_000002.mp4"]
    after = curate.show(scored)
    assert after.frozen_video[2] == pytest.approx(2.9)
    assert after[SCORES].drop(2).equals(before[SCORES].drop(2))
    curate.score(scored, "speed")
    assert len(decoded) == 1


def test_scores_outlast_their_videos_absence_but_not_a_swap(scored, tmp_path):
    before = curate.show(scored)[SCORES]
    (scored / "videos").rename(tmp_path / "away")
    curate.score(scored, "jerk")
    assert curate.show(scored)[SCORES].equals(before)
    with pytest.raises(curate.CurateError, match="video files are absent"):
        curate.score(scored, "video")

    (tmp_path / "away").rename(scored / "videos")
    first, second = (video_path(scored, FRONT, number) for number in (0, 1))
    content = first.read_bytes()
    second.replace(first)
    second.write_bytes(content)
    assert list(curate.show(scored).blur.isna()) == [True, True, False, False, False, False]


def test_select_and_append_decode_only_what_is_new(scored, tmp_path, decoded):
    curate.select(scored, episodes="1-4", output=tmp_path / "some")
    np.testing.assert_array_equal(curate.show(tmp_path / "some")[SCORES], curate.show(scored)[SCORES][1:5])
    assert not decoded

    put_video(tmp_path / "some", FRONT, 0, frozen(footage()))
    grown = curate.append(tmp_path / "some", filmed(tmp_path / "more", 2, seed=20))
    assert set(decoded) == {"episode_000000.mp4", "episode_000004.mp4", "episode_000005.mp4"}
    assert grown[SCORES].equals(curate.show(tmp_path / "some")[SCORES])
    assert grown[SCORES].equals(curate.score(tmp_path / "some", "video", dry_run=True)[SCORES])


@pytest.mark.parametrize(("episode", "lost"), [(4, [4]), (0, list(range(6)))])
def test_a_relative_score_follows_the_cameras_of_its_recipe(tmp_path, episode, lost):
    """Episode 0 is the reference, on which all the others rest."""
    root = filmed(tmp_path, cameras=(FRONT, SIDE))
    with open_workspace(root, dry_run=False) as space:
        space.read()
        common = (PROGRESS, "", Binning("higher"))
        runs, recipe = np.array([-1, 1, 1, 1, 1, 1]), {"cameras": [FRONT]}
        space.put_result(Label("completion", np.ones(6, np.float32), *common, runs=runs, recipe=recipe))
        space.put_result(Label("progress", np.ones(6 * LENGTH, np.float32), *common, per_frame=True))
        publish(space, ["completion"])
    put_video(root, SIDE, 2, footage(9))
    put_video(root, FRONT, episode, footage(9))
    for _ in ("as read", "as written"):
        found = curate.show(root)
        assert list(found.index[found.completion.isna()]) == list(found.index[found.progress.isna()]) == lost
        curate.score(root, "jerk")


def test_all_leaves_the_videos_out(scored, decoded, caplog):
    assert {*curate.score(scored, "all", dry_run=True)} & {"duplicate", *SCORES} == {"duplicate"}
    assert not decoded
    assert "--attr video" in caplog.text


def test_a_hub_datasets_videos_are_fetched_only_when_asked_for(original, tmp_path):
    hub = Hub()
    try:
        hub.commit("someone/cubes", {n: data for n, data in file_bytes(original).items() if not n.startswith(".")})
        hub.env |= {"CURATE_HOME": str(tmp_path / "home"), "HF_HOME": str(tmp_path / "hf")}
        cli("score", "someone/cubes", "--attr", "all", env=hub.env)
        assert not [name for name in hub.downloads if name.endswith(".mp4")]
        assert "null" not in cli("score", "someone/cubes", "--attr", "blur", "--json", env=hub.env).stdout.replace(
            '"reason": null', ""
        )
    finally:
        hub.stop()


def test_a_plug_in_may_watch(scored):
    @curate.scorer(unit="", prefer="higher", watch=lambda pictures: pictures[..., 0].mean(axis=(1, 2)))
    def redness(episode):
        return {camera: levels.mean() for camera, levels in episode.video.items()}

    expected = [footage(number)[..., 0].mean() for number in range(6)]
    assert list(curate.score(scored, redness).redness) == pytest.approx(expected, abs=3)
    put_video(scored, FRONT, 4, footage())
    curate.score(scored, "jerk")
    assert list(curate.show(scored).redness.isna()) == [number == 4 for number in range(6)]

    broken = curate.scorer(unit="", prefer="lower", watch=lambda pictures: [0])(redness.function)
    with pytest.raises(curate.CurateError, match="one row for each picture"):
        curate.score(scored, broken)
