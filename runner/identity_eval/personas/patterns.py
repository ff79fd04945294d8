"""Estimates the cost of a user's regular expression before it is compiled."""

import math
import re

_COUNT = re.compile(r"(?<!\))\{(\d+)")
# Only these can be nested, and so multiply.
_GROUP_REPEAT = re.compile(r"\)(?:\{(\d+)|\+)")
# Verbose mode lets spaces and comments hide a repeat.
_VERBOSE = re.compile(r"\(\?[a-zA-Z0-9]{0,12}x")


def unrolled_size(pattern: str) -> float:
    """Estimate a pattern's length with its repeats written out.

    The `regex` library writes them out, so `(a{9999}){9999}` takes gigabytes.
    """
    if _VERBOSE.search(pattern):
        pattern = re.sub(r"(?<!\\)#.*|\s", "", pattern)
    length = len(pattern) + sum(map(float, _COUNT.findall(pattern)))
    copies = math.prod(float(least or 1) + 1 for least in _GROUP_REPEAT.findall(pattern))
    return length * copies
