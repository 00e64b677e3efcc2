"""Progress read from video."""

import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import curate
from curate.dataset.pictures import Film
from curate.errors import Undefined
from curate.vision.encoder import DEFAULT, Encoder
from tests import videos
from tests.builders import build, so101_episodes
from tests.progress.support import progress_edits
from tests.support import data_files, edit_json, edit_parquet, episodes_of, read_json, shared

torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
TINY = "test_resnet"


def sweep(seed, share=1.0, length=40):
    """A bright square crosses the picture, as far as `share` of the way."""
    random = np.random.default_rng(seed)
    for place in np.linspace(0, 1, length).clip(max=share):
        picture = random.integers(40, 60, (64, 64, 3), np.uint8)
        row, column = int(24 + 20 * np.sin(4 * place)) + seed % 3, int(46 * place)
        picture[row : row + 16, column : column + 16] = 250, 200, 20
        yield picture


def filmed(root, count, cameras=("front",)):
    build(root, so101_episodes(count, length=(40, 41)), version="v2.1")
    edit_json(root / "meta/info.json", lambda info: info["features"].update({c: {"dtype": "video"} for c in cameras}))
    return lambda number, camera=cameras[0]: root / f"videos/chunk-000/{camera}/episode_{number:06d}.mp4"


def test_codecs_damage_and_the_cache(tmp_path, random_weights, monkeypatch):
    video = filmed(root := tmp_path / "set", 12, ("front", "side"))
    for number in range(11):
        kind = ("h264_b", "mpeg4", "av1" if number == 2 else "h264")[number % 3]
        videos.write_video(video(number), sweep(number, 0.4 if number == 7 else 1, 20 if number == 9 else 40), kind)
        video(number, "side").parent.mkdir(exist_ok=True)
        shutil.copy(video(number), video(number, "side"))
    video(10, "side").write_bytes(b"damaged")
    found = curate.score_progress(root, "0-5", encoder=TINY)
    assert found.completion[[6, 8]].min() > 0.85 and 0.2 < found.completion[7] < 0.6
    reasons = ["its front ends early", "its side cannot be decoded", "it has no video of side"]
    assert [reason.removeprefix("completion: ") for reason in found.reason[9:]] == reasons
    assert curate.score_progress(root, "0-5", encoder=TINY, cameras="front").completion[10] > 0.85

    encode = Encoder._encode
    monkeypatch.setattr(Encoder, "_encode", lambda *a: encode(*a) if a[1].path == video(9) else pytest.fail("encoded"))
    assert curate.score_progress(root, "1-6", encoder=TINY, cameras="front").completion[0] > 0.85
    assert set(curate.pairs(root).preferred_episode) <= {*range(9), 10}
    video(9).unlink()
    assert curate.score_influence(root, "0-3", cameras="front", encoder=TINY, steps=5).influence[:9].notna().all()


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_images_inside_parquet(tmp_path, random_weights, form):
    from PIL import Image

    def stored(picture):
        Image.fromarray(picture).save(buffer := io.BytesIO(), form)
        return {"bytes": buffer.getvalue(), "path": None}

    root = build(tmp_path / "set", so101_episodes(8, length=(40, 41)), per_file=8)
    images = [stored(picture) for number in range(8) for picture in sweep(number, 0.4 if number == 7 else 1)]
    edit_parquet(data_files(root)[0], lambda table: table.append_column("front", [images]))
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "image"}))
    ends = curate.score_progress(root, "0-5", encoder=TINY).completion
    assert ends[6] > 0.85 and ends[7] < 0.6


def test_episodes_before_the_cut_of_a_shortened_file_still_play(tmp_path):
    path = videos.write_video(tmp_path / "all.mp4", videos.pictures(120), "h264_b", container={"movflags": "faststart"})
    expected = videos.decode(path)[1][30:60:7]
    path.write_bytes(path.read_bytes()[: int(0.85 * path.stat().st_size)])
    found = Film("front", path, 1.0, 30).pictures(np.arange(0, 30, 7), (96, 64))
    assert np.abs(found.astype(int) - expected).mean() < 3
    with pytest.raises(Undefined, match="ends early"):
        Film("front", path, 3.0, 30).pictures(np.array([0, 29]), 8)


