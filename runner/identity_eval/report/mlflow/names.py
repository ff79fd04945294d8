"""Names runs, params and metrics so that they can be told apart in MLflow's UI."""

from collections.abc import Sequence
from typing import Any

from identity_eval.compare.runs import SCORING_FACTORS, StoredRun
from identity_eval.core.private import TAG, is_short
from identity_eval.core.schema import digest, flatten

# A run's name shows these factors by value alone, without `key=`.
_NAMED_FACTORS = ("lane", "model", "arm", "axis")
_HASHED = "hash "
# The UI makes a section of each prefix, in alphabetical order, so this one comes first.
_MAIN_SECTION = "0 main"


def cell_name(run: StoredRun, varying: Sequence[str]) -> str:
    """Return the run's name. What varies or was overridden comes first, since the UI shortens long names."""
    overridden = {
        key: TAG.sub("", value) if isinstance(value, str) else value
        for key, value in setting_params(run).items()
        if key in run.overridden and not str(value).startswith(_HASHED)
    }
    # These lose their prefix, as in `temperature=0.2`.
    short = overridden.keys() - run.result.factors.keys()
    values = overridden | run.result.factors
    seed_and_swept = list(run.result.factors)[list(run.result.factors).index("seed") :]
    first = sorted([*varying, *overridden], key=lambda key: key == "seed")
    keys = [
        key
        for key in dict.fromkeys([*first, *_NAMED_FACTORS, *seed_and_swept])
        if values.get(key) is not None or (key in varying and key in seed_and_swept)
    ]
    return " ".join(
        str(values[key])
        if key in _NAMED_FACTORS
        else f"{key.rpartition('.')[2] if key in short else key}={values[key]}"
        for key in keys
    )


def setting_params(run: StoredRun) -> dict[str, Any]:
    """Return the settings behind the run's factors, such as `model.temperature`.

    They are part of the folder's fingerprint, so they never change. A factor with no settings gives a hash.
    """
    params: dict[str, Any] = {}
    for factor, content in run.content.items():
        if factor in (*SCORING_FACTORS, "seed") or content is None:
            continue
        settings = flatten(content) if isinstance(content, dict) else {}
        params |= {
            f"{factor}.{key}": _shown(value) for key, value in settings.items() if value not in (None, [], {})
        }
        if not settings:
            params[f"{factor}.hash"] = digest(content)[:8]
    return params


def whole_name(metric: str) -> str:
    """Return the name without slashes, since the UI shows only what follows the last one."""
    return metric.replace("/", ":")


def with_slashes(name: str) -> str:
    """Return the metric that a `whole_name` stands for."""
    return name.replace(":", "/")


def main_name(metric: str, trusted: bool) -> str:
    """Return the name under which a main metric is repeated, in the first section of the charts."""
    return f"{_MAIN_SECTION}/{'' if trusted else 'UNTRUSTED '}{whole_name(metric)}"


def untrusted_mark(metric: str) -> str:
    """Return the name of a chart that stands beside an untrusted metric's own."""
    return f"{metric} is UNTRUSTED"


def _shown(value: Any) -> Any:
    """Return a short value as it is, and anything longer as a hash."""
    return value if is_short(value) else f"{_HASHED}{digest(value)[:8]}"
