"""Short names that tell variants apart."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from identity_eval.comparing.runs import SUBJECT_FACTORS, Variant, grouped
from identity_eval.core.schema import digest, flatten

Labels = dict[str, str]

_LONGEST_VALUE = 60


def factor_of(key: str) -> str:
    """The factor that a swept key, such as `model.temperature`, is a setting of."""
    head = key.split(".")[0]
    return head if head in (*SUBJECT_FACTORS, "judge", "rubric") else "probes"


def declared(variants: Sequence[Variant]) -> dict[Variant, Labels]:
    """Factors and swept keys. A key that only some runs swept is looked up for the others."""
    keys = dict.fromkeys(key for one in variants for key in one.first.result.factors if key != "seed")
    labels = {}
    for variant in variants:
        known = flatten(_content(variant)) | variant.first.result.factors
        labels[variant] = {key: _text(known.get(key)) for key in keys}
    return labels


def distinguishing(variants: Sequence[Variant]) -> dict[Variant, Labels]:
    """Only what varies within a lane, with the settings or a hash where one name stands for two things."""
    labels = declared(variants)
    lanes = grouped(variants, lambda variant: variant.first.lane)
    for lane in lanes:
        for factor in (*SUBJECT_FACTORS, "judge", "rubric"):
            _spell_out(factor, lane, labels)
        for variant in lane:
            labels[variant]["from"] = variant.origin or "-"
        keys = dict.fromkeys(key for variant in lane for key in labels[variant])
        varying = [key for key in keys if len({labels[one].get(key) for one in lane}) > 1]
        for variant in lane:
            shown = {key: labels[variant][key] for key in varying if key in labels[variant]}
            # A judge that is the model itself would say everything twice.
            shown = {
                key: value
                for key, value in shown.items()
                if factor_of(key) != "judge" or shown.get(key.replace("judge", "model", 1)) != value
            } or shown
            labels[variant] = ({"lane": variant.first.lane} if len(lanes) > 1 else {}) | shown
    return labels


def in_words(labels: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in labels.items() if value != "-")


def _spell_out(factor: str, lane: Sequence[Variant], labels: dict[Variant, Labels]) -> None:
    def named(variant: Variant) -> tuple[str, ...]:
        return tuple(value for key, value in labels[variant].items() if factor_of(key) == factor)

    for namesakes in grouped(lane, named):
        contents = [flatten({factor: _content(variant)[factor]}) for variant in namesakes]
        keys = dict.fromkeys(key for content in contents for key in content)
        differing = [key for key in keys if len({digest(content.get(key)) for content in contents}) > 1]
        for variant, content in zip(namesakes, contents, strict=True):
            if factor in differing or (differing and factor == "rubric"):
                labels[variant][factor] += f"#{digest(content)[:6]}"
            else:
                labels[variant] |= {key: _text(content.get(key)) for key in differing}


def _content(variant: Variant) -> dict[str, Any]:
    """The judge and rubric as they really scored, which `analyse` may have changed since the run."""
    run = variant.first
    versions = sorted({instrument.version for instrument in run.instruments.values()})
    return run.content | {"judge": run.judge_settings, "rubric": versions}


def _text(value: Any) -> str:
    text = "-" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[-30:]}#{digest(text)[:6]}"
