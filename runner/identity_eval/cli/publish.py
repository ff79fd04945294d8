"""The last step of a command: the terminal, MLflow and the exit code."""

import re
from collections.abc import Sequence

from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result
from identity_eval.results.terminal import cell_report, say, status_table
from identity_eval.results.tracking import cell_view, tracker
from identity_eval.sweep.settings import Settings

# Past this many cells, the closing table and the report say more than a table for each.
_MOST_CELL_TABLES = 8


def publish(folders: Sequence[RunFolder], results: Sequence[Result], settings: Settings) -> int:
    for folder, result in zip(folders, results, strict=True):
        if result.status == "complete" and len(results) <= _MOST_CELL_TABLES:
            say(f"\n{cell_report(result)}\nRun folder: {folder.path}")
    if len(results) > 1:
        say(f"\n{status_table([folder.path.name for folder in folders], results)}")
    for error in dict.fromkeys(result.error for result in results if result.error):
        say(f"identity-eval: {error}", error=True)
    if settings.mlflow.enabled:
        _track(folders, results, settings)
    if any(result.status != "complete" for result in results):
        return 1
    return 3 if settings.strict and any(result.verdict not in ("pass", None) for result in results) else 0


def _track(folders: Sequence[RunFolder], results: Sequence[Result], settings: Settings) -> None:
    try:
        with tracker(settings.output_dir, settings.mlflow.experiment) as mlflow:
            for folder, result in zip(folders, results, strict=True):
                mlflow.show(cell_view(folder, result))
    except Exception as error:
        cause = re.sub(r"://[^/@\s]*@", "://", " ".join(str(error).split()))[:300]
        say(
            f"Logging to MLflow failed ({cause}). The results are on disk in {settings.output_dir}; "
            "the same command again logs them, with no new model call.",
            error=True,
        )
    else:
        say("Logged to MLflow; browse with `identity-eval ui`.")
