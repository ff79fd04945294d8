"""Implements `identity-eval compare`, which compares stored runs."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from identity_eval.cli.sources import sources_of
from identity_eval.compare.runs import StoredRun
from identity_eval.config.comparison import check_primary, declared_primary
from identity_eval.config.compose import Sources, composing
from identity_eval.config.overrides import is_under, key_of
from identity_eval.config.settings import Settings, validate
from identity_eval.config.stored import reopened
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.report.cell_text import status_table
from identity_eval.report.export import in_sweep_order
from identity_eval.report.terminal import say
from identity_eval.run.outcome import CellResult, Outcome
from identity_eval.run.publish import exit_code, publish_comparison
from identity_eval.store.folder import RunFolder, check_writable, find_runs

_MAY_CHANGE = ("compare", "strict", "verbose", "output_dir", "mlflow", "thresholds.max_unscored")


def main(arguments: Namespace) -> int:
    overrides = [word for word in arguments.directories if "=" in word and not user_path(word).exists()]
    directories = [Path(word) for word in arguments.directories if word not in overrides]
    if not directories:
        raise InputError("compare needs a run, sweep or output folder")
    paths = dict.fromkeys(folder.path.resolve() for one in directories for folder in find_runs(one))
    runs = [StoredRun.load(RunFolder(path)) for path in paths]
    if not any(run.complete for run in runs):
        raise InputError("none of these runs is complete; run their command again to finish them")
    sources = sources_of(arguments)
    sources = replace(sources, overrides=(*overrides, *sources.overrides))
    settings = _settings(runs[0].folder, sources)
    if len(runs) == 1 and not settings.compare.baseline:
        raise InputError(
            f"{runs[0].folder.path}: one run is nothing to compare; add more, or compare.baseline=DIR"
        )

    check_writable(settings.output_dir, "Add output_dir=DIR, and the comparison is written there.")

    chosen = "compare.primary" in map(key_of, sources.overrides)
    chosen = chosen or settings.compare.primary != declared_primary(runs[0].folder.config())
    if chosen:
        reported = {name: metric for run in runs for name, metric in run.metrics.items()}
        check_primary(settings.compare.primary, reported)
    if len(directories) == 1:
        runs = in_sweep_order({run.folder.path: run for run in runs}, settings.output_dir)
    say(status_table([run.name for run in runs], [run.result for run in runs]))
    sweep = publish_comparison(runs, settings, [run.lane for run in runs] if chosen else [], say)
    if not all(run.complete for run in runs):
        # Comparing did not fail, though some cell did earlier.
        return 3 if settings.strict else 0
    results = [CellResult.of(run.result, run.folder.path) for run in runs]
    return exit_code(Outcome(results, sweep.comparison, strict=settings.strict))


def _settings(folder: RunFolder, sources: Sources) -> Settings:
    """Return the first run's settings with the user's overrides.

    Settings that applied only to that run's command are left out.
    """
    for key in map(key_of, sources.overrides):
        if not is_under(key, _MAY_CHANGE):
            raise InputError(f"compare cannot change {key}; it takes {', '.join(_MAY_CHANGE)}. See analyse.")
    with composing(sources, reopened(folder)) as composer:
        return validate(composer.cells()[0])
