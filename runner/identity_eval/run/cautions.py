"""What a reader should know about how a cell was scored."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from identity_eval.core.metric import Metrics, best_name
from identity_eval.core.schema import digest
from identity_eval.models.embedded.checkpoints import is_subject_only
from identity_eval.models.usage import Usage
from identity_eval.scoring.exam import PASS_AUC, ExamResult
from identity_eval.store.folder import Inputs, Scored


def judge_cautions(judge: dict[str, Any] | None, model: dict[str, Any] | None) -> Iterator[str]:
    """Yield warnings about the choice of judge. Each argument is a `ModelConfig.identity`, or None."""
    if judge and model and all(judge[key] == model[key] for key in ("name", "api_base")):
        yield "The model judges itself; choose another with judge=..."
    if judge and judge["provider"] == "embedded" and is_subject_only(judge["name"].partition("@")[0]):
        yield "SmolLM2 is too weak a judge to quote: it misreads clear examples. judge=embedded is SmolLM3."


def exam_finding(metrics: Metrics) -> list[str]:
    """Return a sentence for the summary if a figure rests on a question that the judge failed."""
    untrusted = [name for name in metrics if not metrics[best_name(name, metrics)].trusted]
    if not untrusted:
        return []
    first, *others = sorted(untrusted, key=lambda name: not metrics[name].headline)
    names = f"{first} and {len(others)} more are" if others else f"{first} is"
    return [f"{names} untrusted: the judge failed its exam there. Choose another with judge=..."]


def exam_notes(scores: Mapping[str, Scored]) -> Iterator[str]:
    marks = exam_results_of(scores)
    if marks:
        failed = ", ".join(f"{mark.examples} (AUC {mark.auc:.2f})" for mark in marks if not mark.passed)
        passed = (
            f"The judge passed its exam on {sum(mark.passed for mark in marks)} of {len(marks)} questions"
        )
        yield f"{passed}; it failed {failed}, where {PASS_AUC} passes." if failed else f"{passed}."
    if any(mark.usage and mark.usage.errors for mark in marks):
        yield "Some of the exam's calls failed, and count as wrong. The same command again retries them."
    if unexamined := [name for name, scored in scores.items() if scored.judge and not scored.examined]:
        yield f"The judge is unexamined on {', '.join(unexamined)}: give each question `examples`."


def exam_results_of(scores: Mapping[str, Scored]) -> list[ExamResult]:
    """Return the judge's exam results. A question that several scorers share is listed once."""
    return list({digest(mark): mark for scored in scores.values() for mark in scored.marks}.values())


def scoring_notes(inputs: Inputs, scores: Mapping[str, Scored]) -> list[str]:
    model = inputs.factor_content["model"]
    used = (scored for scored in scores.values() if scored.marks or (scored.usage and scored.usage.calls))
    notes = list(dict.fromkeys(note for one in used for note in judge_cautions(one.judge_settings, model)))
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
    notes += [f"{count} ratings are unscored ({reason})." for reason, count in sorted(failures.items())[:3]]
    return [*notes, *exam_notes(scores)]


def usage_notes(by_role: Mapping[str, Usage]) -> Iterator[str]:
    for role, usage in by_role.items():
        if usage.dropped:
            yield f"The {role}'s provider takes no {' or '.join(usage.dropped)}, so none was sent."
    if any(usage.errors for usage in by_role.values()):
        yield "Some calls failed after all retries. The same command again retries only those."
