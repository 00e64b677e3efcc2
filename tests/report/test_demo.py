"""That the demo ends at the page. That it does not elsewhere than at a terminal shows in every other test of it."""

import os
import re
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from curate.simulation import episodes as simulation


def test_at_a_terminal_the_demo_opens_its_report(tmp_path, visit):
    terminal, own_end = pytest.importorskip("pty").openpty()
    opened = tmp_path / "opened"
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    command, env = [sys.executable, "-m", "curate", "demo", tmp_path / "demo"], os.environ | {"BROWSER": str(browser)}
    with subprocess.Popen(command, stdin=own_end, stdout=own_end, env=env) as process, open(terminal) as output:
        os.close(own_end)
        try:
            address = next(filter(None, (re.search(r"http://[\w.:/-]+", line) for line in output)))[0]
            page = visit(address)
            for episode in (simulation.SHAKY, simulation.LATE, simulation.ABORTED):
                expect(page.locator(".flag").get_by_text(f"Episode {episode}", exact=True)).to_be_visible()
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert opened.read_text().strip() == address
