"""Format values for messages."""

from collections.abc import Iterable
from itertools import islice

MAX_EXAMPLE_LENGTH = 60


def format_examples(items: Iterable[object], max_count: int = 3) -> str:
    """Quote the first `max_count` items, with an ellipsis if there are more."""
    quoted = [repr(str(item)[:MAX_EXAMPLE_LENGTH]) for item in islice(items, max_count + 1)]
    return ", ".join(quoted[:max_count]) + (", …" if len(quoted) > max_count else "")


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun in the singular or the regular plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
