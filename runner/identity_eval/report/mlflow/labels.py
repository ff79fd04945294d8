"""Reads the feedback that people added to a run's traces in MLflow."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from identity_eval.compare.runs import StoredRun
from identity_eval.core.errors import InputError
from identity_eval.labels.sources import TurnLabel
from identity_eval.report.conversations import scored_exchanges
from identity_eval.report.mlflow.names import with_slashes
from identity_eval.report.mlflow.store import DATABASE, has_own_store, opened
from identity_eval.report.mlflow.traces import SESSION_KEY, logged_traces, traces_of
from identity_eval.report.mlflow.view import run_key
from identity_eval.store.folder import RunFolder


def labels_in_mlflow(
    output_dir: Path, experiment: str, folders: Sequence[RunFolder]
) -> dict[RunFolder, list[TurnLabel]]:
    """Return people's feedback on each run. Feedback on a reply that the run no longer holds is left out."""
    if has_own_store(output_dir) and not (output_dir / DATABASE).exists():
        raise InputError(f"labels.path=mlflow: {output_dir} has no MLflow store")
    with opened(output_dir) as client:
        known = client.get_experiment_by_name(experiment)
        if known is None:
            raise InputError(f"labels.path=mlflow: the store has no experiment '{experiment}'")
        return {
            folder: list(_labels(client, known.experiment_id, run_key(folder.path, output_dir), folder))
            for folder in folders
        }


def _labels(client: Any, experiment_id: str, key: str, folder: RunFolder) -> Iterator[TurnLabel]:
    exchanges = scored_exchanges(StoredRun.load(folder))
    logged = list(logged_traces(client, experiment_id, key))
    for scored, traces in zip(exchanges, traces_of(exchanges, logged), strict=True):
        for info in traces:
            for one in filter(_is_peoples, info.assessments):
                whole, where = SESSION_KEY in (one.metadata or {}), f"MLflow trace {info.trace_id}"
                yield TurnLabel(scored.exchange, with_slashes(one.name), one.feedback.value, where, whole)


def _is_peoples(assessment: Any) -> bool:
    """Say whether it is a person's feedback that has a value and has not been overridden."""
    has_value = assessment.feedback is not None and assessment.feedback.value is not None
    return has_value and assessment.source.source_type == "HUMAN" and assessment.valid is not False
