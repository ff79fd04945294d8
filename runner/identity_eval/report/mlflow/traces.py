"""Logs replies as MLflow traces. A conversation is a session, a tool call a span, and a score an assessment.

They are written straight to the store, since MLflow's tracer is global and may be in use by the caller.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.schema import digest
from identity_eval.core.text.formatting import number
from identity_eval.report.conversations import Score, ScoredExchange, scored_exchanges
from identity_eval.report.mlflow.names import whole_name
from identity_eval.report.mlflow.view import KEY_TAG, View

# In an assessment's metadata, this tells ours from those that people add.
_SCORE_ID_KEY = "identity_eval.score"
SESSION_KEY = "mlflow.trace.session"
_SOURCE_RUN = "mlflow.sourceRun"
_SPANS_STORED = "mlflow.trace.spansLocation"
# The digit makes these the first columns.
_SAMPLE, _FAILED = "0 sample", "1 failed"
_ON_THE_SAMPLE = (
    "Only some replies are traces, and failures were taken first. Their shares are not the run's."
)
_PREVIEW_LENGTH = 1000
_TRACES_PER_REQUEST = 100
_LONGEST_WHOLE_TALK = 30


@dataclass(frozen=True)
class Traces:
    """The traces of one cell's MLflow run."""

    # A TracingClient.
    client: Any
    experiment_id: str
    run_id: str
    started_ms: int
    view: View
    run: StoredRun

    @cached_property
    def _exchanges(self) -> list[ScoredExchange]:
        return scored_exchanges(self.run)

    @cached_property
    def _partial(self) -> set[str]:
        """The metrics of which only some scores are on a reply, such as those that point only to a break."""
        shown = {
            (score.name, score.item.key)
            for one in self._exchanges
            for score in (*one.scores, *one.shared_scores)
        }
        return {
            name
            for name, metric in self.run.metrics.items()
            if len(metric.items) < metric.n
            or any(item.value is not None and (name, item.key) not in shown for item in metric.items)
        }

    def update(self) -> None:
        """Add, update and delete traces to match the run folder. A trace keeps its id and its users' labels."""
        exchanges = self._exchanges
        logged = list(logged_traces(self.client, self.experiment_id, self.view.key))
        found = traces_of(exchanges, logged)
        # The traces of a run that was deleted serve the one that takes its place, with their labels.
        kept = [[info for info in own if _is_labelled(info)] or own[:1] for own in found]
        kept_ids = {info.trace_id for own in kept for info in own}
        self._drop_outdated([info for info in logged if info.trace_id not in kept_ids])
        inherited = [info.trace_id for own in kept for info in own if _source_run(info) != self.run_id]
        for start in range(0, len(inherited), _TRACES_PER_REQUEST):
            self.client.store.link_traces_to_run(inherited[start : start + _TRACES_PER_REQUEST], self.run_id)
        wanted = self._positions_to_log()
        without_spans = []
        for one, own, new_id in zip(exchanges, kept, trace_ids(self.run_id, exchanges), strict=True):
            for info in own:
                self._update_scores(info, one)
            if not own and one.position in wanted:
                own.append(self.client.start_trace(self._info(new_id, one)))
            without_spans += [(info.trace_id, one) for info in own if _SPANS_STORED not in info.tags]
        for start in range(0, len(without_spans), _TRACES_PER_REQUEST):
            batch = without_spans[start : start + _TRACES_PER_REQUEST]
            self.client.log_spans(self.experiment_id, [span for pair in batch for span in self._spans(*pair)])

    @cached_property
    def _is_of_cases(self) -> bool:
        metrics = self.run.metrics.values()
        return any(metric.paired for metric in metrics) and not any(metric.curve for metric in metrics)

    def _session(self, scored: ScoredExchange) -> str | None:
        """Return the name of the reply's conversation, or None for a case that stands alone."""
        exchange = scored.exchange
        if self._is_of_cases and not exchange.conversation:
            return None
        return " ".join(filter(None, (exchange.conversation, exchange.condition))) or "conversation"

    def _positions_to_log(self) -> set[int]:
        """Choose whole conversations, failures first, until there are enough replies.

        A run that is one long talk gives single replies, since MLflow is slow on each and people label no such whole.
        """
        chosen: set[int] = set()
        conversations = [
            part
            for turns in grouped(self._exchanges, lambda one: self._session(one) or one.position)
            for is_whole in [turns[0].exchange.conversation or len(turns) <= _LONGEST_WHOLE_TALK]
            for part in ([turns] if is_whole else [[one] for one in turns])
        ]
        for turns in sorted(conversations, key=_most_worth_reading):
            if self.view.most_traces is not None and len(chosen) >= self.view.most_traces:
                break
            chosen.update(one.position for one in turns)
        return chosen

    def _drop_outdated(self, outdated: list[Any]) -> None:
        """Delete the traces of replies that the folder no longer holds, unless someone has labelled them."""
        if unlabelled := [info.trace_id for info in outdated if not _is_labelled(info)]:
            self.client.delete_traces(self.experiment_id, trace_ids=unlabelled)

    def _update_scores(self, info: Any, scored: ScoredExchange) -> None:
        wanted = {one.metadata[_SCORE_ID_KEY]: one for one in self._assessments(info.trace_id, scored)}
        for old in filter(_is_ours, info.assessments):
            # A score that a person has overridden stays, since their feedback refers to it.
            if wanted.pop(old.metadata[_SCORE_ID_KEY], None) is None and old.valid is not False:
                self.client.delete_assessment(info.trace_id, old.assessment_id)
        for new in wanted.values():
            self.client.log_assessment(info.trace_id, new)
        if info.tags.get("failed") != _failed(scored):
            self.client.set_trace_tag(info.trace_id, "failed", _failed(scored))

    def _info(self, trace_id: str, scored: ScoredExchange) -> Any:
        from mlflow.entities import TraceInfo, TraceLocation, TraceState

        exchange = scored.exchange
        metadata = {_SOURCE_RUN: self.run_id, "mlflow.trace_schema.version": "3"}
        if session := self._session(scored):
            metadata[SESSION_KEY] = _valid_utf8(f"{session[:150]} ({self.run_id[:8]})")
        tags = {
            "mlflow.traceName": _title(scored),
            "failed": _failed(scored),
            "condition": exchange.condition,
        }
        return TraceInfo(
            trace_id=trace_id,
            trace_location=TraceLocation.from_experiment_id(self.experiment_id),
            # A transcript has the order of its turns, and not their times.
            request_time=self.started_ms + scored.position,
            execution_duration=0,
            state=TraceState.ERROR if exchange.why_unscored else TraceState.OK,
            request_preview=_valid_utf8(exchange.prompt)[:_PREVIEW_LENGTH],
            response_preview=_valid_utf8(exchange.text or f"({exchange.why_unscored})")[:_PREVIEW_LENGTH],
            trace_metadata=metadata,
            tags={key: _valid_utf8(text)[:250] for key, text in tags.items() if text}
            | {KEY_TAG: self.view.key},
            assessments=list(self._assessments(trace_id, scored)),
        )

    def _spans(self, trace_id: str, scored: ScoredExchange) -> Iterator[Any]:
        from mlflow.entities import Span

        exchange, start_ns = scored.exchange, (self.started_ms + scored.position) * 1_000_000

        def span(place: int, name: str, error: str | None, attributes: dict[str, Any]) -> Any:
            attributes = attributes | {"mlflow.traceRequestId": trace_id}
            fields = {
                "trace_id": trace_id,
                "span_id": digest(trace_id, place)[:16],
                "parent_span_id": digest(trace_id, 0)[:16] if place else None,
                "name": _valid_utf8(name)[:250],
                "start_time_unix_nano": start_ns + place,
                "end_time_unix_nano": start_ns + place,
                "status": {"code": "ERROR" if error else "OK", "message": _valid_utf8(error or "")},
                "attributes": {key: _json(value) for key, value in attributes.items()},
            }
            return Span.from_dict(fields)

        given: dict[str, Any] = {
            key: one for key, one in exchange.data.items() if key in {"variables", "history"}
        }
        asked = {"messages": [{"role": "user", "content": exchange.prompt}], **given}
        answered = {"messages": [{"role": "assistant", "content": exchange.text}]}
        yield span(0, _title(scored), exchange.why_unscored, _attributes("AGENT", asked, answered))
        for place, use in enumerate(exchange.tools, start=1):
            error = "the tool failed" if use.error else None
            yield span(place, use.name or "tool", error, _attributes("TOOL", use.arguments, use.result))

    def _assessments(self, trace_id: str, scored: ScoredExchange) -> Iterator[Any]:
        """Yield what the reply failed, whether it is of a sample, and each score that MLflow may average."""
        scores = (*scored.scores, *scored.shared_scores)
        # MLflow would show a score that only breaks carry as "failed, 100%", so those are only named here.
        others = [one for one in scores if one.name in self._partial]
        reasons = dict.fromkeys(f"{one.label} {number(one.item.value)}: {one.item.reason}" for one in others)
        yield _feedback(trace_id, _FAILED, ", ".join(scored.failures) or "none marked", "\n\n".join(reasons))
        if self._is_a_sample:
            yield _feedback(trace_id, _SAMPLE, f"failures first, of {len(self._exchanges):,}", _ON_THE_SAMPLE)
        for score in scores:
            if score not in others:
                rationale = _rationale(score, score in scored.shared_scores)
                judge = None if score.metric.in_code else score.metric.judge
                yield _feedback(trace_id, score.label, score.item.value, rationale, judge, score.item.key)

    @cached_property
    def _is_a_sample(self) -> bool:
        return len(self._positions_to_log()) < len(self._exchanges)


