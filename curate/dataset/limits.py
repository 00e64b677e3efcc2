"""The largest datasets that curate takes. Files can claim any size, so these are checked before memory is spent."""

from curate.errors import CurateError

MAX_EPISODES = 2_000_000
MAX_FRAMES = 1_000_000_000
MAX_EPISODE_FRAMES = 5_000_000
MAX_EPISODE_VALUES = 200_000_000  # frames times the widths of the columns that are read


def require_within(count: int, limit: int, things: str, holder: object, remedy: str = "Split the dataset.") -> None:
    if count > limit:
        raise CurateError(f"{holder} has more than {limit:,} {things}, which is curate's limit. {remedy}")
