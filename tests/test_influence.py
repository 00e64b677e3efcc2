import csv
import io
import json
import shutil

import numpy as np
import pytest

import curate
from curate.commands.workspace import open_workspace
from curate.dataset.pictures import films
from tests import videos
from tests.builders import SO_NAMES, build, so101_episodes
from tests.support import cli, data_files, edit_json, edit_parquet, file_bytes, frames, shared

pytest.importorskip("torch")

import torch

from curate.influence import reference, sketch
from curate.influence.model import Model
from curate.vision.encoder import Encoder

BAD = [13, 17, 21]


def influence(root, anchor="0-9", **options):
    return curate.score_influence(root, anchor, **{"steps": 100, "stride": 2} | options)


def flawed_episodes():
    episodes = so101_episodes(24)
    for number in BAD:
        episodes[number]["action"] = episodes[number]["action"][:, [1, 0, 2, 3, 4, 5]]
    return episodes


@pytest.fixture
def flawed(tmp_path):
    return build(tmp_path / "flawed", flawed_episodes())


def test_it_finds_the_failures_of_a_simulated_robot():
    root = shared("data/metaworld_mixed_v3")
    truth = np.array(
        [int(row["success"]) for row in csv.DictReader(root.with_suffix(".truth.csv").read_text().splitlines())]
    )
    found = curate.score_influence(root, "0-19", dry_run=True)
    assert truth[found[20:].nlargest(100, "influence").index].mean() >= 0.88
    assert found.attrs["sanity"]["degenerate"] is None


def test_labels_anchors_and_selection(flawed, tmp_path):
    curate.panel(flawed, "clean", "0-9")
    curate.score(flawed, "jerk")
    found = influence(flawed, "clean")
    assert sorted(found.nsmallest(3, "influence").index) == BAD
    edges = found.attrs["labels"]["influence"]["groups"][0]["edges"]
    np.testing.assert_allclose(edges, np.quantile(found.influence[10:], [0.25, 0.5, 0.75]))
    assert found.attrs["sanity"]["correlations"].keys() > {"length", "jerk"}
    by_frame = frames(flawed).to_pandas().groupby("episode_index")["curate.frame_influence"]
    assert by_frame.min().max() < 0.9  # no anchor matches itself
    assert by_frame.std().min() > 0
    (flawed / "meta/curate.json").unlink()
    assert curate.label(flawed, "influence").attrs["labels"]["influence"]["groups"][0]["edges"] == edges

    kept = curate.select(flawed, by="influence", top="50%", output=tmp_path / "best")
    assert list(kept.episode_index) == sorted([*range(10), *found[10:].nlargest(7, "influence").index])
    assert len(curate.select(tmp_path / "best", by="influence", top=1)) == 11
    assert curate.drop(flawed, "influence")["labels"] == ["influence", "frame_influence"]
    assert not [key for key in frames(flawed).column_names if "influence" in key]


def test_a_robot_option_undoes_influence_only_if_it_changes_the_reading(tmp_path):
    root = build(tmp_path, flawed_episodes())
    before = influence(root).influence, curate.score_progress(root, "0-9").completion
    curate.inspect(root, joint_unit="degrees")
    assert curate.show(root).influence.equals(before[0])
    curate.inspect(root, robot="other", joints="observation.state[0:3]")
    after = curate.show(root)
    assert after.influence.isna().all() and after.completion.equals(before[1])


def test_an_option_that_no_longer_fits_can_be_corrected(flawed):
    curate.inspect(flawed, gripper="gripper.pos")
    influence(flawed, steps=5)
    info = flawed / "meta/info.json"
    info.write_text(info.read_text().replace("gripper.pos", "jaw.pos"))
    assert curate.inspect(flawed, gripper="jaw.pos")["options"] == {"gripper": ["jaw.pos"]}


def test_selecting_by_an_influence_that_ranks_only_its_anchor_is_refused(flawed):
    influence(flawed)
    assert list(curate.select(flawed, by="influence", top=3, episodes="0-4").episode_index) == [0, 1, 2, 3, 4]
    curate.mark(flawed, failed="10-23")
    with pytest.raises(curate.CurateError, match="No episode besides the anchor is ranked"):
        curate.select(flawed, by="influence", top="70%")


