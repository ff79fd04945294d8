"""Writes methods.md, which says from the stored runs how a sweep's figures were made."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.schema import flatten
from identity_eval.core.text.formatting import listed, number
from identity_eval.core.text.wording import excerpt
from identity_eval.report.markdown import as_text, bullets, markdown_table
from identity_eval.report.model import Report
from identity_eval.report.table import legend
from identity_eval.scoring.exam import PASS_AUC

# Where a model is served, and what else is sent to it, may be private.
_OF_A_MODEL = ("provider", "temperature", "top_p", "max_tokens", "reasoning_effort")
_LONGEST_SETTING = 300
_NOT_EXAMINED = "not examined"
_IN_WORDS = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}


def methods_markdown(report: Report) -> str:
    runs = report.sweep.runs
    lanes = grouped((run for run in runs if run.complete), lambda run: run.lane)
    paragraphs = [_design(report), *map(_lane, lanes), _statistics(report)]
    blocks = ["# Methods", *(as_text(" ".join(sentences)) for sentences in paragraphs)]
    rows = dict.fromkeys(row for run in _one_of_each(report) for row in _questions(run))
    examined = {row[:2] for row in rows if row[-1] != _NOT_EXAMINED}
    if questions := [row for row in rows if row[-1] != _NOT_EXAMINED or row[:2] not in examined]:
        blocks += [
            "## The judge's questions and its exam",
            "Before its ratings count, the judge rates examples whose right rating is known. It passes on a "
            f"question with an AUC of at least {PASS_AUC}. Otherwise the metrics that rest on it are untrusted.",
            markdown_table(("judge", "question", "scale", "examples", "n", "AUC", "exam"), questions),
        ]
    if limits := list(dict.fromkeys([*legend(report.table), *report.comparison.notes, *report.notes])):
        blocks += ["## Limits", bullets(limits)]
    return "\n\n".join(blocks) + "\n"


def _one_of_each(report: Report) -> list[StoredRun]:
    """Return a run for each way of scoring, and each result of its exam."""
    runs = (run for run in report.sweep.runs if run.complete and run.judge_settings)
    alike = grouped(
        runs, lambda run: (run.scoring, tuple((one.question, one.auc) for one in run.result.exam))
    )
    return [same[0] for same in alike]


def _design(report: Report) -> Iterator[str]:
    runs = report.sweep.runs
    collections = filter(None, (run.folder.collection() for run in runs))
    collected = _all(one.tool_version or "(version not recorded)" for one in collections)
    scored = _all(run.result.tool_version or "(version not recorded)" for run in runs if run.complete)
    finished = sum(run.complete for run in runs)
    yield f"We ran {len(runs):,} cells, of which {finished:,} finished."
    if finished:
        when = f" The last was collected on {report.date}." if report.date else ""
        yield f"They were collected with identity-eval {collected or scored}, and scored with version {scored}.{when}"
    models = [
        _model(run.result.factors["model"], run.content["model"]) for run in runs if run.content["model"]
    ]
    if models:
        yield f"The subject model was {_all(models)}."
    if served := [name for run in runs for name in run.result.served.get("model", ())]:
        yield f"Its server answered as {_all(served)}."
    yield f"The arm was {_levels(runs, 'arm')}, and the identity profile (axis) was {_levels(runs, 'axis')}."
    table = report.table
    for key in table.keys[3:]:
        yield f"The rows also differ in {key}: {_all(row.levels[key] for row in table.rows if key in row.levels)}."


def _lane(runs: Sequence[StoredRun]) -> Iterator[str]:
    seeds = sorted({run.seed for run in runs})
    yield (
        f"The {runs[0].lane} lane used the script {_levels(runs, 'script')}, with probes {_levels(runs, 'probes')} "
        f"and {len(seeds)} seed{'s' * (len(seeds) > 1)} ({_all(map(str, seeds))})."
    )
    if contrasts := _levels(runs, "contrast"):
        yield f"The contrast profile was {contrasts}."
    lanes = (run.content["lane"] for run in runs if isinstance(run.content["lane"], dict))
    if settings := _all((_settings(lane, lane.keys() - {"name", "materials"}) for lane in lanes), " or "):
        yield f"Its settings were: {settings}."
    judges = [
        f"{_model(run.result.factors['judge'], judging)}, read from its {judging['reading']}"
        for run in runs
        if (judging := run.judging)
    ]
    by_whom = f"the judge {_all(judges)}" if judges else "no judge"
    yield f"Replies were scored with the rubric {_levels(runs, 'rubric')}, and {by_whom}."
    for role in ("user", "writer"):
        if helper := _levels(runs, role):
            yield f"The model in the role of {role} was {helper}."
    gated = (pair for run in runs for pair in run.result.gates.items())
    if gates := _all(f"{name} {_IN_WORDS.get(g.op, g.op)} {g.threshold:g}" for name, g in gated):
        yield f"Each cell was gated on {gates}."


def _statistics(report: Report) -> Iterator[str]:
    comparison = report.comparison
    yield (
        "Intervals are at 95%. A metric of cases is estimated over its cases, after each is averaged over seeds. "
        "Any other is the mean over seeds, with a t interval, or the cell's own estimate where there is one seed. "
        "Seeds that gave the same transcript count once."
    )
    findings = [finding for contrast in comparison.contrasts for finding in contrast.findings]
    if tests := _all(f"{one.test} over {one.unit}" for one in findings if one.test):
        yield f"Variants that differ in one factor were compared with two-sided tests: {tests}."
    if primary := [one for one in findings if one.p_holm is not None]:
        yield (
            f"The primary metrics were {_all(one.metric for one in primary)}. Holm's correction covers their "
            f"{len(primary)} tests together, at alpha = {comparison.alpha:g}. All other tests are exploratory."
        )
    if measures := _all(one.effect_measure for one in findings if one.effect_measure):
        yield f"Effect sizes are given as {measures}."


def _questions(run: StoredRun) -> Iterator[tuple[str, ...]]:
    """Yield a row for each question of the run's rubric, and for any other that the judge was examined on."""
    scales = {
        question: "; ".join(f"{one['score']:g}: {one['means']}" for one in anchors)
        for key, anchors in run.settings.items()
        if key.startswith("rubric.scorers.") and key.endswith(".anchors")
        if (question := run.settings.get(f"{key.removesuffix('anchors')}question"))
    }
    judge = str(run.result.factors["judge"])
    for one in run.result.exam:
        mark = (one.examples, str(one.n), number(one.auc), "pass" if one.passed else "fail")
        yield judge, one.question, scales.get(one.question, ""), *mark
    for question, scale in scales.items():
        yield judge, question, scale, "-", "-", "-", _NOT_EXAMINED


def _model(label: object, identity: Any) -> str:
    settings = _settings(identity, _OF_A_MODEL) if isinstance(identity, dict) else ""
    return f"{label} ({settings})" if settings else str(label)


def _settings(values: Mapping[str, Any], keys: Iterable[str]) -> str:
    wanted = set(keys)
    chosen = flatten({key: value for key, value in values.items() if key in wanted})
    texts = {
        key: ", ".join(map(str, value)) if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
        for key, value in chosen.items()
        if value not in (None, "", [], {})
    }
    return "; ".join(f"{key} {excerpt(text, _LONGEST_SETTING)}" for key, text in texts.items())


def _levels(runs: Iterable[StoredRun], factor: str) -> str:
    return _all(str(level) for run in runs if (level := run.result.factors.get(factor)) is not None)


def _all(texts: Iterable[str], separator: str = "") -> str:
    distinct = list(filter(None, dict.fromkeys(texts)))
    return separator.join(distinct) if separator else listed(distinct)
