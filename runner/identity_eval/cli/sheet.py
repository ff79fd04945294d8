"""identity-eval sheet"""

import csv
from argparse import Namespace
from pathlib import Path

from identity_eval.calibration.sheet import sheet_rows
from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import composing
from identity_eval.config.scorers import find_scorer
from identity_eval.config.settings import validate
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.core.tasks import to_completion
from identity_eval.reporting.spreadsheet import as_text
from identity_eval.reporting.terminal import say
from identity_eval.results.folder import RunFolder, find_runs
from identity_eval.scoring.rubric import RubricEntry, build_rubric


def main(arguments: Namespace) -> int:
    with composing(sources_of(arguments)) as composer:
        entry = find_scorer(arguments.rubric, composer, validate(composer.cells()[0]))
    rows = []
    for folder in find_runs(arguments.directory):
        if own := (_as_run(folder, entry.name) if entry.judged else entry):
            rows += to_completion(sheet_rows(folder, own))
    if not rows:
        raise InputError(f"{arguments.directory}: no run there has texts for {entry.name}")
    target = user_path(arguments.out or Path(f"{entry.name.replace('/', '_')}.sheet.csv"))
    if target.exists():
        raise InputError(
            f"{target}: already exists, and may hold someone's labels; choose another with --out"
        )
    # The BOM tells spreadsheets that the file is UTF-8.
    with target.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "prompt", "text", "label"])
        # Ids are hashes, so their order is a shuffle.
        writer.writerows(
            [row.id, as_text(row.prompt), as_text(row.text), ""]
            for row in sorted(rows, key=lambda row: row.id)
        )
    say(f"Wrote {len(rows)} texts to {target}. Give each coder a column: label, label_2, ...")
    for dimension in dict.fromkeys(row.dimension for row in rows if row.dimension):
        say(
            "\n".join(
                [
                    f"Question: {dimension.question}",
                    *(f"  {a.score:g} = {a.means}" for a in dimension.anchors),
                ]
            )
        )
    say(f"Then: identity-eval calibrate {target} --rubric {arguments.rubric} --runs {arguments.directory}")
    return 0


def _as_run(folder: RunFolder, name: str) -> RubricEntry | None:
    """The scorer with the wording that this run used."""
    node = folder.config()["rubric"]["scorers"].get(name)
    return build_rubric({name: node})[0] if node else None