def test_the_plain_recipe_is_the_mean_of_the_frames_best_cosines(tmp_path):
    class Linear(Model):
        def __init__(self):
            super().__init__()
            self.layer, self.dropout = torch.nn.Linear(6, 6), torch.nn.Dropout()

        def batch(self, episode, frames):
            return [torch.tensor(episode.columns[key][frames]) / 50 for key in ("observation.state", "action")]

        def losses(self, batch, generator):
            return (self.dropout(self.layer(batch[0])) - batch[1]).square().sum(dim=1)

    torch.manual_seed(0)
    episodes, model = flawed_episodes(), Linear()
    root, unit = build(tmp_path, episodes), []
    for episode in episodes:
        state, action = (torch.tensor(episode[key] / 50).float() for key in ("observation.state", "action"))
        outer = (model.layer(state) - action)[:, :, None] * torch.nn.functional.pad(state, (0, 1), value=1.0)[:, None]
        unit.append(torch.nn.functional.normalize(outer.flatten(1), dim=1).detach())

    def cosines(number, others):
        return [unit[number] @ unit[other].T for other in others if other != number]

    def found(**options):
        return curate.score_influence(
            root, "0-2", policy=model, method="qoq", stride=1, dry_run=True, **options
        ).influence

    def best(number, others):
        return torch.stack([each.amax(dim=1) for each in cosines(number, others)])

    np.testing.assert_allclose(found(), [best(n, range(3)).amax(dim=0).mean() for n in range(24)], atol=0.01)
    np.testing.assert_allclose(
        found(match="mean"), [torch.cat(cosines(n, range(3)), 1).mean() for n in range(24)], atol=0.02
    )
    signed = [
        best(n, range(3)).mean() - torch.stack([(unit[n] @ unit[bad].T).amax(dim=1) for bad in BAD[:2]]).mean()
        for n in range(24)
    ]
    np.testing.assert_allclose(found(avoid=BAD[:2]), signed, atol=0.02)
    assert model.training


def test_a_rerun_or_another_outside_anchor_trains_and_sketches_nothing_again(flawed, tmp_path, monkeypatch):
    monkeypatch.setenv("CURATE_CACHE", str(tmp_path / "cache"))
    trusted = [build(tmp_path / str(seed), so101_episodes(5, seed=seed)) for seed in (1, 2)]
    calls, sketched = [], sketch.Sketcher.__call__

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return sketched(*arguments)

    monkeypatch.setattr(sketch.Sketcher, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        influence(flawed, trusted[0])
    monkeypatch.setattr(reference, "fit", None)
    first = influence(flawed, trusted[0])
    assert len(calls) == 1 + 2 * (5 + 24)
    assert influence(flawed, str(trusted[0])).equals(first)
    assert not influence(flawed, trusted[1]).equals(first)
    assert len(calls) == 1 + 2 * (5 + 24) + 2 * 5
    monkeypatch.undo()
    np.testing.assert_allclose(influence(flawed, trusted[0]).influence, first.influence, atol=1e-3)


def test_a_task_without_an_anchor_is_not_ranked_as_bad(tmp_path, caplog):
    others = [{key: values[::-1] * 0.5 for key, values in e.items()} for e in so101_episodes(9, seed=3)]
    root = build(tmp_path, flawed_episodes() + others, tasks=["pick"] * 24 + ["wipe"] * 8 + ["wave"])
    found = influence(root)
    assert set(found.influence_level[24:32]) == {0, 1, 2, 3}
    for group in (found.influence[24:32], found.influence[32:]):
        assert group.median() == pytest.approx(found.influence[10:24].median(), abs=1e-6)
    assert "No anchor has the task of 9 episodes" in caplog.text


def test_avoiding_a_failure_lowers_those_like_it(flawed):
    plain, avoiding = influence(flawed).influence, influence(flawed, avoid=BAD[:2]).influence
    assert (avoiding - plain)[10:].drop(BAD[:2]).idxmin() == BAD[2]


def test_the_weakest_moment_is_where_the_fault_is(tmp_path):
    episodes = so101_episodes(16)
    episodes[12]["action"][50:60, 2] += 40
    root = build(tmp_path, episodes)
    before = file_bytes(root)
    moments = json.loads(
        cli("influence", root, "--anchor", "0-9", "--steps", "100", "--explain", "12", "--json").stdout
    )
    assert 50 - 15 <= moments[0]["frame"] < 60
    assert all(moment["anchor_episode"] < 10 for moment in moments)
    assert file_bytes(root) == before


def test_a_degenerate_ranking_is_called_that(tmp_path, caplog):
    root = build(tmp_path, so101_episodes(3) + so101_episodes(1, seed=1) * 12)
    assert influence(root, "0-2").attrs["sanity"]["degenerate"] == "every episode scores the same"
    assert "degenerate" in caplog.text


@pytest.fixture
def filmed(tmp_path, random_weights):
    """A dataset with a camera, and the empty folder for its videos."""
    root = build(tmp_path / "set", so101_episodes(11, length=(40, 41)), version="v2.1")
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "video"}))
    (folder := root / "videos/chunk-000/front").mkdir(parents=True)
    return root, folder


def test_a_camera_that_shows_only_black_does_not_spoil_the_scores(filmed):
    root, folder = filmed
    videos.write_video(folder / "episode_000000.mp4", [0 * picture for picture in videos.pictures(40)], "mpeg4")
    for number in range(1, 11):
        shutil.copy(folder / "episode_000000.mp4", folder / f"episode_{number:06d}.mp4")
    found = influence(root, "0-3", encoder="resnet18").influence
    assert found.notna().all() and found.is_unique


