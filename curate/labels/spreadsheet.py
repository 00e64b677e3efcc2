"""Per-episode values from a CSV file, as spreadsheets save it and people type it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from curate.errors import CurateError
from curate.feedback import note
from curate.labels.label import SUCCESS, is_reserved

MAX_BYTES = 64 << 20
HEADER_WITHIN_ROWS = 50
FLOAT32_MAX = 3.4e38

_EPISODE_HEADINGS = (
    "episode_index",
    "episode",
    "episode_id",
    "episode_idx",
    "episode_number",
    "episode_no",
    "ep",
    "episodeindex",
    "episode_nr",
    "episodes",
)
_SUCCESS_HEADINGS = {"successful", "succeeded", "is_success", "is_successful", "next_success"}
_FAILED, _OUTCOME = ("failed", "failure", "fail"), ("outcome", "result", "status")
_TRUE = "true t yes y success successful succeeded pass passed ok good wahr vrai verdadero ja oui si ✓ ✔ ✅"
_FALSE = "false f no n fail failed failure unsuccessful bad falsch faux falso nein non ✗ ✘ ❌"
_TRUTH = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)
_BLANK = {"", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}(?P<mark>[,. '\u2019])[0-9]{3}((?P=mark)[0-9]{3})*((?!(?P=mark))[,.][0-9]+)?"
)


@dataclass
class Cell:
    line: int
    episode: int
    text: str


def read_marks(path: Path, wanted: list[str] | None, taken: Collection[str] = ()) -> dict[str, dict[int, float]]:
    """Each column's values by episode. Blank cells are left out."""
    delimiter, headings, rows = _read_table(path)
    key = next(headings.index(heading) for heading in _EPISODE_HEADINGS if heading in headings)
    episodes = [_episode(path, line, row, key, len(headings)) for line, row in rows]
    if wanted and (absent := [name for name in wanted if name not in headings]):
        raise CurateError(f"{path} has no column {absent[0]}. It has {', '.join(filter(None, headings))}.")
    marks: dict[str, dict[int, float]] = {}
    skipped = []
    for place, name in enumerate(headings):
        cells = [
            Cell(line, episode, row[place])
            for (line, row), episode in zip(rows, episodes, strict=True)
            if place < len(row) and row[place].lower() not in _BLANK
        ]
        if place == key or not cells or name.startswith("unnamed") or (wanted and name not in wanted):
            continue
        if not name and place == 0:  # the row numbers that pandas and R write
            continue
        if not name:
            raise CurateError(f"{path}: column {place + 1} has values but no heading in Latin letters. Give it one.")
        if name in marks:
            raise CurateError(f"{path} has two columns called {name}. Rename or remove one.")
        if not wanted and name != SUCCESS and (is_reserved(name) or name in taken or not _holds_values(cells)):
            skipped.append(name)
            continue
        marks[name] = _read_column(path, name, cells, delimiter)
        if name in (*_FAILED, *_OUTCOME) and SUCCESS not in {*headings, *marks} and _says_outcome(name, cells):
            note(f"Read the column {name} as success{', reversed' * (name in _FAILED)}.")
            marks[SUCCESS] = {e: 1 - value if name in _FAILED else value for e, value in marks.pop(name).items()}
    if skipped:
        note(f"Left out columns that hold text, dates or long ids, or whose name is taken: {', '.join(skipped)}.")
    if not marks:
        raise CurateError(f"{path} has no column of numbers or of true and false beside the episode numbers.")
    return marks


def _holds_values(cells: list[Cell]) -> bool:
    """Mostly numbers, or all truth values. Dates and long ids are neither: float32 would round them."""
    texts = [cell.text.lower() for cell in cells]
    if all(re.search(r"[0-9][-/:][0-9]|[0-9]\.[0-9]{1,2}\.[0-9]|^[0-9]{8,}$", text) for text in texts):
        return False
    numbers = sum(not re.search(r"[^\W\de]", text) for text in texts)
    return numbers > len(texts) / 2 or all(text in _TRUTH or text in "01" for text in texts)


def _says_outcome(name: str, cells: list[Cell]) -> bool:
    """A status of 0 or 1 could mean anything, and so could "failed" in a column called failed."""
    texts = {cell.text.lower() for cell in cells}
    return texts <= {"0", "1", "true", "false", "yes", "no", "y", "n"} if name in _FAILED else texts <= _TRUTH.keys()


