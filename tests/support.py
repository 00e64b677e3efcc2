"""Finding the reference material, running the command, and looking at datasets without curate."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SHARED = Path(__file__).parents[2] / "shared"


def shared(name):
    if not (SHARED / name).exists():
        assert not (os.environ.get("CI") and SHARED.exists()), f"{name} is missing from ../shared"
        pytest.skip("needs ../shared")
    return SHARED / name


def reference(name):
    return json.loads(shared(f"reference/{name}.json").read_text())


def cli(*arguments, cwd=None, env=None, code=0):
    command = [sys.executable, "-m", "curate", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env={**os.environ, **(env or {})})
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def data_files(root):
    return sorted(Path(root).glob("data/*/*.parquet"))


def frames(root):
    return pa.concat_tables(map(pq.read_table, data_files(root)))


def episodes_of(root):
    """Each episode's state and action columns, and its timestamps."""
    table = frames(root)
    cuts = np.flatnonzero(np.diff(table["episode_index"])) + 1
    keys = [key for key in table.column_names if key.startswith(("observation", "action", "timestamp"))]
    parts = {key: np.split(np.array(table[key].to_pylist()), cuts) for key in keys}
    return [dict(zip(keys, values, strict=True)) for values in zip(*parts.values(), strict=True)]


def read_json(path):
    return json.loads(Path(path).read_text())


def edit_json(path, change):
    content = read_json(path)
    change(content)
    Path(path).write_text(json.dumps(content))


def edit_parquet(path, change):
    pq.write_table(change(pq.read_table(path)), path)


def file_bytes(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def content(root):
    """What each file says, however it is encoded. curate's working folder is left out."""

    def parse(name, raw):
        if name.endswith(".parquet"):
            file = pq.ParquetFile(pa.BufferReader(raw))
            groups = [file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)]
            return file.schema_arrow, file.schema_arrow.metadata, groups, repr(file.read().to_pydict())
        if name.endswith((".json", ".jsonl")):
            return [repr(json.loads(part)) for part in (raw.splitlines() if name.endswith("l") else [raw])]
        return raw

    return {name: parse(name, raw) for name, raw in file_bytes(root).items() if not name.startswith(".curate/")}


def task_texts(root, column="task_index"):
    """Each frame's text, looked up as lerobot does: by row in v3, and by number in v2."""
    if (root / "meta/tasks.parquet").exists():
        table = pq.read_table(root / "meta/tasks.parquet")
        texts = table["task" if "task" in table.column_names else "__index_level_0__"].to_pylist()
    else:
        rows = map(json.loads, (root / "meta/tasks.jsonl").read_text().splitlines())
        texts = {row["task_index"]: row["task"] for row in rows}
    return [texts[number] for number in frames(root)[column].to_pylist()]
