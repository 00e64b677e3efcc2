"""Datasets for tests, written without curate's own writer."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import episodes_of, read_json, shared

SO_NAMES = [
    "shoulder_pan.pos",
    "shoulder_lift.pos",
    "elbow_flex.pos",
    "wrist_flex.pos",
    "wrist_roll.pos",
    "gripper.pos",
]
TICK = 360 / 4095


def reach(random, length, width):
    """A smooth path from 0 to about 1 that is never still."""
    time = np.linspace(0, 1, length)[:, None]
    return time + 0.12 * np.sin(np.pi * time * random.integers(1, 4, width)) * random.uniform(0.5, 1, width)


def so101_episodes(count, seed=0, length=(90, 115)):
    random = np.random.default_rng(seed)
    episodes = []
    for _ in range(count):
        path = reach(random, random.integers(*length), 6) * [60, 70, -60, 30, 8, -30] + [-30, -60, 50, 40, 0, 35]
        state = np.round(path / TICK) * TICK
        episodes.append({"observation.state": state, "action": np.vstack([state[2:], state[-1], state[-1]])})
    return episodes


def build(
    root, episodes, *, version="v3.0", names=SO_NAMES, fps=30, robot_type="so101_follower", tasks=None, per_file=5
):
    """`names` serves every column of its width, or is a dict by column. Arrays keep float64 only if so named."""
    tasks = tasks or ["pick"] * len(episodes)
    texts = list(dict.fromkeys(tasks))
    tables, rows, start = [], [], 0
    for number, (episode, task) in enumerate(zip(episodes, tasks, strict=True)):
        steps = np.arange(len(next(iter(episode.values()))))
        index = {"frame_index": steps, "episode_index": steps * 0 + number, "index": start + steps}
        columns = {"timestamp": steps / fps} | episode | index | {"task_index": steps * 0 + texts.index(task)}
        tables.append(pa.table({key: _array(values, version) for key, values in columns.items()}))
        rows.append({"episode_index": number, "tasks": [task], "length": len(steps)})
        if version == "v3.0":
            rows[-1] |= {"data/chunk_index": 0, "data/file_index": number // per_file}
            rows[-1] |= {"dataset_from_index": start, "dataset_to_index": start + len(steps)}
        start += len(steps)

    features = {}
    for field in tables[0].schema:
        width = np.size(tables[0][field.name][0].as_py())
        own = names.get(field.name) if isinstance(names, dict) else names if names and len(names) == width else None
        dtype = np.dtype(getattr(field.type, "value_type", field.type).to_pandas_dtype()).name
        features[field.name] = {"dtype": dtype, "shape": [int(width)], "names": own}
    info = {"codebase_version": version, "robot_type": robot_type, "fps": fps, "features": features}
    _put(root / "meta/info.json", json.dumps(info | {"total_episodes": len(rows), "total_frames": start}))
    task_rows = [{"task_index": index, "task": text} for index, text in enumerate(texts)]
    if version == "v3.0":
        for first in range(0, len(tables), per_file):
            name = f"chunk-000/file-{first // per_file:03d}.parquet"
            _put(root / "data" / name, pa.concat_tables(tables[first : first + per_file]))
            _put(root / "meta/episodes" / name, pa.Table.from_pylist(rows[first : first + per_file]))
        _put(root / "meta/tasks.parquet", pa.Table.from_pylist(task_rows))
        _put(root / "meta/stats.json", "{}")
    else:
        for number, table in enumerate(tables):
            _put(root / f"data/chunk-000/episode_{number:06d}.parquet", table)
        stats = [{"episode_index": row["episode_index"], "stats": {}} for row in rows]
        for name, lines in (("episodes", rows), ("tasks", task_rows), ("episodes_stats", stats)):
            _put(root / f"meta/{name}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    return root


def _array(values, version):
    """v3 holds float32 in lists of fixed size; v2 holds float64 in plain lists, as converters often leave it."""
    if version == "v3.0" and values.dtype.kind == "f":
        values = values.astype(np.float32)
    if values.ndim == 1:
        return pa.array(values)
    lists = pa.FixedSizeListArray.from_arrays(np.ascontiguousarray(values).ravel(), values.shape[1])
    return lists if version == "v3.0" else lists.cast(pa.list_(lists.type.value_type))


def _put(path, what):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(what) if isinstance(what, str) else pq.write_table(what, path)


class Real:
    """A real dataset's episodes, to edit and write out again under the same names."""

    def __init__(self, name):
        self.root = shared(f"data/{name}")
        self.info = read_json(self.root / "meta/info.json")
        self.fps = self.info["fps"]
        self.episodes = episodes_of(self.root)
        self.ranges = np.median([np.ptp(episode["observation.state"], axis=0) for episode in self.episodes], axis=0)

    def build(self, root, episodes):
        names = {key: feature.get("names") for key, feature in self.info["features"].items()}
        return build(root, episodes, names=names, fps=self.fps, robot_type=self.info["robot_type"], per_file=1000)

    def take(self, episode, rows):
        """Those frames, in that order. A repeated frame takes 1/fps."""
        steps = np.diff(episode["timestamp"][rows], prepend=episode["timestamp"][0])
        steps[1:][steps[1:] == 0] = 1 / self.fps
        return {key: values[rows] for key, values in episode.items()} | {"timestamp": np.cumsum(steps)}
