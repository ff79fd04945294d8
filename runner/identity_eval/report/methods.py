"""Writes methods.md, which says from the stored runs how a sweep's figures were made."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.private import TAG, is_short
from identity_eval.core.schema import flatten
from identity_eval.core.text.formatting import listed, number
from identity_eval.core.text.wording import excerpt
from identity_eval.report.markdown import as_text, bullets, markdown_table
from identity_eval.report.model import Report
from identity_eval.report.table import legend
from identity_eval.scoring.exam import PASS_AUC

# Where a model is served may be private.
_OF_A_MODEL = ("provider", "temperature", "max_tokens", "tools", "context_window", "extra_body")
_UNSET: tuple[object, ...] = (None, "", [], {})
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
    # A note's counts are those of one cell.
    of_cells = (f"In {count:,} of {len(runs):,} cells: {note}" for note, count in report.notes.items())
    if limits := list(dict.fromkeys([*legend(report.table), *report.comparison.notes, *of_cells])):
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
        _named(run.result.factors["model"], run.content["model"]) for run in runs if run.content["model"]
    ]
    if models:
        yield f"The subject model was {_all(models)}."
    if served := [name for run in runs for name in run.result.served.get("model", ())]:
        yield f"Its server answered as {_all(served)}."
    yield f"The arm was {_all(map(_arm, runs))}, and the identity profile (axis) was {_levels(runs, 'axis')}."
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
    if settings := _all(map(_settings, lanes), ". Or: "):
        yield f"Its settings were: {settings}."
    judges = [
        f"{_named(run.result.factors['judge'], judging)}, read from its {judging['reading']}"
        for run in runs
        if (judging := run.judging)
    ]
    by_whom = f"the judge {_all(judges)}" if judges else "no judge"
    yield f"Replies were scored with the rubric {_levels(runs, 'rubric')}, and {by_whom}."
    for role in ("user", "writer"):
        if helper := _levels(runs, role):
            yield f"The model in the role of {role} was {helper}."
    if gates := _all(gate for run in runs for gate in _gates(run)):
        decided_on = _all(str(run.settings.get("thresholds.decide", "estimate")) for run in runs)
        yield f"The gates were {gates}. Each was decided on one cell's {decided_on}."


def _gates(run: StoredRun) -> Iterator[str]:
    """Yield each gate that applied to the run, with the further conditions that applied."""
    written = [one for key in ("lane.gates", "rubric.gates", "gates") for one in run.settings.get(key) or ()]
    by_metric: dict[str, dict[str, Any]] = {one["metric"]: one for one in written}
    for name, gate in run.result.gates.items():
        matching = (one for pattern, one in reversed(by_metric.items()) if fnmatchcase(name, pattern))
        further = _all(
            _bound(**one)
            for one in (by_metric.get(name) or next(matching, {})).get("requires", ())
            if one["metric"] not in run.metrics or run.metrics[one["metric"]].applicable
        )
        if gate.applicable:
            yield _bound(gate.decided_on or name, gate.op, gate.threshold) + f" (with {further})" * bool(
                further
            )


def _bound(metric: str, op: str, threshold: float) -> str:
    return f"{metric} {_IN_WORDS[op]} {float(threshold):g}"


def _statistics(report: Report) -> Iterator[str]:
    comparison = report.comparison
    yield (
        "Intervals are at 95%. A metric of cases is estimated over its cases, after each is averaged over seeds, "
        "with a Wilson interval for a share of scores that are all 0 or 1, and otherwise a bootstrap interval. "
        "Any other is the mean over seeds, with a t interval, or the cell's own estimate where there is one seed. "
        "Seeds that gave the same transcript count once. A figure is withheld if more than "
        f"{report.sweep.rules.max_unscored * 100:g}% of its units have no score."
    )
    findings = [finding for contrast in comparison.contrasts for finding in contrast.findings]
    if tests := _all(f"{one.test} over {one.unit}" for one in findings if one.test):
        yield f"Variants that differ in one factor were compared with two-sided tests: {tests}."
    gating = (
        one for contrast in comparison.contrasts if contrast.against_baseline for one in contrast.primary
    )
    if any(one.test and one.unit == "scenarios" for one in gating):
        yield "Against the baseline, the primary tests over scenarios were one-sided."
    if tested := [one.metric for one in findings if one.p_holm is not None]:
        declared = [name for names in report.sweep.rules.primary.values() for name in names]
        yield f"The primary metrics were {_all([*declared, *tested])}."
        if untested := _all(name for name in declared if name not in tested):
            yield f"Of these, {untested} could not be tested."
        yield (
            f"Holm's correction covers the primary tests together ({len(tested)} in all), at alpha = "
            f"{comparison.alpha:g}. It does not count an exact test that could not have given so small a p-value "
            "(Tarone, 1990). All other tests are exploratory."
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


def _arm(run: StoredRun) -> str:
    keys = [key.split(".")[1] for key in run.settings if key.startswith("arm.") and key != "arm.name"]
    return _named(run.result.factors["arm"], run.content["arm"], keys)


def _named(label: object, identity: Any, keys: Collection[str] = _OF_A_MODEL) -> str:
    """Return a name with its settings. Longer text may be private, so it is left out, as it is in MLflow."""
    own = flatten(
        {key: identity[key] for key in identity if key in keys} if isinstance(identity, dict) else {}
    )
    settings = "; ".join(
        f"{key} {TAG.sub('', str(value)) if key == 'provider' or is_short(value) else 'not shown'}"
        for key, value in own.items()
        if value not in _UNSET
    )
    return f"{label} ({settings})" if settings else str(label)


def _settings(lane: Mapping[str, Any]) -> str:
    chosen = flatten({key: value for key, value in lane.items() if key not in ("name", "materials")})
    texts = {
        key: ", ".join(map(str, value)) if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
        for key, value in chosen.items()
        if value not in _UNSET
    }
    return "; ".join(f"{key} {excerpt(text, _LONGEST_SETTING)}" for key, text in texts.items())


def _levels(runs: Iterable[StoredRun], factor: str) -> str:
    return _all(str(level) for run in runs if (level := run.result.factors.get(factor)) is not None)


def _all(texts: Iterable[str], separator: str = "") -> str:
    distinct = list(filter(None, dict.fromkeys(texts)))
    return separator.join(distinct) if separator else listed(distinct)