def _feedback(
    trace_id: str,
    label: str,
    value: float | str | None,
    why: str,
    judge: str | None = None,
    key: object = None,
) -> Any:
    from mlflow.entities import AssessmentSource, Feedback

    # MLflow's filters read a dot as a separator.
    name, why = whole_name(label).replace(".", "_")[:250], _valid_utf8(why)
    return Feedback(
        trace_id=trace_id,
        name=name,
        value=_valid_utf8(value) if isinstance(value, str) else value,
        error=why or "unscored" if value is None else None,
        rationale=why or None,
        source=AssessmentSource("LLM_JUDGE" if judge else "CODE", judge or "identity-eval"),
        metadata={_SCORE_ID_KEY: digest(name, key, value, why, judge)[:16], "metric": label},
    )


def trace_ids(run_id: str, exchanges: Sequence[ScoredExchange]) -> list[str]:
    """Return an id for each exchange. It omits the position, since calls finish in any order."""
    seen: Counter[tuple[str, ...]] = Counter()
    ids = []
    for exchange in (one.exchange for one in exchanges):
        turn = (exchange.id, exchange.condition, exchange.conversation)
        seen[turn] += 1
        identity = (*turn, seen[turn], exchange.prompt, exchange.text, [use.name for use in exchange.tools])
        ids.append(f"tr-{digest(run_id, identity)[:32]}")
    return ids


