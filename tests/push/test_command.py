"""The command, and the errors that come before any upload."""

import json

from tests.hub_stand_in import Hub
from tests.push.support import REPO, put, refused
from tests.support import cli


def test_a_missing_or_weak_token_is_named(hub, user, scored):
    refused(hub, user, scored, "no-owner", match="user/name")
    user.env["HF_TOKEN"] = ""
    refused(hub, user, scored, REPO, match="not logged in")
    assert user.push(scored, REPO, dry_run=True)["uploaded"]
    user.env["HF_TOKEN"] = "hf_reader"
    refused(hub, user, scored, REPO, match="token that may write")


def test_the_command(hub, user, scored):
    env = hub.env | user.env
    put(scored, "labels.csv")
    listed = cli("push", "--to", REPO, "--dry-run", cwd=scored, env=env).stdout
    assert "meta/curate.json" in listed and "labels.csv" in listed and not hub.writes
    assert json.loads(cli("push", scored, "--to", REPO, "--json", env=env).stdout)["tag"] == "v3.0"
    gone = Hub()
    gone.stop()
    assert "Check the connection" in cli("push", scored, "--to", REPO, env=env | gone.env, code=2).stderr
