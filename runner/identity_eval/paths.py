"""Where shipped data and prepared models live."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries conf/, axes/ and curricula/ inside the package; a checkout has them at its top.
DATA_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]


def model_cache() -> Path:
    return Path(os.environ.get("IDENTITY_EVAL_CACHE") or user_cache_path("identity-eval")).expanduser()
