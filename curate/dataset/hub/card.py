"""The dataset card: the user's text byte for byte, around one section that curate maintains."""

import re

START = "<!-- curate:labels (rewritten by every `curate push`) -->"
END = "<!-- /curate:labels -->"

# A marker that has lost its partner must not swallow the user's text.
_SECTION = re.compile(
    rf"(?P<gap>\r?\n)?^{re.escape(START)}\r?\n(?:(?!{re.escape(START)}).)*?^{re.escape(END)}(\r?\n)?", re.S | re.M
)
_FRONT_MATTER = re.compile(r"\ufeff?\s*---[ \t]*\r?\n(?P<keys>.*?)^---[ \t]*(\r?\n|\Z)", re.S | re.M)
_NEEDED = {
    "task_categories": "- robotics\n",
    "tags": "- LeRobot\n",
    "configs": "- config_name: default\n  data_files: data/*/*.parquet\n",
}


def new_card(repo_id: str) -> str:
    return f"# {repo_id.partition('/')[2]}\n\nA [LeRobot](https://github.com/huggingface/lerobot) dataset.\n"


def with_front_matter(card: str) -> str:
    """Adds the keys that the Hub's viewer and its LeRobot search need, where the card does not set them."""
    match = _FRONT_MATTER.match(card)
    keys = match["keys"] if match and match["keys"].strip() != "{}" else ""
    if keys.startswith(("{", " ")):  # a style of YAML that lines cannot be added to
        return card
    added = "".join(
        f"{key}:\n{value}" for key, value in _NEEDED.items() if not re.search(rf"^['\"]?{key}['\"]? *:", keys, re.M)
    )
    if not match:
        return f"---\n{added}---\n\n{card}"
    return card[: match.start("keys")] + keys + added + card[match.end("keys") :]


def with_section(card: str, section: str) -> str:
    """An empty section removes the one that is there."""
    block = f"{START}\n{section}\n{END}\n"
    if _SECTION.search(card):
        blocks = iter([block] if section else [])
        return _SECTION.sub(lambda old: (old["gap"] or "") + new if (new := next(blocks, "")) else "", card)
    return card + "\n" * (not card.endswith("\n")) + "\n" + block if section else card


def escaped(text: object) -> str:
    """Names and units come from the dataset. On the card they are text, never markup."""
    return re.sub(r"[&<>|`*\[\]\\]|(?<!\w)_", lambda match: f"&#{ord(match[0])};", " ".join(str(text).split()))
