"""Finds the level (the value) that each variant has for each factor and swept key."""

import json
from collections.abc import Sequence
from typing import Any

from identity_eval.compare.runs import SCORING_FACTORS, SUBJECT_FACTORS
from identity_eval.compare.variants import Variant
from identity_eval.core.schema import flatten

# By factor or dotted key, as in {"arm": "avf", "model.temperature": "0.7"}.
Levels = dict[str, str]

FACTORS = (*SUBJECT_FACTORS, *SCORING_FACTORS)
UNSET = "-"


def factor_of(key: str) -> str:
    """Return the factor that a swept key belongs to, such as `model` for `model.temperature`."""
    head = key.split(".")[0]
    return head if head in FACTORS else "probes"


def declared_levels(variants: Sequence[Variant]) -> dict[Variant, Levels]:
    """Return each variant's levels.

    All get the same keys: a key that only some runs swept is looked up for the others.
    """
    keys = dict.fromkeys(key for one in variants for key in one.first.result.factors if key != "seed")
    levels = {}
    for variant in variants:
        known = flatten(content_of(variant)) | variant.first.result.factors
        levels[variant] = {key: as_level(known.get(key)) for key in keys}
    return levels


def content_of(variant: Variant) -> dict[str, Any]:
    """Return the content behind each factor's name.

    The judge and rubric are the ones that made the stored scores, which `analyse` may have changed.
    """
    run = variant.first
    versions = sorted({instrument.version for instrument in run.instruments.values()})
    return run.content | {"judge": run.judging, "rubric": versions}


def as_level(value: Any) -> str:
    if value is None:
        return UNSET
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