def _read_table(path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The header is the first row that has an episode column, whatever stands above it."""
    import chardet

    try:
        if path.stat().st_size > MAX_BYTES:
            raise CurateError(f"{path} is over {MAX_BYTES >> 20} MB. It should hold one row for each episode.")
        raw = path.read_bytes()
    except OSError as error:
        raise CurateError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    encoding = chardet.detect(raw, max_bytes=MAX_BYTES)["encoding"]
    if encoding is None or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise CurateError(f"{path} is not a text file. Save the sheet as CSV.")
    text = raw.decode(encoding, "replace").replace("\ufeff", "").rstrip("\x1a")
    found = False
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = ((reader.line_num, [unicodedata.normalize("NFKC", cell).strip() for cell in row]) for row in reader)
        try:
            for _, (_, row) in zip(range(HEADER_WITHIN_ROWS), rows, strict=False):
                headings = [heading_name(cell) for cell in row]
                if found := len(headings) > 1 and bool(set(headings) & set(_EPISODE_HEADINGS)):
                    body = [(n, row) for n, row in rows if any(row) and not re.match(r"#(?![0-9]+$)", row[0])]
                    return delimiter, headings, body
        except csv.Error as error:
            if found:  # otherwise the delimiter is to blame
                raise CurateError(f"{path}, by line {reader.line_num}: a quote is not closed ({error}).") from error
    raise CurateError(
        f"{path} has no header row with an episode column. Start it with a line like episode_index,success"
    )


def heading_name(heading: str) -> str:
    plain = unicodedata.normalize("NFKD", heading.lower().removeprefix("curate.")).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "_", plain).strip("_")
    return SUCCESS if name in _SUCCESS_HEADINGS else name


def _episode(path: Path, line: int, row: list[str], key: int, width: int) -> int:
    if any(row[width:]):
        raise CurateError(f"{path}, line {line} has more values than the header. Put quotes around values with commas.")
    text = row[key] if key < len(row) else ""
    match = re.fullmatch(
        r"(?:episode|ep)?[ _#']*([0-9]{1,18}|[1-9][0-9]{0,2}(?:[, ][0-9]{3})+)(?:[.,]00?)?", text.lower()
    )
    if not match:
        raise CurateError(f"{path}, line {line}: {text!r} is not an episode number. Correct or remove the line.")
    return int(re.sub(r"[, ]", "", match[1]))


def _read_column(path: Path, name: str, cells: list[Cell], delimiter: str) -> dict[int, float]:
    texts = [cell.text.replace("\u2212", "-") for cell in cells]
    shown = {mark for text in texts if (mark := _decimal_mark(text))}
    decimal = shown.pop() if len(shown) == 1 else "." if delimiter == "," and not any("," in t for t in texts) else None
    values: dict[int, float] = {}
    for cell, text in zip(cells, texts, strict=True):
        where = f"{path}, line {cell.line}: {name} is {cell.text!r}"
        value = _TRUTH[text.lower()] if text.lower() in _TRUTH else _number(text, decimal, where)
        if name == SUCCESS and value not in (0, 1):
            raise CurateError(f"{where}, which is neither true nor false. Write true, false, yes, no, 1 or 0.")
        if values.setdefault(cell.episode, value) != value:
            raise CurateError(f"{where}, but an earlier line gives episode {cell.episode} another value. Keep one.")
    worded = next((cell for cell in cells if cell.text.lower() in _TRUTH), None)
    if worded and not set(values.values()) <= {0, 1}:
        raise CurateError(f"{path}, line {worded.line}: {name} is {worded.text!r} among numbers. Write it as a number.")
    return values


def _decimal_mark(text: str) -> str | None:
    """The decimal mark that a number proves. 1,234 proves none."""
    if grouped := _GROUPED.fullmatch(text.rstrip("% ")):
        marks = re.findall(r"[,.]", text)
        if len(marks) == 1 and marks[0] == grouped["mark"]:
            return None
        return next((mark for mark in marks if mark != grouped["mark"]), {",": ".", ".": ","}.get(grouped["mark"]))
    return next((mark for mark in ",." if mark in text), None)


def _number(text: str, decimal: str | None, where: str) -> float:
    digits = text.removesuffix("%").strip()
    mark = _decimal_mark(digits) or decimal
    if not mark and re.search(r"[,.]", digits):
        raise CurateError(
            f"{where}, which could have a decimal mark or a thousands mark. Write it like 1234 or 1.2340."
        )
    if (grouped := _GROUPED.fullmatch(digits)) and grouped["mark"] != mark:
        digits = digits.replace(grouped["mark"], "")
    digits = digits.replace(",", ".")
    value = float(digits) if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", digits) else math.nan
    if not abs(value) < FLOAT32_MAX:
        raise CurateError(f"{where}, which is not a number that fits a column, nor true or false. Correct or empty it.")
    return value / 100 if text.endswith("%") else value
