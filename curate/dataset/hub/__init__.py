"""The Hugging Face Hub: working copies of its datasets, and uploads to it."""

from curate.dataset.hub.pull import working_copy
from curate.dataset.hub.record import SOURCE

__all__ = ["SOURCE", "working_copy"]
