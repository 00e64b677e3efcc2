"""Arguments in, tables out; no logic."""

import gc
import logging
import os
import sys

from curate.cli.app import app
from curate.cli.text import plain
from curate.errors import CurateError
from curate.feedback import log


class _Notes(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"Note: {plain(record.getMessage())}"


def main() -> None:
    # The matrices are tiny, and idle BLAS threads would take the core that reads ahead.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    handler = logging.StreamHandler()
    handler.setFormatter(_Notes())
    log.addHandler(handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="curate")
    except CurateError as error:
        print(f"Error: {plain(str(error))}", file=sys.stderr)
        sys.exit(2)
    finally:
        if "torch" not in sys.modules:  # whose libraries would report leaks
            gc.freeze()  # spares the last collection, a tenth of a small job