def test_r3m_weights_give_torchvisions_features_and_run_no_code(tmp_path):
    from torchvision.models import resnet18

    from curate.vision.backbones import Backbone

    torch.manual_seed(0)
    model = resnet18().eval()
    model.fc = torch.nn.Identity()
    torch.save({"r3m": {f"module.convnet.{k}": v for k, v in model.state_dict().items()}}, tmp_path / "r3m.pt")
    pictures = np.stack(list(videos.pictures(2, 224, 224)))
    scaled = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = model(torch.tensor(scaled).float().permute(0, 3, 1, 2)).detach().numpy()
    np.testing.assert_allclose(
        Backbone(str(tmp_path / "r3m.pt"), "cpu")(pictures), expected, atol=0.03 * expected.max()
    )

    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"r3m": Touch()}, tmp_path / "bad.pt")
    with pytest.raises(curate.CurateError, match="Cannot load the encoder"):
        Backbone(str(tmp_path / "bad.pt"), "cpu")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet", "test_convnext", "transformers"])
def test_other_backbones_tell_places_apart(tmp_path, random_weights, name):
    from curate.vision.backbones import Backbone

    if name == "transformers":
        transformers, name = pytest.importorskip("transformers"), str(tmp_path / "model")
        config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2)
        transformers.Dinov2Model(config).save_pretrained(name)
        transformers.BitImageProcessor().save_pretrained(name)
    backbone, pictures = Backbone(name, "cpu"), np.zeros((2, 224, 224, 3), np.uint8)
    pictures[0, 20:50, 20:50] = pictures[1, 70:100, 70:100] = 255
    left, right = backbone(pictures[:, : backbone.size, : backbone.size])
    assert np.isfinite(left).all() and not np.allclose(left, right)


@pytest.fixture
def pretrained():
    """The default encoder's folder. Other tests stay off the Hub."""
    env = {key: value for key, value in os.environ.items() if key not in ("HF_HUB_OFFLINE", "HF_HOME")}
    fetch = f"[print(h.hf_hub_download('timm/{DEFAULT}', name)) for name in ('model.safetensors', 'config.json')]"
    command = [sys.executable, "-c", f"import huggingface_hub as h; {fetch}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        assert not os.environ.get("CI"), done.stderr
        pytest.skip("needs the Hub")
    return os.path.dirname(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", ["g1_v21", "cr5_v21"])
def test_edited_real_video(tmp_path, name, request):
    source = shared(f"data/{name}")
    fps, recorded = read_json(source / "meta/info.json")["fps"], episodes_of(source)
    paths = sorted(source.glob("videos/*/*/*.mp4"))[22::5]
    episodes = [recorded[int(path.stem[-6:])] for path in paths[:8]]
    for path in paths[8:11]:
        footage = videos.decode(path)[1]
        for rows in progress_edits(len(footage)).values():
            episodes.append({key: values[rows] for key, values in recorded[int(path.stem[-6:])].items()})
            target = tmp_path / f"set/videos/chunk-000/front/episode_{len(episodes) - 1:06d}.mp4"
            videos.write_video(target, footage[rows], ("libx264", "yuv420p", {"preset": "ultrafast"}), fps)
    for number, path in enumerate(paths[:8]):
        shutil.copyfile(path, target.with_name(f"episode_{number:06d}.mp4"))
    root = build(tmp_path / "set", episodes, version="v2.1", names=None, fps=fps, robot_type="unknown")
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "video"}))
    encoder = request.getfixturevalue("pretrained")
    ends = curate.score_progress(root, "0-7", encoder=encoder).completion[8:].to_numpy().reshape(3, 6)
    real, slow, frozen, *flawed = np.median(ends, axis=0)
    assert real >= 0.9 and abs(slow - real) <= 0.05 and frozen <= 0.1 and max(flawed) <= real - 0.25
    assert encoder not in (root / "meta/curate.json").read_text()
    assert curate.score_progress(root, "0-7", encoder=encoder, method="pgpg").completion.max() < 0.1


def test_a_camera_that_most_episodes_lack_is_used_when_named(tmp_path, random_weights, caplog):
    video = filmed(tmp_path / "set", 10)
    for number in range(4):
        videos.write_video(video(number), sweep(number), "mpeg4")
    assert curate.score_progress(tmp_path / "set", "0-2").attrs["features"] == "observation.state"
    assert "most episodes have no video" in caplog.text
    ends = curate.score_progress(tmp_path / "set", "0-2", cameras="front", encoder=TINY).completion
    assert ends[:4].notna().all() and ends[4:].isna().all()
