"""Cutting videos without changing the frames that stay. PyAV is imported on first use."""

from curate.dataset.video.cut import Cut, cut_video
from curate.dataset.video.index import frame_at

__all__ = ["Cut", "cut_video", "frame_at"]
