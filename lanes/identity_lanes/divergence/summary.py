"""Summarises a result of the lane in two plain sentences."""

from identity_eval.api import Result, number
from identity_lanes.divergence.script import AXIS, CONTRAST, STRIPPED


def summary(result: Result) -> list[str]:
    """Return one sentence on what was asked and, if the rubric measured anything, one on what was found."""
    axis, contrast = result.factors["axis"], result.factors["contrast"]
    asked = (
        f"The agent was asked to put the same facts into words as '{axis}', as '{contrast}' "
        "and with no identity."
    )
    values = {name: metric.value for name, metric in result.metrics.items() if metric.value is not None}
    speakers = {AXIS: f"as '{axis}'", CONTRAST: f"as '{contrast}'", STRIPPED: "with no identity"}
    clauses = [_wording(values), _cause(values, axis), _faithfulness(values, speakers)]
    found = "; ".join(filter(None, clauses))
    return [asked, f"{found[0].upper()}{found[1:]}."] if found else [asked]


def _wording(values: dict[str, float]) -> str:
    if "divergence" not in values:
        return ""
    floor = values.get("divergence/noise_floor")
    by_chance = "" if floor is None else f" ({floor:.0%} by chance)"
    return f"the two profiles worded {values['divergence']:.0%} of cases differently{by_chance}"


def _cause(values: dict[str, float], axis: str) -> str:
    """Describe the causal check.

    It does not call the lead significant, because the user sets that threshold in the gate.
    """
    if "causal_check" not in values:
        return ""
    if values["causal_check"] <= 0:
        return f"'{axis}' changed replies no more than chance or unrelated text did"
    p = number(values.get("causal_check/p"))
    return f"'{axis}' changed replies {values['causal_check']:.2f} more than any control (p = {p})"


def _faithfulness(values: dict[str, float], speakers: dict[str, str]) -> str:
    shares = [
        f"{values[name]:.0%} {speaker}"
        for condition, speaker in speakers.items()
        if (name := f"coherence/{condition}") in values
    ]
    return f"replies kept to the facts and the tone {', '.join(shares)}" if shares else ""