def test_cameras_are_seen_and_an_episode_without_its_video_is_undefined(filmed, monkeypatch):
    root, folder = filmed
    videos.write_video(folder / "episode_000000.mp4", videos.pictures(40), "mpeg4")
    for number in range(1, 9):
        shutil.copy(folder / "episode_000000.mp4", folder / f"episode_{number:06d}.mp4")
    alike = influence(root, "0-3", encoder="test_resnet").influence
    videos.write_video(folder / "episode_000008.mp4", [0 * picture for picture in videos.pictures(40)], "mpeg4")
    (folder / "episode_000009.mp4").write_bytes(b"damaged")
    found = influence(root, "0-3", encoder="test_resnet")
    assert (found.influence / alike).idxmin() == 8
    assert list(found.reason[9:]) == ["influence: its front cannot be decoded", "influence: it has no video of front"]
    monkeypatch.setattr(Encoder, "_encode", None)
    (folder / "episode_000009.mp4").unlink()
    assert influence(root, "0-3", encoder="test_resnet").influence.equals(found.influence)
    assert influence(root, "0-3", cameras="none").influence.notna().all()


def test_pictures_are_the_episodes_own_frames():
    with open_workspace(shared("data/g1_v3")) as space:
        space.read()
    film, chosen = films(space.dataset, space.rows)["observation.images.cam_high"][2], np.array([0, 1, 150, 280])
    whole = type(film)(film.camera, film.path, 0, 0).pictures(np.arange(space.rows.offsets[3]), 32)
    np.testing.assert_array_equal(film.pictures(chosen, 32), whole[space.rows.offsets[2] + chosen])
    assert len(whole) == space.rows.offsets[3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anchor": None}, "--anchor"),
        ({"anchor": "clen"}, "no panel"),
        ({"anchor": "0-99"}, "no episode 99"),
        ({"anchor": "0-23"}, "whole dataset"),
        ({"avoid": "9-10"}, "in both"),
        ({"layers": "nothing"}, "matches no module"),
        ({"cameras": "top"}, "no footage of top"),
        ({"stride": 0}, "--stride"),
        ({"device": "abacus"}, "device"),
        ({"name": "frame_x"}, "reserved"),
        ({"name": "jerk"}, "reserved"),
        ({"policy": torch.nn.Linear(1, 1), "steps": None}, "two methods"),
    ],
)
def test_bad_options(flawed, options, message):
    before = file_bytes(flawed)
    with pytest.raises(curate.CurateError, match=message):
        influence(flawed, **options)
    assert file_bytes(flawed) == before


def test_an_ambiguous_panel_is_refused(flawed, tmp_path, monkeypatch):
    curate.panel(flawed, "flawed", "0-9")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(curate.CurateError, match="both a panel and a dataset's folder"):
        influence(flawed, "flawed")


def test_a_drifting_set_up_is_pointed_out(tmp_path, caplog):
    episodes = [
        {key: values + 2 * number for key, values in e.items()} for number, e in enumerate(so101_episodes(1) * 24)
    ]
    influence(build(tmp_path, episodes), "0-3")
    assert "Spread the anchor" in caplog.text


def test_images_inside_parquet_are_read_and_stay_cached_when_labels_are_written(tmp_path):
    from PIL import Image

    def png(shade):
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(buffer := io.BytesIO(), "PNG")
        return {"bytes": buffer.getvalue(), "path": None}

    root = build(tmp_path, so101_episodes(3, length=(20, 21)))
    edit_parquet(data_files(root)[0], lambda table: table.append_column("front", [list(map(png, range(60)))]))
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "image"}))

    def film():
        with open_workspace(root) as space:
            space.read()
        return films(space.dataset, space.rows)["front"][2]

    key = film().content_key
    curate.score(root, "jerk")
    assert list(film().pictures(np.array([0, 7]), 4)[:, 0, 0, 0]) == [40, 47]
    assert film().content_key == key


def test_an_avoided_episode_does_not_gain(flawed):
    assert influence(flawed, avoid=[15], method="qoq").influence.idxmin() == 15


@pytest.mark.parametrize("edit", ["merge", "anchor"])
def test_scores_that_no_longer_compare_are_undefined(flawed, tmp_path, edit):
    influence(flawed, avoid=[13], output=tmp_path / "other")
    influence(flawed)
    if edit == "merge":
        shutil.copy(data_files(tmp_path / "other")[-1], data_files(flawed)[-1])
        (flawed / "meta/curate.json").unlink()
    else:
        edit_parquet(data_files(flawed)[0], lambda table: table.set_column(2, "action", table["observation.state"]))
    assert (curate.show(flawed)[["influence_level", "frame_influence_level"]] == -2).all(axis=None)
    with pytest.raises(curate.CurateError, match="No episode"):
        curate.select(flawed, by="influence", top=3)


def test_an_outside_anchor_must_be_the_same_robot_and_its_trimmed_copies_are_known(tmp_path):
    padded = [{key: np.pad(values, [(30, 0), (0, 0)], "edge") for key, values in e.items()} for e in so101_episodes(8)]
    root = build(tmp_path / "set", padded)
    curate.select(root, episodes="0-3", output=tmp_path / "trimmed", trim_idle="both")
    assert influence(root, tmp_path / "trimmed").attrs["anchors"] == [0, 1, 2, 3]
    with pytest.raises(curate.CurateError, match="own set-up"):
        influence(root, build(tmp_path / "reversed", so101_episodes(4, seed=1), names=SO_NAMES[::-1]))
