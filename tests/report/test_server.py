"""What the server gives out, and to whom."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curate
from curate.commands.flags import checks
from curate.review import packing
from curate.review.page import plotly_script
from tests.builders import build, so101_episodes
from tests.report.support import curve, episode_address, filmed, get, post
from tests.support import cli, episodes_of, file_bytes, shared


def failure_of(server, episode):
    return [
        {"episode_index": episode, "id": episode_address(server, episode).split("/")[-1], "panel": None, "value": 0}
    ]


def test_only_the_page_itself_may_write(scored, serve):
    server, before = serve(scored), file_bytes(scored)
    host = urlsplit(server.url).netloc
    body, own = json.dumps(failure_of(server, 3)), {"origin": f"http://{host}", "content-type": "application/json"}
    for address, headers in [
        (f"http://{host}/save", own),
        (f"http://{host}/guessed/save", own),
        (f"{server.url}save", own | {"origin": "http://example.test"}),
        (f"{server.url}save", own | {"origin": "null"}),
        (f"{server.url}save", own | {"origin": "http://127.0.0.1:1"}),
        (f"{server.url}save", {"content-type": "application/json"}),
        (f"{server.url}save", own | {"content-type": "text/plain"}),
        (f"{server.url}save", own | {"host": "example.test", "origin": "http://example.test"}),
    ]:
        assert post(address, content=body, headers=headers).status_code in (400, 403, 404, 405)
    assert get(f"{server.url}save").status_code == 405
    for bad in ("", "{}", "[1]", "[" * 10**5, body.replace(": 0}", ": 7}"), body.replace("null", '"../x"')):
        assert post(f"{server.url}save", content=bad, headers=own).status_code == 409
    assert file_bytes(scored) == before
    assert post(f"{server.url}save", content=body, headers=own).json() == {"gone": []}
    assert curate.show(scored).success[3] == 0


def test_nothing_is_served_but_the_episodes(scored, serve):
    (scored / "secret.txt").write_text("private")
    server = serve(scored)
    host, episode = urlsplit(server.url).netloc, episode_address(server, 0)
    assert host.startswith("127.0.0.1:")
    for path in ("secret.txt", "meta/info.json", "%2e%2e/secret.txt", "..%2fscored%2fsecret.txt", "episodes/99/x"):
        assert get(server.url + path).status_code in (404, 409)
    assert get(f"{episode}/clips/0/copy").status_code == 404
    for address in (f"http://{host}/", f"http://{host}/overview/", f"http://{host}/%ff/overview"):
        assert "curate report" in get(address).text
    assert get(server.url + "overview", headers={"host": "example.test"}).status_code == 400
    assert get(server.url, headers={"host": "localhost:9"}).status_code == 200  # through an SSH tunnel
    assert not any(name.startswith("access-control") for name in get(episode, headers={"origin": "null"}).headers)


def test_a_link_does_not_put_other_footage_on_the_page(tmp_path, serve):
    root = filmed(tmp_path / "filmed", ["h264"])
    video = next(root.rglob("*.mp4"))
    video.symlink_to(video.rename(tmp_path / "holiday.mp4"))
    episode = episode_address(serve(root), 0)
    assert get(f"{episode}/clips/0/copy").status_code == 404
    assert get(f"{episode}/thumbnail").headers["content-type"] == "image/svg+xml"

    video.unlink()
    (tmp_path / "holiday.mp4").rename(video)
    (tmp_path / "disk").mkdir()
    (root / "videos").symlink_to(shutil.move(root / "videos", tmp_path / "disk"))
    assert get(f"{episode_address(serve(root), 0)}/clips/0/copy").status_code == 200


def test_plots_show_the_stored_values(small, serve):
    curate.score(small, "jerk")
    server = serve(small)
    for episode, stored in list(enumerate(episodes_of(small)))[::5]:
        joints, gripper = get(episode_address(server, episode)).json()["plots"]
        curves = joints["curves"] + gripper["curves"]
        for part, key in (("values", "observation.state"), ("command", "action")):
            np.testing.assert_allclose(np.array([curve(each[part]) for each in curves]).T, stored[key], atol=0.002)


@given(st.integers(1, 9000), st.floats(1e-30, 1e30), st.integers(0, 10**6))
def test_a_thinned_curve_keeps_its_spike(length, size, place):
    values = np.zeros(length)
    values[place % length] = size
    stride, drawn = packing.stride_for(length), curve(packing.curve(values))
    assert len(drawn) <= packing.MOST_POINTS
    assert drawn[place % length // stride] == pytest.approx(size)


def test_a_page_from_before_a_change_is_not_shown_other_episodes(tmp_path, serve):
    episodes = so101_episodes(6, length=(90, 91))
    root = build(tmp_path / "data", episodes)
    server = serve(root)
    address, version = episode_address(server, 1), get(server.url + "version").json()
    curate.score(root, "jerk")
    assert get(address).status_code == 200
    assert get(server.url + "version").json() != version
    build(root, episodes[::-1])
    assert get(address).status_code == 409
    assert episode_address(server, 1) != address
    assert get(address).status_code == 409


@pytest.mark.parametrize(("panel", "status"), [("trusted", 200), (None, 409)])
def test_a_save_does_not_wait_for_the_list(scored, serve, monkeypatch, panel, status):
    """A mark rewrites the files that the list was reading, so the page must ask again. A panel does not."""
    server, read = serve(scored), checks.read_episodes
    change, origin = failure_of(server, 3)[0] | {"panel": panel, "value": 1}, f"http://{urlsplit(server.url).netloc}"

    def overtaken(*arguments):
        monkeypatch.undo()
        assert post(f"{server.url}save", json=[change], headers={"origin": origin}).json() == {"gone": []}
        return read(*arguments)

    monkeypatch.setattr(checks, "read_episodes", overtaken)
    answers = [get(f"{server.url}flagged/{get(server.url + 'version').json()}") for _ in range(2)]
    assert [answer.status_code for answer in answers] == [status, 200]


def test_plotly_is_cut_to_load_quickly():
    """If a release lays its bundle out otherwise, the page still works, but draws later."""
    assert plotly_script().count(b'load().name=="bar"') == 1 and plotly_script().rstrip().endswith(b"= Plotly;")


@pytest.mark.parametrize("name", ["gr1_sim_v20", "franka_sim_v21", "droid_1ep_v3", "bi_so101_v3", "pusht_human_v3"])
def test_real_datasets_open(name, serve):
    server = serve(shared(f"data/{name}"))
    address = episode_address(server, get(server.url + "overview").json()["episodes"][-1])
    plots = get(address).json()["plots"]
    assert any(np.ptp(curve(each["values"])) > 0 for each in plots[0]["curves"])
    assert get(f"{address}/thumbnail").headers["content-type"].startswith("image/")


def test_the_command_serves_until_it_is_interrupted(scored):
    command = [sys.executable, "-m", "curate", "report", scored, "--no-browser", "--json", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert len(get(json.loads(process.stdout.readline())["url"] + "overview").json()["episodes"]) == 12
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 0


def test_bad_options_are_refused(scored, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen on port" in cli("report", scored, "--port", taken.getsockname()[1], code=2).stderr
    for options, words in [
        ({"port": 70_000}, "up to 65535"),
        ({"episodes": "0"}, "Add --output"),
        ({"output": tmp_path / "a.html", "port": 1}, "either"),
        ({"output": tmp_path / "a.html", "max_mb": float("nan")}, "--max-mb"),
        ({"output": tmp_path / "a.html", "max_mb": 0.1}, "Raise --max-mb"),
        ({"output": tmp_path / "a.html", "episodes": "99"}, "no episode 99"),
        ({"output": tmp_path / "absent/a.html"}, "Cannot write"),
        ({"output": tmp_path / "folder"}, "ends in .html"),
        ({"output": scored / "meta/a.html"}, "own files"),
    ]:
        with pytest.raises(curate.CurateError, match=words):
            curate.report(scored, **options)
    assert not list(tmp_path.rglob("*.html"))
