"""Short names that tell conditions apart."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from identity_eval.comparing.runs import SUBJECT_FACTORS, Condition, grouped
from identity_eval.core.schema import digest, flatten

Labels = dict[str, str]

_LONGEST_VALUE = 60


def factor_of(key: str) -> str:
    """The factor that a swept key, such as `model.temperature`, is a setting of."""
    head = key.split(".")[0]
    return head if head in (*SUBJECT_FACTORS, "judge", "rubric") else "probes"


def declared(conditions: Sequence[Condition]) -> dict[Condition, Labels]:
    """Factors and swept keys. A key that only some runs swept is looked up for the others."""
    keys = dict.fromkeys(key for one in conditions for key in one.first.result.factors if key != "seed")
    labels = {}
    for condition in conditions:
        known = flatten(_content(condition)) | condition.first.result.factors
        labels[condition] = {key: _text(known.get(key)) for key in keys}
    return labels


def distinguishing(conditions: Sequence[Condition]) -> dict[Condition, Labels]:
    """Only what varies within a lane, with the settings or a hash where one name stands for two things."""
    labels = declared(conditions)
    lanes = grouped(conditions, lambda condition: condition.first.lane)
    for lane in lanes:
        for factor in (*SUBJECT_FACTORS, "judge", "rubric"):
            _spell_out(factor, lane, labels)
        for condition in lane:
            labels[condition]["from"] = condition.origin or "-"
        keys = dict.fromkeys(key for condition in lane for key in labels[condition])
        varying = [key for key in keys if len({labels[one].get(key) for one in lane}) > 1]
        for condition in lane:
            shown = {key: labels[condition][key] for key in varying if key in labels[condition]}
            # A judge that is the model itself would say everything twice.
            shown = {
                key: value
                for key, value in shown.items()
                if factor_of(key) != "judge" or shown.get(key.replace("judge", "model", 1)) != value
            } or shown
            labels[condition] = ({"lane": condition.first.lane} if len(lanes) > 1 else {}) | shown
    return labels


def in_words(labels: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in labels.items() if value != "-")


def _spell_out(factor: str, lane: Sequence[Condition], labels: dict[Condition, Labels]) -> None:
    def named(condition: Condition) -> tuple[str, ...]:
        return tuple(value for key, value in labels[condition].items() if factor_of(key) == factor)

    for namesakes in grouped(lane, named):
        contents = [flatten({factor: _content(condition)[factor]}) for condition in namesakes]
        keys = dict.fromkeys(key for content in contents for key in content)
        differing = [key for key in keys if len({digest(content.get(key)) for content in contents}) > 1]
        for condition, content in zip(namesakes, contents, strict=True):
            if factor in differing or (differing and factor == "rubric"):
                labels[condition][factor] += f"#{digest(content)[:6]}"
            else:
                labels[condition] |= {key: _text(content.get(key)) for key in differing}


def _content(condition: Condition) -> dict[str, Any]:
    """The judge and rubric as they really scored, which `analyse` may have changed since the run."""
    run = condition.first
    versions = sorted({instrument.version for instrument in run.instruments.values()})
    return run.content | {"judge": run.judge_settings, "rubric": versions}


def _text(value: Any) -> str:
    text = "-" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[-30:]}#{digest(text)[:6]}"
