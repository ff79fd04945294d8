"""The last step of a command: the terminal, the comparison and its report, MLflow and the exit code."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.config.comparison import load_baseline, rules_for
from identity_eval.config.overrides import quoted
from identity_eval.config.settings import Settings
from identity_eval.core.errors import InputError
from identity_eval.core.tasks import to_completion
from identity_eval.report.cell_text import cell_text, status_table
from identity_eval.report.comparison_text import summary
from identity_eval.report.export import REPORT, outdated_sweeps, withdraw_reports, write_cell, write_sweep
from identity_eval.report.mlflow.sweep import other_sweeps, sweep_views
from identity_eval.report.mlflow.tracking import cause_of, track
from identity_eval.report.mlflow.view import cell_view
from identity_eval.report.model import CellReport, Report, describe, reuse_over_cells, varying_factors
from identity_eval.report.terminal import say
from identity_eval.run.baseline import scored_baseline
from identity_eval.run.execute import open_gateway
from identity_eval.run.outcome import CellResult, Outcome
from identity_eval.run.score import stale_scorers
from identity_eval.store.folder import RunFolder

# Past this many cells, the closing table and the report say more than a table for each.
_MOST_CELL_TABLES = 8
_USUAL_EXPERIMENT = "identity-eval"

Show = Callable[[str], object]


def publish(
    results: Sequence[CellResult],
    settings: Settings,
    show: Show,
    regroup: bool = False,
    seen: Sequence[str] = (),
    baseline: Sequence[StoredRun] | None = None,
) -> Outcome:
    """Show and store the results.

    `show` gets the text for the terminal as it is ready, since MLflow takes a while. With `regroup`, cells
    that MLflow already has move under this sweep's run. The notes in `seen` are not shown again.
    """
    shown: list[str] = []

    def tell(text: str) -> None:
        shown.append(text)
        show(text)

    runs = _stored_runs(results)
    outdated = list(outdated_sweeps(runs, settings.output_dir))
    for folder in outdated:
        withdraw_reports(folder)
    for text in _cell_texts(results, settings.verbose, seen):
        tell(text)
    for error in dict.fromkeys(result.error for result in results if result.error):
        say(f"identity-eval: {error}", error=True)
    for run in runs if len(runs) > 1 or settings.compare.baseline else ():
        # A cell's own report, from when it ran alone, must not outlive the scores that it shows.
        if (run.folder.path / REPORT).exists():
            write_cell(run, rules_for([run], settings, [settings.lane.name]))
    lanes = [settings.lane.name]
    comparison = (
        publish_comparison(runs, settings, lanes, tell, regroup, baseline).comparison if runs else None
    )
    for folder in outdated:
        if not (folder / "comparison.json").exists():
            tell(
                f"The report in {folder} is out of date, and is withdrawn. `identity-eval compare` renews it."
            )
    if first := next((result for result in results if result.next_command), None):
        tell(f"Next: {CellReport(first).next_command(first.folder)}")
    return Outcome(results, comparison, "\n".join(shown), settings.strict)


def publish_comparison(
    runs: Sequence[StoredRun],
    settings: Settings,
    primary_for: Sequence[str],
    show: Show,
    regroup: bool = False,
    baseline: Sequence[StoredRun] | None = None,
) -> Sweep:
    """Compare the runs and write their report.

    The lanes in `primary_for` take their primary metrics from `settings`.
    """
    if baseline is None and settings.compare.baseline:
        # Runs that are as old as their baseline are compared with it as it is.
        own = (run for run in runs if run.complete and run.lane == settings.lane.name)
        is_old = any(stale_scorers(run.folder, settings) for run in own)
        baseline = (
            load_baseline(settings.compare.baseline) if is_old else to_completion(baseline_for([settings]))
        )
    sweep = Sweep(runs, rules_for(runs, settings, primary_for), baseline)
    report = Report(sweep)
    if text := summary(report):
        show(text)
    alone = len(runs) == 1 and baseline is None
    folder = write_cell(runs[0], sweep.rules) if alone else write_sweep(report, settings.output_dir)
    if any(run.complete for run in runs):
        show(f"Report: {folder / REPORT}" if alone else f"\nReport: {folder / REPORT}")
    if settings.mlflow.enabled:
        _track(report, None if alone else folder, settings, show, regroup)
    return sweep


async def baseline_for(cells: Sequence[Settings], ledger: Path | None = None) -> list[StoredRun]:
    async with open_gateway(cells[0], ledger) as gateway:
        return await scored_baseline(cells, gateway)


def exit_code(outcome: Outcome) -> int:
    """Return the exit code. Print its reason in the one case where the results do not show it."""
    if outcome.exit_code == 3 and not outcome.gated:
        say("identity-eval: strict=true, but nothing was gated: set gates or compare.baseline", error=True)
    return outcome.exit_code


def _stored_runs(results: Sequence[CellResult]) -> list[StoredRun]:
    runs = []
    for result in results:
        # A cell that failed before it could write its folder has nothing to read.
        with suppress(*((InputError, OSError) if result.status != "complete" else ())):
            runs.append(StoredRun.load(RunFolder(result.folder), result))
    return runs


def _cell_texts(results: Sequence[CellResult], verbose: bool, seen: Sequence[str]) -> Iterator[str]:
    varying = varying_factors(results)
    for result in results if verbose or len(results) <= _MOST_CELL_TABLES else ():
        if result.status == "complete":
            title = f"== {describe(result, varying)}\n" if varying else ""
            gap = "\n" if len(results) > 1 else ""
            unseen = result.model_copy(update={"notes": [note for note in result.notes if note not in seen]})
            yield f"{title}{cell_text(unseen, verbose)}\nRun folder: {result.folder}{gap}"
    if len(results) > 1:
        yield status_table([result.folder.name for result in results], results)
        if reused := reuse_over_cells(results):
            yield reused


def _track(report: Report, sweep_folder: Path | None, settings: Settings, show: Show, regroup: bool) -> None:
    try:
        runs = report.sweep.runs
        most_traces = settings.mlflow.traces_a_cell(len(runs))
        cells = [cell_view(report, run, settings.output_dir, most_traces) for run in runs]
        sweep = sweep_views(report, sweep_folder) if sweep_folder else []
        others = other_sweeps(runs, sweep_folder, settings.output_dir)
        track(settings.output_dir, settings.mlflow.experiment, cells, sweep, others, regroup)
    except Exception as error:
        say(
            f"Logging to MLflow failed ({cause_of(error)}). The results are on disk in {settings.output_dir}. "
            "Once that cause is mended, the same command with strict=false and that folder logs them, with no "
            "new model call.",
            error=True,
        )
    else:
        show(f"Logged to MLflow; browse with `{_ui_command(settings)}`.")


def _ui_command(settings: Settings) -> str:
    """Return the command that opens these runs in MLflow."""
    words = ["identity-eval", "ui"]
    if settings.output_dir != Path("outputs").absolute():
        words.append(f"output_dir={settings.output_dir}")
    if (experiment := settings.mlflow.experiment) != _USUAL_EXPERIMENT:
        is_plain = re.fullmatch(r"[A-Za-z][\w-]*", experiment)
        words.append(f"mlflow.experiment={experiment if is_plain else quoted(experiment)}")
    return shlex.join(words)
