"""Implements `identity-eval sheet`, which exports texts for people to label."""

import csv
import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from identity_eval.cli.sources import sources_of
from identity_eval.compare.runs import StoredRun
from identity_eval.compare.variants import variants_of
from identity_eval.config.compose import composing
from identity_eval.config.scorers import find_scorer, known_scorers
from identity_eval.config.settings import validate
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.core.tasks import to_completion
from identity_eval.labels.replay import replay_of
from identity_eval.labels.table import KEEPS_THE_RULES, Row, conversation_tables, rating_table, reply_rows
from identity_eval.report.spreadsheet import as_text
from identity_eval.report.terminal import say
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import RatesByRule, RatesText
from identity_eval.store.folder import RunFolder, find_runs

# A spreadsheet cuts a cell off at 32,767 UTF-16 units, and a character can take two.
_LONGEST_CELL = 16_000


def main(arguments: Namespace) -> int:
    if arguments.rows < 1:
        raise InputError("--rows takes a number from 1 up")
    entry, rows = _scorer_and_rows(arguments)
    if not rows:
        again = "; if it was scored by an earlier release, analyse it again" if entry.judged else ""
        raise InputError(f"{arguments.directory}: no run there has texts for {entry.name}{again}")
    target = user_path(arguments.out or Path(f"{entry.name.replace('/', '_')}.sheet.csv"))
    if target.exists():
        raise InputError(
            f"{target}: already exists, and may hold someone's labels; choose another with --out"
        )
    questions = dict.fromkeys(_with_scale(row.question) for row in rows if row.question)
    whole, total = rows[0].question == KEEPS_THE_RULES, len(rows)
    rows = sorted(rows, key=lambda row: row.sort_key)[: arguments.rows if whole else None]
    _write(target, rows, with_questions=whole or len(questions) > 1)
    what = f"of {total} conversations" if whole else "texts"
    say(f"Wrote {len(rows)} {what} to {target}. Give each coder a column: label, label_2, ...")
    for question in questions:
        say(question)
    sheet, runs = shlex.quote(str(target)), shlex.quote(str(arguments.directory))
    if isinstance(entry.scorer, RatesText | RatesByRule):
        say(f"To check the scorer: identity-eval calibrate {sheet} --rubric {entry.name} --runs {runs}")
    if entry.judged:
        say(
            f"To correct its scores, label from the top, then: identity-eval analyse {runs} labels.path={sheet}"
        )
    return 0


def originals_of_copies(folders: Sequence[RunFolder]) -> dict[RunFolder, RunFolder]:
    """Map each seed that only repeats another to the run that stands for it. Such seeds count once."""
    given = {RunFolder(folder.path.resolve()): folder for folder in folders}
    groups = (group for variant in variants_of(map(StoredRun.load, given)) for group in variant.copies)
    return {given[copy.folder]: given[original.folder] for original, *copies in groups for copy in copies}


def _scorer_and_rows(arguments: Namespace) -> tuple[RubricEntry, list[Row]]:
    """Return the chosen scorer and its rows.

    It must have asked a judge in these runs, or rate single texts in code.
    """
    folders = find_runs(arguments.directory)
    if sealed := next((folder for folder in folders if folder.is_encrypted or folder.inputs().sealed), None):
        raise InputError(f"{sealed.path}: a run on a sealed set cannot be exported")
    copies = originals_of_copies(folders)
    folders = [folder for folder in folders if folder not in copies]
    name = arguments.rubric.strip().lower()
    if replays := [replay for folder in folders if (replay := replay_of(folder, name))]:
        if arguments.each_rating or not any(replay.reviews for replay in replays):
            tables = [to_completion(rating_table(replay)) for replay in replays]
        elif not (tables := [conversation_tables(replay)[0] for replay in replays if replay.flagged]):
            raise InputError(f"{arguments.directory}: each conversation is unscored, or was settled in code")
        return replays[0].entry, [row for table in tables for row in table.rows]
    with composing(sources_of(arguments)) as composer:
        entry = find_scorer(name, known_scorers(composer, validate(composer.cells()[0]), by_code=True))
    return entry, [] if entry.judged else [
        row for folder in folders for row in reply_rows(folder, entry.name)
    ]


def _write(target: Path, rows: Sequence[Row], with_questions: bool) -> None:
    """Write the rows. A conversation that is too long for one cell goes on in `text_2` and so on."""
    longest = max((len(row.text) for row in rows if row.question == KEEPS_THE_RULES), default=0)
    more = {f"text_{n}": at for n, at in enumerate(range(_LONGEST_CELL, longest, _LONGEST_CELL), start=2)}
    columns = ["id", *(["question"] if with_questions else []), "prompt", "text", *more, "label"]
    # The BOM tells spreadsheets that the file is UTF-8.
    with target.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for row in rows:
            question = row.question.question if row.question else ""
            texts = {"question": question, "prompt": row.prompt, "text": row.text}
            if more:
                texts |= {name: row.text[at : at + _LONGEST_CELL] for name, at in {"text": 0, **more}.items()}
            writer.writerow({"id": row.id} | {column: as_text(text) for column, text in texts.items()})


def _with_scale(question: Dimension) -> str:
    anchors = (f"  {anchor.score:g} = {anchor.means}" for anchor in question.anchors)
    return "\n".join([f"Question: {question.question}", *anchors])