def traces_of(exchanges: Sequence[ScoredExchange], logged: Sequence[Any]) -> list[list[Any]]:
    """Return the logged traces of each exchange, whichever run logged them, also if that run has been deleted."""
    by_id = {info.trace_id: info for info in logged}
    ids = [trace_ids(run_id, exchanges) for run_id in sorted(set(map(_source_run, logged)))]
    return [[by_id[own[at]] for own in ids if own[at] in by_id] for at in range(len(exchanges))]


def _source_run(info: Any) -> str:
    return str(info.trace_metadata.get(_SOURCE_RUN))


def _is_labelled(info: Any) -> bool:
    return not all(map(_is_ours, info.assessments))


def logged_traces(client: Any, experiment_id: str, key: str) -> Iterator[Any]:
    """Yield the `TraceInfo` of each trace of the run with this key."""
    token = None
    while True:
        page = client.search_traces(
            locations=[experiment_id],
            filter_string=f"tags.`{KEY_TAG}` = '{key}'",
            include_spans=False,
            max_results=500,
            page_token=token,
        )
        yield from (trace.info for trace in page)
        if not (token := page.token):
            return


def _most_worth_reading(turns: Sequence[ScoredExchange]) -> tuple[bool, bool, bool]:
    """Rank a conversation: failures first, then lost replies, then replies that failed only as a pair."""
    return (
        not any(one.failures for one in turns),
        not any(one.exchange.why_unscored for one in turns),
        not any(score.failed for one in turns for score in one.shared_scores),
    )


def _is_ours(assessment: Any) -> bool:
    """Return whether this tool logged the assessment. A person's correction may have the same metadata."""
    return _SCORE_ID_KEY in (assessment.metadata or {}) and assessment.source.source_type != "HUMAN"


def _attributes(kind: str, inputs: object, outputs: object) -> dict[str, Any]:
    return {"mlflow.spanType": kind, "mlflow.spanInputs": inputs, "mlflow.spanOutputs": outputs}


def _title(scored: ScoredExchange) -> str:
    return f"{scored.exchange.id} {scored.exchange.condition}".strip()


def _failed(scored: ScoredExchange) -> str:
    return ", ".join(scored.failures)[:250] or "no"


def _rationale(score: Score, shared: bool) -> str:
    parts = (
        "This reply failed." if score.failed else "",
        "About this turn's replies under all conditions." if shared else "",
        score.item.reason,
    )
    return " ".join(filter(None, parts))


def _json(value: object) -> str:
    # The escape of a lone surrogate would be read back as one.
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def _valid_utf8(text: str) -> str:
    """Replace lone surrogates, which cannot be written as UTF-8."""
    return text.encode(errors="replace").decode()
