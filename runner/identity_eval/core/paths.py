"""Locates the shipped data and the prepared models."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries conf/, axes/ and curricula/ inside the package; a checkout has them at its top.
DATA_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]


def user_path(path: str | Path) -> Path:
    """Return a path with `~` expanded.

    Unlike `Path.expanduser`, it does not raise for an unknown user, so that path later fails as a missing
    file.
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111


def model_cache() -> Path:
    return user_path(os.environ.get("IDENTITY_EVAL_CACHE") or user_cache_path("identity-eval"))
