"""The last step of a command: the terminal, the comparison and its report, MLflow and the exit code."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from identity_eval.comparing.comparison import Sweep
from identity_eval.comparing.runs import StoredRun
from identity_eval.config.comparison import load_baseline, rules_for
from identity_eval.config.settings import Settings
from identity_eval.core.errors import InputError
from identity_eval.reporting.card import sweep_view
from identity_eval.reporting.comparison_text import summary
from identity_eval.reporting.export import REPORT, write_cell, write_sweep
from identity_eval.reporting.terminal import cell_report, say, status_table
from identity_eval.reporting.tracking import cause_of, cell_view, tracker
from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result

# Past this many cells, the closing table and the report say more than a table for each.
_MOST_CELL_TABLES = 8


def publish(folders: Sequence[RunFolder], results: Sequence[Result], settings: Settings) -> int:
    runs = []
    for folder, result in zip(folders, results, strict=True):
        if result.status == "complete" and len(results) <= _MOST_CELL_TABLES:
            say(f"\n{cell_report(result)}\nRun folder: {folder.path}")
        # A cell that failed before it could write its folder has nothing to read.
        with suppress(InputError, OSError):
            runs.append(StoredRun.load(folder, result))
    if len(results) > 1:
        say(f"\n{status_table([folder.path.name for folder in folders], results)}")
    for error in dict.fromkeys(result.error for result in results if result.error):
        say(f"identity-eval: {error}", error=True)
    for run in runs if len(runs) > 1 or settings.compare.baseline else ():
        # A cell's own report, from when it ran alone, must not outlive the scores that it shows.
        if (run.folder.path / REPORT).exists():
            write_cell(run, rules_for([run], settings, [settings.lane.name]))
    code = publish_comparison(runs, settings, [settings.lane.name]) if runs else 1
    return code if len(runs) == len(results) and all(run.complete for run in runs) else 1


def publish_comparison(runs: Sequence[StoredRun], settings: Settings, primary_for: Sequence[str]) -> int:
    """The lanes in `primary_for` take their primary metrics from `settings`. Returns 0, or 3 if strict."""
    baseline = load_baseline(settings.compare.baseline) if settings.compare.baseline else None
    sweep = Sweep(runs, rules_for(runs, settings, primary_for), baseline)
    if text := summary(sweep):
        say(text)
    alone = len(runs) == 1 and baseline is None
    folder = write_cell(runs[0], sweep.rules) if alone else write_sweep(sweep, settings.output_dir)
    if sweep.variants:
        say(f"Report: {folder / REPORT}" if alone else f"\nReport: {folder / REPORT}")
    if settings.mlflow.enabled:
        _track(sweep, None if alone else folder, settings)
    release = sweep.comparison.release
    passed = all(run.complete and run.result.verdict in ("pass", None) for run in runs)
    if settings.strict and passed and release is None and not any(run.result.verdict for run in runs):
        say("identity-eval: strict=true, but nothing was gated: set gates or compare.baseline", error=True)
        return 3
    return 3 if settings.strict and not (passed and (release is None or release.verdict == "pass")) else 0


def _track(sweep: Sweep, sweep_folder: Path | None, settings: Settings) -> None:
    try:
        with tracker(settings.output_dir, settings.mlflow.experiment) as mlflow:
            parent_id = mlflow.show(sweep_view(sweep, sweep_folder)) if sweep_folder else None
            for run in sweep.runs:
                mlflow.show(cell_view(run.folder, run.result, settings.output_dir), parent_id)
    except Exception as error:
        say(
            f"Logging to MLflow failed ({cause_of(error)}). The results are on disk in {settings.output_dir}; "
            "the same command again logs them, with no new model call.",
            error=True,
        )
    else:
        usual = settings.output_dir == Path("outputs").absolute()
        where = "" if usual else f" {shlex.quote(f'output_dir={settings.output_dir}')}"
        say(f"Logged to MLflow; browse with `identity-eval ui{where}`.")
