"""Recognises the passing faults that older releases stored as results, and did not count as errors."""

import re
from collections.abc import Iterable

_SIGNS = re.compile(
    r"judge gave no token probabilities|filtered: .*(?:data policy|guardrail restrictions)", re.IGNORECASE
)


def tell_of_passing_fault(reasons: Iterable[str | None]) -> bool:
    """Return whether any of these notes, or reasons for a missing score, names such a fault."""
    return any(_SIGNS.search(reason) for reason in reasons if reason)
