"""Implements `identity-eval calibrate`, which checks a scorer against labelled texts."""

import json
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import Composer, composing
from identity_eval.config.overrides import is_under, key_of
from identity_eval.config.scorers import break_score, find_questions, find_scorer, known_scorers
from identity_eval.config.settings import Settings, validate
from identity_eval.core.errors import InputError
from identity_eval.core.files import read_text
from identity_eval.core.item import Rating
from identity_eval.core.metric import Correction, Metric
from identity_eval.core.paths import user_path
from identity_eval.core.tasks import to_completion, together
from identity_eval.core.text.formatting import interval, listed, number
from identity_eval.core.text.lexicon import plainly_not_english
from identity_eval.core.text.wording import excerpt
from identity_eval.labels.agreement import Calibration, RatedText
from identity_eval.labels.correcting import corrected_by
from identity_eval.labels.reading import LabelledText
from identity_eval.labels.replay import replay_of
from identity_eval.labels.sources import Match, Sheet
from identity_eval.labels.table import ROW_ID
from identity_eval.report.cell_text import exam_table
from identity_eval.report.terminal import bullet, progress, say, table
from identity_eval.run.estimate import check_ready
from identity_eval.run.execute import open_gateway
from identity_eval.scoring.exam import MIDDLE, SEED, Exam, ExamResult
from identity_eval.scoring.judge import Judge, Redactor
from identity_eval.scoring.questions import SHIPPED_EXAMPLES, Dimension
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import RatesByRule, RatesText
from identity_eval.stats.stratified import StratifiedSample, breaks_found
from identity_eval.store.folder import find_runs

_FEW_EXAMPLES_NOTE = (
    "The examples are few, and the shipped ones are model-labelled: a floor, not a validation."
)


def main(arguments: Namespace) -> int:
    if arguments.scale[0] >= arguments.scale[1]:
        raise InputError("--scale takes the lowest label and then the highest")
    on_examples = arguments.file == "examples" and not user_path(arguments.file).is_file()
    with composing(sources_of(arguments)) as composer:
        settings = validate(composer.cells()[0])
        chosen = _choose(arguments, on_examples, composer, settings)
        asked = [] if isinstance(chosen, RubricEntry) else chosen
        sides = [break_score(question, known_scorers(composer, settings)) for question in asked]
    if isinstance(chosen, RubricEntry):
        shipped = SHIPPED_EXAMPLES / f"{chosen.name.replace('/', '_')}.jsonl"
        path = shipped if on_examples else user_path(arguments.file)
        calibration = to_completion(_on_file(path, chosen, settings, arguments))
    else:
        calibration = to_completion(_on_examples(chosen, sides, settings))
    if on_examples:
        calibration.notes.append(_FEW_EXAMPLES_NOTE)
    report = {"rubric": arguments.rubric} | calibration.report()
    say(json.dumps(report) if arguments.json else _as_text(report))
    return 0


def _choose(
    arguments: Namespace, on_examples: bool, composer: Composer, settings: Settings
) -> RubricEntry | list[Dimension]:
    """Return the questions to check on their own examples, or else the scorer to check on a file."""
    name, by_code = arguments.rubric, not _has_a_judge(arguments)
    questions = find_questions(name, known_scorers(composer, settings, by_code)) if on_examples else []
    examined = [question for question in questions if question.examples]
    return examined or find_scorer(name, known_scorers(composer, settings, by_code))


def _has_a_judge(arguments: Namespace) -> bool:
    """Say whether the command names a judge, or runs that a judge scored."""
    if any(is_under(key_of(word), ("judge", "model")) for word in sources_of(arguments).overrides):
        return True
    name = arguments.rubric.strip().lower()
    return bool(arguments.runs) and any(replay_of(folder, name) for folder in find_runs(arguments.runs))


