"""Fetches the traces of an MLflow experiment, as the records of a log."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.schema import Authored, Text
from identity_eval.messages.message import SYSTEM
from identity_eval.models.types import Model
from identity_eval.report.mlflow.store import QUIET_ENVIRONMENT as QUIET_MLFLOW
from identity_eval.run.lane import LoadedMaterial, Study, Workspace
from identity_lanes.logs.rows import read_request

_PAGE = 500
_SQLITE = "sqlite:///"


class TraceSource(Authored):
    """The YAML file that `script.path` names in place of a log."""

    experiment: Text
    tracking_uri: Text | None = None
    # In the syntax of MLflow's `search_traces`.
    filter: Text | None = None


class MlflowTraces:
    """The material that replaces such a file with the traces, so that new traces make a new run."""

    def __init__(self, max_characters: int) -> None:
        self._max_characters = max_characters

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        file = study.script
        if file.path.suffix.lower() not in (".yaml", ".yml"):
            return LoadedMaterial(study)
        lines, size = [], 0
        for trace in _traces(file.document(TraceSource), file.path):
            lines.append(json.dumps(_record(trace), default=str))
            if (size := size + len(lines[-1])) > self._max_characters:
                raise InputError(f"{file.path}: the traces are over {size // 2**20} MB; narrow `filter`")
        if not lines:
            raise InputError(f"{file.path}: MLflow has no trace in this experiment that fits")
        return LoadedMaterial(replace(study, script=replace(file, text="\n".join(lines))))

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        return ()


def _traces(source: TraceSource, path: Path) -> Iterator[Any]:
    uri = _tracking_uri(source, path)
    os.environ.update(QUIET_MLFLOW)
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    try:
        client = MlflowClient(uri)
        if (experiment := client.get_experiment_by_name(source.experiment)) is None:
            raise InputError(f"{path}: MLflow has no experiment named '{source.experiment}'")
        token = None
        while True:
            page = client.search_traces(
                locations=[experiment.experiment_id],
                filter_string=source.filter,
                order_by=["timestamp_ms ASC"],
                max_results=_PAGE,
                page_token=token,
            )
            yield from page
            if not (token := page.token):
                return
    except MlflowException as error:
        raise InputError(f"{path}: MLflow could not give the traces: {error.message[:300]}") from None


def _tracking_uri(source: TraceSource, path: Path) -> str:
    if not (uri := source.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")):
        raise InputError(f"{path}: give `tracking_uri`, or set MLFLOW_TRACKING_URI")
    if not uri.startswith(_SQLITE):
        return uri
    database = (path.parent if source.tracking_uri else Path.cwd()) / uri.removeprefix(_SQLITE)
    # MLflow would make an empty store there.
    if not database.is_file():
        raise InputError(f"{path}: there is no MLflow store at {database}")
    return f"{_SQLITE}{database}"


def _record(trace: Any) -> dict[str, Any]:
    """Return what the trace's root span was given and gave back, and the calls of its tool spans."""
    spans = sorted(trace.data.spans, key=lambda span: span.start_time_ns)
    root = next((span for span in spans if span.parent_id is None), None)
    tools = {span.span_id: span.name for span in spans if span.span_type == "TOOL"}
    calls = [
        span.attributes
        | {"type": "TOOL", "name": span.name, "inputs": span.inputs or {}, "outputs": span.outputs}
        | {"status": span.status.status_code.value}
        for span in spans
        # A tool may be traced twice, and Google's ADK adds a span that only merges others.
        if span.span_id in tools and tools.get(span.parent_id) != span.name and "(merged" not in span.name
    ]
    asked = next((span.inputs for span in reversed(spans) if span.span_type in ("CHAT_MODEL", "LLM")), None)
    return {
        "id": trace.info.trace_id,
        "session_id": trace.info.trace_metadata.get("mlflow.trace.session"),
        "timestamp": root.start_time_ns if root else None,
        "status": root.status.status_code.value if root else None,
        "request": _only_text(root.inputs) if root else "",
        "response": _only_text(root.outputs) if root else None,
        "system": next((one.text for one in read_request(asked, {}) if one.role == SYSTEM), None),
        "tool_spans": [{key: one for key, one in call.items() if "mlflow." not in key} for call in calls],
    }


def _only_text(data: Any) -> Any:
    """Return the text of a function's only argument or result, whatever its name. Other data is unchanged."""
    values = list(data.values()) if isinstance(data, dict) and "error" not in data else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else data
