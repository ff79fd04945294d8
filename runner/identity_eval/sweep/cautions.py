"""What a reader should know about how a cell was scored."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from identity_eval.core.usage import Usage
from identity_eval.models.embedded.weights import is_checkpoint
from identity_eval.results.folder import Inputs, Scored


def judge_cautions(judge: dict[str, Any] | None, model: dict[str, Any] | None) -> Iterator[str]:
    """Takes each as its `ModelConfig.identity`, or None where the cell has none."""
    if judge and model and all(judge[key] == model[key] for key in ("name", "api_base")):
        yield "The model judges itself; choose another with judge=..."
    if judge and judge["provider"] == "embedded" and is_checkpoint(judge["name"].partition("@")[0]):
        yield (
            "SmolLM2 is too weak a judge to quote: it misreads clear examples. "
            "Check a judge with `identity-eval calibrate examples --rubric NAME judge=...`."
        )


def scoring_notes(inputs: Inputs, scores: Mapping[str, Scored]) -> list[str]:
    model = inputs.factor_content["model"]
    notes = list(dict.fromkeys(n for s in scores.values() for n in judge_cautions(s.judge_settings, model)))
    if len({str(scored.judge_settings) for scored in scores.values() if scored.judge}) > 1:
        notes.append("These scores come from more than one judge; judge.scores.json says which made each.")
    failures = Counter(
        reason
        for scored in scores.values()
        for _, reason in {
            (item.id, "see judge.scores.json" if inputs.sealed else item.reason)
            for metric in scored.metrics.values()
            for item in metric.items
            if item.value is None and item.reason.startswith("judge ")
        }
    )
    return notes + [
        f"{count} ratings are unscored ({reason})." for reason, count in sorted(failures.items())[:3]
    ]


def usage_notes(by_role: Mapping[str, Usage]) -> Iterator[str]:
    for role, usage in by_role.items():
        if usage.dropped:
            yield f"The {role}'s provider takes no {' or '.join(usage.dropped)}, so none was sent."
    if any(usage.errors for usage in by_role.values()):
        yield "Some calls failed after all retries. The same command again retries only those."