async def _on_examples(
    questions: Sequence[Dimension], sides: Sequence[float | None], settings: Settings
) -> Calibration:
    rated: list[RatedText] = []
    # With the exam's seed, these are the exam's own calls.
    async with _judging(settings, SEED, calls=None) as (judge, exam):
        marks = [mark for question in questions if (mark := await exam.mark(question))]
        for question, mark, side in zip(questions, marks, sides, strict=True):
            for line, example in enumerate(question.load_examples(), start=1):
                rating = await judge.rate(question, example.quoted)
                rated.append(RatedText(LabelledText.of(example, line, question), rating, mark.cut, side))
        reading = (await exam.reader()).reading
    notes = ["The cut was set on these very examples, which flatters every figure but the AUC."]
    return Calibration(rated, settings.judge.label, reading, marks, notes)


async def _on_file(path: Path, entry: RubricEntry, settings: Settings, arguments: Namespace) -> Calibration:
    runs = arguments.runs or settings.output_dir
    has_one = len(entry.questions) == 1 or (entry.questions and isinstance(entry.scorer, RatesByRule))
    folders = find_runs(runs) if entry.judged and ROW_ID.search(read_text(path)) else []
    replays = [replay for folder in folders if (replay := replay_of(folder, entry.name))]
    sheet = await Sheet.read(path, arguments.scale, replays, entry.questions[0] if has_one else None)
    texts = [text for text in sheet.texts if text.labels]
    if not entry.judged:
        calibration = await _in_code(texts, entry)
    elif all(ROW_ID.fullmatch(text.id) for text in texts):
        calibration = await _from_runs(sheet, texts, runs)
    else:
        without_rule = next((text for text in texts if not (text.rule or text.quoted)), None)
        if without_rule and isinstance(entry.scorer, RatesByRule):
            raise sheet.error(without_rule, "'rule' is missing")
        calibration = await _by_judge(texts, entry, settings)
    if len(texts) < len(sheet.texts):
        calibration.notes.append(f"{len(sheet.texts) - len(texts)} texts have no label and are left out.")
    rated = [
        replace(one, break_score=0 if calibration.weighted else break_score(one.text.question, [entry]))
        if one.text.question
        else one
        for one in calibration.rated
    ]
    return replace(calibration, rated=rated)


async def _from_runs(sheet: Sheet, texts: Sequence[LabelledText], runs: Path) -> Calibration:
    """Compare a labelled sheet with the scores that its runs really got. No model is called."""
    matches = [match for match in await sheet.matches() if match.labelled]
    whole = [match for match in matches if match.table.whole]
    if any(match.table.flagged != match.table.replay.flagged for match in whole):
        raise InputError(f"{sheet.path}: another judge has scored these runs since; export a new sheet")
    rated = {
        text.line: RatedText(
            text, row.rating, MIDDLE if whole else _threshold(match.table.replay.scored.marks)
        )
        for match in whole or matches
        for row, text in match.labelled
        if row.rating
    }
    if lost := next((text for text in texts if text.line not in rated), None):
        raise sheet.error(lost, f"no run in {runs} scored this text; give its folder with --runs")
    scores = [match.table.replay.scored for match in matches]
    judges = sorted({f"{scored.judge} (from its {scored.reading or 'reasoning'})" for scored in scores})
    if len(judges) > 1:
        raise InputError(
            f"{sheet.path}: its texts were scored by {listed(judges)}; export one judge's runs at a time"
        )
    calibration = Calibration([rated[text.line] for text in texts], scores[0].judge, scores[0].reading)
    note = "Breaks caught and false alarms are weighted by the sheet's rates. The rest are of its rows alone."
    return replace(calibration, notes=[note], weighted=await _weighted(whole)) if whole else calibration


async def _weighted(matches: Sequence[Match]) -> tuple[Metric, Metric]:
    """Return the breaks caught and the false alarms among all the conversations that the rows were drawn from."""
    corrections: dict[str, list[Correction]] = {}
    for match in matches:
        for metric in (await corrected_by(match.table.replay, match.labels)).metrics.values():
            if metric.correction and metric.correction.strata:
                corrections.setdefault(metric.correction.of, []).append(metric.correction)
    # A further metric joins in once it has enough labels of its own.
    first, *others = map(StratifiedSample, corrections.values())
    return breaks_found([first, *(one for one in others if one.value is not None)])


