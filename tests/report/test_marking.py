"""Marking with the keyboard, and saving."""

import json
import shlex
import shutil

import numpy as np
from playwright.sync_api import expect

import curate
from tests.builders import build, so101_episodes
from tests.report.support import listed
from tests.support import cli, content, file_bytes, frames


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page):
    page.keyboard.press("Control+s")
    expect(page.locator("#save")).to_have_text("Saved")


def marks(root):
    return curate.show(root, "success").set_index("episode_index").success.dropna().to_dict()


def test_saving_writes_what_the_commands_would(scored, tmp_path, serve, visit):
    twin, before = shutil.copytree(scored, tmp_path / "twin"), file_bytes(scored)
    page = visit(serve(scored).url)
    press(page, "Enter s p j f j p j s u j f z j p p End f")
    expect(page.locator("#heading h2")).to_have_text("Episode 11")
    expect(page.locator("#unsaved")).to_have_text("5 unsaved")
    assert file_bytes(scored) == before
    save(page)
    expect(page.locator("#why .reasons")).to_contain_text("Not ranked: it failed")

    curate.mark(twin, succeeded=[0], failed=[1, 11])
    curate.panel(twin, "clean_panel", [0, 2])
    assert content(scored) == content(twin)
    assert set(np.array(frames(scored)["curate.jerk_level"])[np.array(frames(scored)["episode_index"]) == 1]) == {-1}

    press(page, "u Home p")
    page.select_option("[aria-label=Panel]", "+")
    page.keyboard.type("spares\n")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "j j j p")
    save(page)
    assert marks(scored) == {0: 1, 1: 0}
    assert (curate.panel(scored, "clean_panel"), curate.panel(scored, "spares")) == ([2], [3])


def test_the_keys_follow_the_tables_order_and_leave_typing_alone(scored, serve, visit):
    page = visit(serve(scored).url)
    page.get_by_role("columnheader", name="jerk").click()
    order = listed(page)
    assert order == list(curate.show(scored).sort_values("jerk").episode_index)
    press(page, "j j f")
    page.get_by_label("Search").press_sequentially("sfp")
    page.get_by_label("Search").fill("7")
    press(page, "Enter s")
    save(page)
    assert marks(scored) == {order[1]: 0, 7: 1}


def test_marks_reach_their_episodes_in_a_dataset_that_changed_meanwhile(tmp_path, serve, visit):
    episodes = so101_episodes(12)
    root = build(tmp_path / "data", episodes)
    page = visit(serve(root).url)
    press(page, "Enter j f j j s p j j f")
    changed = build(tmp_path / "changed", episodes[2:][::-1])  # 1 is gone, 3 is now 8, and 5 is 6
    curate.mark(changed, failed=[0])
    curate.panel(changed, "clean_panel", [9])
    root.rename(tmp_path / "before")  # at once, or the page might load half of it
    changed.rename(root)
    page.keyboard.press("Control+s")
    expect(page.locator("dialog li")).to_have_text(["Episode 1: failure"])
    assert (marks(root), curate.panel(root, "clean_panel")) == ({0: 0, 6: 0, 8: 1}, [8, 9])
    expect(page.locator("#heading h2")).to_have_text("Episode 6")
    expect(page.locator("#unsaved")).to_have_text("1 unsaved")
    page.get_by_text("Discard them").click()
    expect(page.locator("#save")).to_have_text("Saved")


def test_the_page_follows_another_command(scored, serve, visit):
    page = visit(serve(scored).url)
    press(page, "j f")
    curate.score(scored, "path_length")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("columnheader", name="path_length")).to_be_visible()
    expect(page.locator("#unsaved")).to_have_text("1 unsaved")


def test_marks_made_during_a_save_stay_unsaved(scored, serve, visit):
    page, held = visit(serve(scored).url), []
    page.route("**/save", lambda route: held.append(route), times=1)
    press(page, "Enter f j f Control+s u j s")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("#save")).to_have_text("Save")
    expect(page.locator("#unsaved")).to_have_text("2 unsaved")
    save(page)
    assert marks(scored) == {0: 0, 2: 1}


def test_unsaved_marks_outlast_the_server_and_the_tab(scored, tmp_path, serve, visit):
    server, warnings = serve(scored, port=None), []
    page = visit(server.url)
    press(page, "Enter f j s p")
    server.close()
    page.keyboard.press("Control+s")
    expect(page.locator("dialog .problem")).to_contain_text("The server does not answer")
    commands = page.locator("dialog code").all_text_contents()
    page.on("dialog", lambda dialog: warnings.append(dialog.type) or dialog.accept())
    with page.expect_event("close"):
        page.close(run_before_unload=True)
    assert warnings == ["beforeunload"]

    twin = shutil.copytree(scored, tmp_path / "twin")
    for command in commands:
        cli(*shlex.split(command.replace(str(scored), str(twin)))[1:])
    page = visit(serve(scored, port=None).url)
    expect(page.locator("#unsaved")).to_have_text("3 unsaved")
    save(page)
    assert marks(scored) == {0: 0, 1: 1}
    assert content(scored) == content(twin)


def test_a_dataset_that_cannot_be_written_says_why(scored, tmp_path, serve, visit):
    root = shutil.copytree(scored, tmp_path / "datasets--user--name/snapshots/abc")
    page = visit(serve(root).url)
    press(page, "Enter f Control+s")
    expect(page.locator("dialog .problem")).to_contain_text("Hub cache")
    expect(page.locator("#unsaved")).to_have_text("1 unsaved")
    assert content(root) == content(scored)


def test_another_site_cannot_save_or_read_even_with_the_address(scored, v3, serve, visit):
    server, before = serve(scored), file_bytes(scored)
    page = visit(server.url)
    change = page.evaluate("""async () => {
      const {ids} = await (await fetch("overview")).json();
      return [{episode_index: 0, id: ids[0], panel: null, value: 0}];
    }""")
    page.goto(serve(v3).url + "nothing")  # another origin, which has no policy of its own to stop it
    outcomes = page.evaluate(
        """([url, body]) => Promise.allSettled([
          fetch(url + "save", {method: "POST", mode: "no-cors", body}),
          fetch(url + "save", {method: "POST", headers: {"content-type": "application/json"}, body}),
          fetch(url + "overview"),
        ]).then((all) => all.map(({status}) => status))""",
        [server.url, json.dumps(change)],
    )
    assert outcomes[1:] == ["rejected", "rejected"]
    assert file_bytes(scored) == before
