"""Several names in one argument."""

from collections.abc import Iterable


def listed(names: str | Iterable[str] | None) -> list[str]:
    """From `a, b`, from a list, or from a list of such texts."""
    texts = [] if names is None else [names] if isinstance(names, str) else names
    return [name.strip() for text in texts for name in str(text).split(",") if name.strip()]