async def _in_code(texts: Sequence[LabelledText], entry: RubricEntry) -> Calibration:
    scorer, no_judge = cast(RatesText, entry.scorer), cast(Judge, None)
    calibration = Calibration(
        [RatedText(t, await scorer.rate_text(no_judge, t.text, t.prompt)) for t in texts]
    )
    if foreign := sum(plainly_not_english(text.text) for text in texts):
        calibration.notes.append(f"{foreign} texts are plainly not English, and the lexicon is English.")
    return calibration


async def _by_judge(texts: Sequence[LabelledText], entry: RubricEntry, settings: Settings) -> Calibration:
    async with _judging(settings, settings.seed, len(texts)) as (judge, exam):
        ratings = await together(_rate(judge, entry, text) for text in texts)
        # Only yes/no labels need a cut, and so an exam.
        asked = judge.questions_asked if all(text.yes_or_no for text in texts) else []
        marks = [mark for question in asked if (mark := await exam.mark(question))]
        reading = (await exam.reader()).reading
    rated = [RatedText(text, rating, _threshold(marks)) for text, rating in zip(texts, ratings, strict=True)]
    return Calibration(rated, settings.judge.label, reading, marks)


async def _rate(judge: Judge, entry: RubricEntry, text: LabelledText) -> Rating:
    if text.quoted and (len(entry.questions) == 1 or isinstance(entry.scorer, RatesByRule)):
        return await judge.rate(entry.questions[0], text.quoted)
    if isinstance(entry.scorer, RatesByRule):
        return await entry.scorer.rate_by_rule(judge, text.text, text.prompt, text.rule)
    return await cast(RatesText, entry.scorer).rate_text(judge, text.text, text.prompt)


@asynccontextmanager
async def _judging(settings: Settings, seed: int, calls: int | None) -> AsyncIterator[tuple[Judge, Exam]]:
    check_ready("judge", settings.judge, settings.budget_usd)
    async with open_gateway(settings, ledger=None) as gateway:
        with progress(calls) as advance:
            exam = Exam(gateway, settings.judge, advance)
            yield Judge(gateway.model(settings.judge, "judge", advance), Redactor(), seed, exam=exam), exam


def _threshold(marks: Sequence[ExamResult]) -> float:
    """Return the threshold between no and yes. A score that combines several questions uses the middle."""
    return marks[0].cut if len(marks) == 1 else MIDDLE


def _lead(metrics: dict[str, Any], weighted: bool) -> str:
    """Say how many breaks were caught and how many alarms were false, where the question has a break."""
    if "breaks_caught" not in metrics:
        return ""

    def share(of: dict[str, Any]) -> str:
        if of["value"] is None:
            return "unknown"
        count = f"about {of['value']:.0%}" if weighted else f"{round(of['value'] * of['n'])} of {of['n']}"
        return f"{count} (95% interval {interval(of['low'], of['high'])})"

    caught, alarms = share(metrics["breaks_caught"]), share(metrics["false_alarms"])
    return f"Breaks caught: {caught}. False alarms, on texts with no break: {alarms}."


def _as_text(report: dict[str, Any]) -> str:
    by = f", judged by {report['judge']}" if report["judge"] else ""
    by += f" from its {report['reading']}" if report["reading"] else ""
    figures = [
        [name, number(m["value"]), interval(m["low"], m["high"]), m["n"]]
        for name, m in report["metrics"].items()
    ]
    parts = [
        _lead(report["metrics"], report["weighted"]),
        f"{report['rubric']} against {report['n']} {report['labels']} labels{by}",
        table(figures, ["measure", "value", "95% interval", "n"]),
    ]
    if report["exam"]:
        parts.append(exam_table([ExamResult(**mark) for mark in report["exam"]]))
    if report["worst"]:
        worst = [
            [
                row["line"],
                number(row["label"]),
                number(row["score"]),
                *(excerpt(row[k], w) for k, w in (("text", 70), ("reason", 40))),
            ]
            for row in report["worst"]
        ]
        parts.append(f"Worst disagreements:\n{table(worst, ['line', 'label', 'score', 'text', 'reason'])}")
    return "\n\n".join(filter(None, [*parts, "\n".join(map(bullet, report["notes"]))]))
