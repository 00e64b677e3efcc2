"""The section on labels in the dataset card."""

import curate
from curate.dataset.hub import card
from tests.push.support import REPO
from tests.support import edit_json


def test_the_card_names_the_prompt_and_takes_no_markup_from_the_dataset(hub, user, scored):
    curate.label(scored, "jerk", prompt=True)
    unit = f"<script>|[a](b)\n{card.END}\n"
    edit_json(scored / "meta/info.json", lambda info: info["features"]["curate.jerk"]["info"].update(unit=unit))
    user.push(scored, REPO)
    text = hub.files(REPO)["README.md"].decode()
    assert "(quality level: 3)" in text
    assert "<script>" not in text and "[a]" not in text and text.count(card.END) == 1


def test_a_marker_without_its_partner_swallows_no_text():
    text = f"intro\n{card.START}\nmine\n"
    twice = card.with_section(card.with_section(text, "one"), r"two \1")
    assert "one" not in twice and r"two \1" in twice
    assert card.with_section(twice, "") == text
