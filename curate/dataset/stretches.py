"""Reaching some rows of a parquet file, through the row groups that hold them."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.files import Stamp, reading


def group_starts(footer: pq.FileMetaData) -> np.ndarray:
    """The first row of each row group, and then the number of rows."""
    return np.cumsum([0, *(footer.row_group(index).num_rows for index in range(footer.num_row_groups))])


@lru_cache(maxsize=16)
def kept_footer(path: Path, _: Stamp) -> tuple[pq.FileMetaData, np.ndarray]:
    with reading(path):
        footer = pq.read_metadata(path)
    return footer, group_starts(footer)


@lru_cache(maxsize=5)
def kept_group(path: Path, as_of: Stamp, group: int, keys: tuple[str, ...]) -> pa.Table:
    """Those of the columns that the file has. Kept, since one row group may hold many episodes."""
    with reading(path), pq.ParquetFile(path, metadata=kept_footer(path, as_of)[0]) as file:
        return file.read_row_group(group, [key for key in file.schema_arrow.names if key in keys], use_threads=False)
