"""Keys, the budget and a server's failures."""

import itertools
import json
import socket
import threading
import time

import pytest

import curate
from curate.preference.spear.endpoint import checked_url, key_variable
from curate.preference.spear.protocol import outcome, verdict
from tests.judge.support import Stub, completion, refusal, truthful
from tests.support import file_bytes

KEY = "sk-made-up-for-this-test"


def test_no_key_or_header_from_the_environment_goes_unasked(judge, stub, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nAuthorization: Bearer {KEY}")
    with Stub() as other:
        for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        judge(8)
    assert stub.requests and not other.requests
    assert KEY not in json.dumps(stub.headers) and "authorization" not in stub.headers[0]


def test_openais_key_is_for_openai_alone():
    assert key_variable(checked_url("https://API.openai.com/v1/"), None) == "OPENAI_API_KEY"
    for url in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://a.example/api.openai.com/"):
        assert key_variable(checked_url(url), None) is None


def test_a_named_key_is_sent_but_never_stored_or_shown(judge, stub, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    stub.reply = lambda request: f"You sent {KEY}.\n{truthful(request)}"
    found = judge(12, key_env="MY_KEY")
    assert {headers["authorization"] for headers in stub.headers} == {f"Bearer {KEY}"}
    stub.reply, shown = lambda _: refusal(401, f"Wrong key {KEY}"), [caplog.text, str(found.attrs)]
    for options, message in (
        ({"key_env": "MY_KEY"}, "401.*Check the key in MY_KEY"),
        ({"key_env": KEY}, "name of an environment variable"),
        ({"endpoint": stub.url.replace("//", f"//me:{KEY}@")}, "no password"),
        ({"endpoint": f"{stub.url}?key={KEY}"}, "or query"),
    ):
        with pytest.raises(curate.CurateError, match=message) as caught:
            judge(100, **options)
        shown.append(str(caught.value))
    assert KEY not in "".join(shown) and not any(KEY.encode() in raw for raw in file_bytes(tmp_path).values())


def test_a_redirect_is_not_followed(judge, stub):
    with Stub() as other:
        stub.reply = lambda _: refusal(307, headers={"Location": f"{other.url}/chat/completions"})
        with pytest.raises(curate.CurateError, match="redirects"):
            judge(40)
    assert not other.requests


@pytest.mark.parametrize("budget", [3, 9, 61])
def test_the_budget_holds_through_rate_limits_errors_and_time_outs(judge, stub, budget):
    troubles = itertools.cycle([refusal(429), "fine", refusal(503), "fine", None, *["fine"] * 8, "slow", "fine"])

    def flaky(request):
        trouble = next(troubles)
        time.sleep(1.2 * (trouble == "slow"))
        return truthful(request) if trouble in ("fine", "slow") else trouble

    stub.reply = flaky
    facts = judge(budget, timeout=1).attrs["judge"]
    assert budget - 4 < facts["requests"] == len(stub.requests) <= budget
    assert facts["comparisons"] >= budget // 10
    assert judge(budget).attrs["judge"]["sent"] == 0


def test_it_waits_as_long_as_the_server_asks(judge, stub):
    times = []

    def limited(request):
        times.append(time.monotonic())
        return refusal(429, headers={"Retry-After": "0.3"}) if len(times) == 1 else truthful(request)

    stub.reply = limited
    assert judge(5).attrs["judge"]["comparisons"] == 1 and times[1] - times[0] >= 0.3


def test_requests_run_side_by_side(judge, stub):
    together = threading.Barrier(3, timeout=20)
    stub.reply = lambda request: (len(stub.requests) <= 3 and together.wait(), truthful(request))[1]
    judge(24, concurrency=3)
    assert not together.broken and len(stub.requests) == stub.distinct()


@pytest.mark.parametrize(
    ("reply", "message", "most"),
    [
        (refusal(404, "No such model"), "No such model.*--model", 1),
        (refusal(429, code="insufficient_quota"), "429", 1),
        (refusal(429, headers={"Retry-After": "86400"}), "429", 1),
        (refusal(400, "Images are not supported"), "Images are not supported", 4),
        ((200, b"<html>", {"Content-Type": "text/html"}), "not a chat completion", 4),
        ((200, b"{", {}), "not a chat completion", 4),
        ((200, {"choices": []}, {}), "not a chat completion", 4),
        (completion(7), "not a chat completion", 4),
        (completion(None, "length"), "--max-tokens", 4),
        (refusal(500), "500", 24),
    ],
)
def test_a_server_that_cannot_work_is_left_early(judge, stub, reply, message, most):
    stub.reply = lambda _: reply
    with pytest.raises(curate.CurateError, match=message):
        judge(1000, concurrency=1)
    assert len(stub.requests) == most


def test_a_server_that_is_down_costs_nothing(judge):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(curate.CurateError, match="cannot be reached"):
            judge(40, endpoint=url)
    assert judge(40, endpoint=url, dry_run=True).attrs["plan"]["spent"] == 0


def test_one_refused_image_is_no_abstention_and_stops_nothing(judge, stub):
    stub.reply = lambda request: refusal(400, "Filtered") if request == stub.requests[0] else truthful(request)
    facts = judge(40).attrs["judge"]
    assert facts["comparisons"] >= 9 and facts["abstentions"]["unreadable"] == 0


def test_a_reasoning_model_gets_the_limit_that_it_takes(judge, stub):
    stub.reply = lambda request: refusal(400, param="max_tokens") if "max_tokens" in request else truthful(request)
    assert judge(13, max_tokens=77, concurrency=1).attrs["judge"]["comparisons"] >= 3
    assert stub.requests[-1]["max_completion_tokens"] == 77 and "temperature" not in stub.requests[-1]


@pytest.mark.parametrize(
    ("reply", "meant"),
    [
        ("The first is empty.\nAnswer: second", "second"),
        ("It is closer. **Answer:** First.", "first"),
        (" The second image.", "second"),
        ('{"answer": "unsure"}', "unsure"),
        ("<think>\nAnswer: first\n</think>Answer: second", "second"),
        ("<think>\nAnswer: first", "unreadable"),
        ("Answer: first\nAnswer: second\nAnswer: unsure", "unreadable"),
        ("Answer: not the first", "unreadable"),
        ("Answer: first or second", "unreadable"),
        ("The second is further along than the first.", "unreadable"),
        ("", "unreadable"),
    ],
)
def test_replies_are_read_strictly(reply, meant):
    assert verdict(reply) == meant


def test_only_agreement_in_both_orders_is_an_answer():
    verdicts = "first", "second", "unsure", "unreadable"
    outcomes = {both: outcome(*both) for both in itertools.product(verdicts, repeat=2)}
    answered = {both: each for both, each in outcomes.items() if each in verdicts[:2]}
    assert answered == {("first", "second"): "first", ("second", "first"): "second"}
