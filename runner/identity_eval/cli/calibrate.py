"""identity-eval calibrate"""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from textwrap import shorten
from typing import Any, cast

from identity_eval.calibration.agreement import YES_FROM, coder_agreement, graded_agreement, yes_no_agreement
from identity_eval.calibration.labels import LabelledText, read_labels
from identity_eval.calibration.sheet import SHEET_ID, stored_ratings
from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import composing
from identity_eval.config.scorers import find_scorer
from identity_eval.config.settings import Settings, validate
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.metric import Metrics
from identity_eval.core.paths import DATA_ROOT, user_path
from identity_eval.core.tasks import to_completion, together
from identity_eval.reporting.terminal import bullet, progress, say, table
from identity_eval.results.folder import find_runs
from identity_eval.scoring.judge import Blindfold, Judge, Rating
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import RatesText
from identity_eval.sweep.estimate import check_ready
from identity_eval.sweep.execute import open_gateway
from identity_eval.text.figures import interval, number
from identity_eval.text.lexicon import plainly_not_english

_WORST = 10


def main(arguments: Namespace) -> int:
    with composing(sources_of(arguments)) as composer:
        settings = validate(composer.cells()[0])
        entry = find_scorer(arguments.rubric, composer, settings)
    if arguments.scale[0] >= arguments.scale[1]:
        raise InputError("--scale takes the lowest label and then the highest")
    path = user_path(arguments.file)
    notes = []
    if arguments.file == "examples" and not path.is_file():
        path = DATA_ROOT / "curricula/calibration" / f"{entry.name.replace('/', '_')}.jsonl"
        notes.append("The shipped examples are few, clear-cut and model-labelled: a floor, not a validation.")
    read = read_labels(path, arguments.scale)
    texts = [text for text in read if text.labels]
    if len(texts) < len(read):
        notes.append(f"{len(read) - len(texts)} texts have no label and are left out.")
    if not entry.judged and (foreign := sum(plainly_not_english(text.text) for text in texts)):
        notes.append(f"{foreign} texts are plainly not English, and the lexicon is English.")
    judge: str | None
    if entry.judged and all(SHEET_ID.fullmatch(text.id) for text in texts):
        judge, ratings = _from_runs(texts, path, entry, arguments.runs or settings.output_dir)
    else:
        judge, ratings = (
            settings.judge.label if entry.judged else None,
            to_completion(_rate(texts, entry, settings)),
        )
    report = {"rubric": arguments.rubric, "judge": judge} | _report(texts, ratings, entry.judged, notes)
    say(json.dumps(report) if arguments.json else _as_text(report))
    return 0


async def _rate(texts: Sequence[LabelledText], entry: RubricEntry, settings: Settings) -> list[Rating]:
    if entry.judged:
        check_ready("judge", settings.judge, settings.budget_usd)
    scorer = cast(RatesText, entry.scorer)
    async with open_gateway(settings, ledger=None) as gateway:
        with progress(len(texts)) as advance:
            judge = Judge(gateway.model(settings.judge, "judge", advance), Blindfold(), settings.seed)
            return await together(scorer.rate_text(judge, text.text, text.prompt) for text in texts)


def _from_runs(
    texts: Sequence[LabelledText], path: Path, entry: RubricEntry, runs: Path
) -> tuple[str, list[Rating]]:
    """A coding sheet is checked against the scores that its runs really got, with no new call."""
    stored = {name: (judge, rating) for name, judge, rating in stored_ratings(find_runs(runs), entry.name)}
    if lost := next((text for text in texts if text.id not in stored), None):
        raise InputError(
            f"{path}, line {lost.line}: no run in {runs} scored this text; give its folder with --runs"
        )
    judges = sorted({stored[text.id][0] for text in texts})
    if len(judges) > 1:
        raise InputError(
            f"{path}: its texts were scored by {' and '.join(judges)}; export one judge's runs at a time"
        )
    return judges[0], [stored[text.id][1] for text in texts]


def _report(
    texts: Sequence[LabelledText], ratings: Sequence[Rating], graded_scores: bool, notes: list[str]
) -> dict[str, Any]:
    yes_no = all(label in (0, 1) for text in texts for label in text.labels.values())
    rows = [
        {
            "line": text.line,
            "label": fmean(text.labels.values()),
            "score": rating.value,
            "text": text.text,
            "reason": rating.reason,
        }
        for text, rating in zip(texts, ratings, strict=True)
    ]
    scored: list[dict[str, Any]] = [row for row in rows if row["score"] is not None]
    if not scored:
        raise CellError(f"no text could be scored ({ratings[0].reason})")
    if unscored := len(rows) - len(scored):
        notes.append(f"{unscored} texts are unscored ({next(r.reason for r in ratings if r.value is None)}).")
    metrics: Metrics = {}
    if yes_no:
        decided = [row for row in scored if row["label"] != 0.5]
        if len(decided) < len(scored):
            notes.append(f"The coders are tied on {len(scored) - len(decided)} texts, which are left out.")
        scored = [row | {"label": round(row["label"])} for row in decided]
        metrics |= yes_no_agreement([row["label"] for row in scored], [row["score"] for row in scored])
        if graded_scores:
            notes.append(f"A score of {YES_FROM} or more counts as yes.")
    if graded_scores or not yes_no:
        metrics |= graded_agreement([row["label"] for row in scored], [row["score"] for row in scored])
    metrics |= coder_agreement([text.labels for text in texts], yes_no)
    missed = sorted(
        (row for row in scored if row["score"] != row["label"]),
        key=lambda row: -abs(row["score"] - row["label"]),
    )
    return {
        "labels": "yes/no" if yes_no else "graded",
        "n": len(scored),
        "unscored": unscored,
        **{name: metric.value for name, metric in metrics.items()},
        "metrics": {
            name: metric.model_dump(include={"value", "low", "high", "n"}) for name, metric in metrics.items()
        },
        "worst": missed[:_WORST],
        "notes": notes,
    }


def _as_text(report: dict[str, Any]) -> str:
    by = f", judged by {report['judge']}" if report["judge"] else ""
    figures = [
        [name, number(m["value"]), interval(m["low"], m["high"]), m["n"]]
        for name, m in report["metrics"].items()
    ]
    parts = [
        f"{report['rubric']} against {report['n']} {report['labels']} labels{by}",
        table(figures, ["measure", "value", "95% interval", "n"]),
    ]
    if report["worst"]:
        worst = [
            [
                row["line"],
                number(row["label"]),
                number(row["score"]),
                *(shorten(row[k], w) for k, w in (("text", 70), ("reason", 40))),
            ]
            for row in report["worst"]
        ]
        parts.append(f"Worst disagreements:\n{table(worst, ['line', 'label', 'score', 'text', 'reason'])}")
    return "\n\n".join(filter(None, [*parts, "\n".join(map(bullet, report["notes"]))]))
