"""Against `transformers serve` and SmolVLM2, which takes minutes and a download of 2 GB:

CURATE_TEST_MODEL=HuggingFaceTB/SmolVLM2-500M-Video-Instruct uv run pytest -n 0 -s tests/judge/test_real_server.py
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import edit_json, read_json

MODEL, BUDGET = os.environ.get("CURATE_TEST_MODEL"), 32
FETCH = "import sys, huggingface_hub as hub; print(hub.snapshot_download(sys.argv[1], ignore_patterns=['onnx/*']))"

pytestmark = [pytest.mark.skipif(not MODEL, reason="needs CURATE_TEST_MODEL"), pytest.mark.timeout(3600)]


@pytest.fixture
def served(tmp_path):
    """The server's address and the model's name. Images are not cut into 17 tiles, which a CPU would take long over."""
    online = {name: value for name, value in os.environ.items() if name not in ("HF_HOME", "HF_HUB_OFFLINE")}
    snapshot = Path(subprocess.check_output([sys.executable, "-c", FETCH, MODEL], env=online, text=True).strip())
    (model := tmp_path / "model").mkdir()
    for file in snapshot.iterdir():
        if file.name == "preprocessor_config.json":
            (model / file.name).write_bytes(file.read_bytes())
            edit_json(model / file.name, lambda settings: settings.update(do_image_splitting=False))
        else:
            (model / file.name).symlink_to(file)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with (log := tmp_path / "server.log").open("w") as file:
        server = subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"], stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 1200
        while not listens(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1", str(model), log
    finally:
        server.kill()
        server.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_real_model_is_asked_within_the_budget_and_only_once(judge, real, served):
    (url, model, log), root = served, real("g1_v3")
    options = {"endpoint": url, "model": model, "max_tokens": 48, "concurrency": 2, "timeout": 1200}
    facts = judge(BUDGET, root, **options).attrs["judge"]
    events = [json.loads(line) for line in Path(facts["saved_in"]).read_text().split("\n") if line]
    replies = [event["reply"] for event in events if "reply" in event]
    print(json.dumps(facts, indent=1), *map(repr, replies), sep="\n")
    assert BUDGET - 4 < len(replies) == facts["requests"] <= BUDGET and all(replies)
    assert any("bottle" in reply for reply in replies) and facts["comparisons"] >= BUDGET // 4
    assert "too few" in facts["refusal"] and "curate.reward" not in read_json(root / "meta/info.json")["features"]
    assert judge(BUDGET, root, **options).attrs["judge"] == facts | {"sent": 0}
    assert log.read_text().count("POST /v1/chat/completions") == facts["requests"]
