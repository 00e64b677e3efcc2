"""A dataset whose pictures show its progress, and a loopback server that stands in for a model."""

import base64
import io
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

import curate
from tests.builders import SO_NAMES, so101_episodes

CAMERA, TASK = "observation.images.front", "Fill the bar."
LENGTH, WIDTH = 40, 64
STALLED = [2, 7, 13]  # these episodes get less than half-way


def true_progress(episode):
    return np.linspace(0, 1, LENGTH).clip(0, 0.35 if episode in STALLED else 1)


def write_bars(root, count=16, tasks=(TASK,), seed=0):
    """A white bar grows with the progress, above clutter that differs in each frame."""
    random, episodes = np.random.default_rng(seed), so101_episodes(count, seed, length=(LENGTH, LENGTH + 1))
    for number, episode in enumerate(episodes):
        film = np.zeros((LENGTH, 32, WIDTH, 3), np.uint8)
        film[:, :16] = 255 * (np.arange(WIDTH) < WIDTH * true_progress(number)[:, None])[:, None, :, None]
        film[:, 24:] = random.integers(80, 160, (LENGTH, 1, 2, 1)).repeat(WIDTH // 2, axis=2)
        episode |= {CAMERA: film, "task": tasks[number % len(tasks)]}
    names = dict.fromkeys(["action", "observation.state"], SO_NAMES)
    return curate.write_episodes(root, episodes, fps=30, task=TASK, names=names, robot_type="so101_follower")


def parts_of(request, kind):
    return [part[kind] for part in request["messages"][-1]["content"] if part["type"] == kind]


def bars(request):
    files = (io.BytesIO(base64.b64decode(part["url"].split(",")[1])) for part in parts_of(request, "image_url"))
    return [np.asarray(Image.open(file))[:14].mean() / 255 for file in files]


def truthful(request):
    if len(seen := bars(request)) == 1:
        return f"The bar is {seen[0]:.0%} full."
    return "Answer: " + ("unsure" if abs(seen[0] - seen[1]) < 0.1 else "first" if seen[0] > seen[1] else "second")


class Stub(ThreadingHTTPServer):
    """`reply(request)` gives the text, or (status, body, headers), or None to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.requests, self.headers = truthful, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def distinct(self):
        return len({json.dumps(request) for request in self.requests})


def completion(text, finish="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish}]}, {}


def refusal(status, message="No.", headers=(), **more):
    return status, {"error": {"message": message, **more}}, dict(headers)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        if (reply := self.server.reply(request)) is None:
            return
        status, body, headers = completion(reply) if isinstance(reply, str) else reply
        with suppress(OSError):  # the client gave up, or was killed
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
