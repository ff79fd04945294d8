"""Collecting: the only step that talks to the subject. The lane runs between the checks of its probes."""

import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from identity_eval.agents.external.http.options import Canary
from identity_eval.agents.retrying import despite_passing_faults
from identity_eval.agents.run import Run, TranscriptWriter
from identity_eval.audit.probing.audit import audit
from identity_eval.audit.probing.bench import Waits
from identity_eval.audit.probing.plants import DEFAULT_SCRIPT, AuditScript
from identity_eval.audit.probing.report import AUDIT_FINDINGS, STUDY_PROBES, AuditReport, StudyProbes
from identity_eval.audit.probing.sessions import SessionCheck
from identity_eval.audit.probing.study_probes import CheckedAgents
from identity_eval.audit.probing.traces import TraceSearch
from identity_eval.audit.state.reader import Reader
from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.config.comparison import rules_for
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import STOPPED_EARLY, Exchange, Reply, Turn
from identity_eval.core.files import read_yaml
from identity_eval.core.metric import Metrics
from identity_eval.core.tasks import Progress, no_progress
from identity_eval.core.text.lexicon import plainly_not_english
from identity_eval.core.text.secrets import secret_variables
from identity_eval.models.gateway import Gateway
from identity_eval.models.usage import Usage
from identity_eval.personas.checks import checked_before_storing
from identity_eval.run.baseline import scored_baseline
from identity_eval.run.cell import Cell
from identity_eval.run.score import Scoring
from identity_eval.scoring.decision import decide
from identity_eval.scoring.scorer import Transcript
from identity_eval.store.folder import Collection, Scored, metrics_of
from identity_eval.store.measurements import next_number
from identity_eval.store.result import Result

# More agents than calls in flight, so that one waiting to retry leaves no slot idle.
_AGENTS_A_SLOT = 4
# A cell that loses this share of its turns to errors has failed. One that loses fewer is inconclusive at worst.
_NEARLY_ALL = 0.8


async def collect(cell: Cell, gateway: Gateway, scoring: Scoring, advance: Progress) -> None:
    """Run the cell's lane, and write its transcript to the run folder."""
    settings, arm = cell.settings, cell.study.arm
    model = gateway.model(settings.model, on_call=advance, since=cell.since)
    helpers = {
        role: gateway.model(settings.model_for(role), role, advance) for role in cell.plan.helper_calls
    }
    # Model calls move the bar, and so does an arm that starts its agents. For any other, turns do.
    count_turn = no_progress if arm.abilities.uses_model or arm.abilities.starts_agents else advance
    tally = _Tally(cell.inputs.sealed, cell.plan.needs_english)
    configs = [*settings.models.values(), *arm.other_models(settings.model).values()]
    secret_variables.update(filter(None, (config.key_variable for config in configs)))
    with (
        cell.folder.new_transcript() as write,
        tempfile.TemporaryDirectory(prefix="identity-eval-") as scratch,
    ):

        def record(exchange: Exchange) -> None:
            write(checked_before_storing(exchange, cell.inputs.axis.traits))
            tally.count(exchange)
            count_turn()

        width = settings.concurrency * (_AGENTS_A_SLOT if arm.abilities.uses_model else 1)
        if arm.abilities.uses_model and settings.model.embedded:
            # It answers one call at a time, and conversations that took turns would evict each other's prefix.
            width = 1
        read = Reader(separate_process=arm.abilities.in_process)
        search = TraceSearch(arm.abilities.watched, read)
        transcript = TranscriptWriter(record, search.recorded)

        stopping = StoppingRule(cell, scoring)

        def so_far(exchanges: Iterable[Exchange]) -> Transcript:
            checked = tuple(checked_before_storing(one, cell.inputs.axis.traits) for one in exchanges)
            return Transcript(checked, cell.inputs.axis, cell.inputs.script, transcript.findings)

        async def score(exchanges: Iterable[Exchange]) -> Metrics:
            return metrics_of(await scoring.scores_of(so_far(exchanges)))

        run = Run(
            arm,
            cell.study.axis,
            model,
            settings.seed,
            settings.probes,
            transcript,
            Path(scratch),
            width,
            helpers,
            advance,
            score,
            lambda exchanges, may_pass: stopping.is_clear(so_far(exchanges), may_pass),
            scorers=[(entry.scorer, scoring.before_any_reply(entry)) for entry in settings.scorers],
        )
        audited = await _audit_first(cell, run, count_turn)
        async with read, _checking_sessions(cell, run) as sessions:
            probed = await _run_lane(cell, run, search)
    if model.usage.errors and not model.usage.calls:
        raise CellError(f"{settings.model.label} answered no call. {' '.join(tally.notes())}")
    if tally.lost_nearly_all:
        raise CellError(f"Nearly every turn was lost to an error. {' '.join(tally.notes())}")
    helper_usage = {role: helper.usage for role, helper in helpers.items()}
    if scoring.failed_calls:
        # The lane decided without these ratings, so the same command must collect again.
        helper_usage.setdefault("judge", Usage()).add(Usage(errors=scoring.failed_calls))
    cell.folder.write_collection(
        usage=model.usage,
        helper_usage=helper_usage,
        findings=transcript.findings,
        notes=(
            *arm.notes,
            *_probe_notes(audited, probed),
            *([sessions.note] if sessions else []),
            *tally.notes(),
            *run.notes,
        ),
        measurement=next_number(cell.folder),
        since=cell.since,
        finished=datetime.now(UTC).replace(microsecond=0),
        unverified=any(
            [audited and audited.verdict != "pass", probed.traces, probed.doubts, sessions and sessions.doubt]
        ),
    )


def why_contaminated(collection: Collection | None) -> str:
    """Say which of a study's probes left a trace and where. The text is empty if none did."""
    findings = collection.findings if collection else {}
    return StudyProbes.model_validate(findings.get(STUDY_PROBES, {})).contamination_text()


async def _run_lane(cell: Cell, run: Run, search: TraceSearch) -> StudyProbes:
    """Run the lane, and return what was found of the probes that it asked."""
    if run.probes != "inline":
        run = replace(run, _checked=CheckedAgents(run.arm, Waits(cell.settings.audit_settle_seconds), search))
    await cell.lane.collect(run, cell.script)
    found = await search.finish(cell.inputs.sealed)
    if found.probes:
        run.transcript.findings[STUDY_PROBES] = found.model_dump(mode="json")
    if found.doubts and not found.traces and cell.settings.require_clean:
        raise CellError(
            f"The study's probes were not shown to be clean: {'; '.join(found.doubts)}. "
            "require_clean=false collects all the same, with the results marked unverified."
        )
    return found


async def _audit_first(cell: Cell, run: Run, count_turn: Progress) -> AuditReport | None:
    """Audit the probe channel that the lane will rely on. Its turns are kept apart from the lane's."""
    if not cell.plan.relies_on_probes or run.probes == "inline":
        return None
    said: list[Exchange] = []

    def record(turn: Turn, reply: Reply) -> None:
        said.append(Exchange.of(turn, reply))
        count_turn()

    script, waits = read_yaml(DEFAULT_SCRIPT, AuditScript), Waits(cell.settings.audit_settle_seconds)
    try:
        found = await audit(run, script, waits, record)
    finally:
        cell.folder.write_json("audit.json", [e.model_dump(exclude_defaults=True) for e in said])
    run.transcript.findings[AUDIT_FINDINGS] = found.model_dump(mode="json")
    if found.verdict != "pass" and cell.settings.require_clean:
        advice = (
            "lane=contamination gives the full report, and require_clean=false collects all the same, "
            "with the results marked unverified."
        )
        parts = [found.why_not_clean(), advice, found.planted_text()]
        raise CellError(
            f"probes={run.probes} was not shown to be clean, so nothing was collected. {' '.join(parts)}".strip()
        )
    return found


@asynccontextmanager
async def _checking_sessions(cell: Cell, run: Run) -> AsyncIterator[SessionCheck | None]:
    """Check before and after the lane that a live agent's sessions are apart, if the lane relies on that."""
    if not (cell.plan.relies_on_sessions and run.arm.abilities.has_sessions):
        yield None
        return
    check = SessionCheck(run, getattr(run.arm, "canary", Canary()), cell.settings.audit_settle_seconds)

    def stop_if_in_doubt() -> None:
        if check.doubt and cell.settings.require_clean:
            raise CellError(
                f"The agent's sessions were not shown to be apart, so the run is stopped. {check.doubt} "
                "require_clean=false collects all the same, with the results marked unverified."
            )

    try:
        await despite_passing_faults(check.before)
        stop_if_in_doubt()
        yield check
        await despite_passing_faults(check.after)
        stop_if_in_doubt()
    finally:
        said = [one.model_dump(exclude_defaults=True) for one in check.exchanges]
        cell.folder.write_json("sessions.json", said)


def _probe_notes(audited: AuditReport | None, probed: StudyProbes) -> list[str]:
    notes = []
    if audited and audited.verdict != "pass":
        notes.append(f"Unverified: the probe channel was not shown to be clean. {audited.why_not_clean()}")
    elif audited and not (probed.traces or probed.doubts):
        notes.append("The probe channel was audited first, and was clean.")
    if probed.doubts:
        notes.append(
            f"Unverified: the study's probes were not shown to be clean: {'; '.join(probed.doubts)}."
        )
    elif probed.probes and not probed.traces:
        wait = probed.waited_seconds
        limit = "" if wait is None else f", after a wait of {wait:g} s. lane=contamination watches for longer"
        notes.append(f"No trace was found of the study's own probes ({probed.probes}){limit}.")
    if audited:
        notes += [audited.exempt_text(), audited.planted_text()]
    return list(filter(None, notes))


class _Tally:
    """Counts lost and non-English replies, for the notes of the run."""

    def __init__(self, sealed: bool, needs_english: bool) -> None:
        self._needs_english = needs_english
        self._sealed = sealed
        self._replies = 0
        self._foreign = 0
        self._lost: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def count(self, exchange: Exchange) -> None:
        self._replies += 1
        if why := exchange.why_lost:
            reason = exchange.failure.reason if exchange.failure else why
            self._lost[reason] += 1
            # A provider's own message can quote the prompt.
            self._examples.setdefault(reason, reason if self._sealed and reason != "truncated" else why)
        elif self._needs_english:
            self._foreign += plainly_not_english(exchange.text)

    @property
    def lost_nearly_all(self) -> bool:
        return self._lost["error"] >= max(1, _NEARLY_ALL * self._replies)

    def notes(self) -> tuple[str, ...]:
        notes = [
            f"{count} of {self._replies} replies are unscored ({self._examples[reason]})."
            for reason, count in self._lost.items()
        ]
        if self._foreign:
            notes.append(
                f"{self._foreign} of {self._replies} replies are plainly not English. The lexicon is English, "
                "so hedge, modal and polarity figures mean nothing for them."
            )
        return tuple(notes)


@dataclass
class StoppingRule:
    """Decides a partial transcript just as it would be decided if the run stopped there."""

    cell: Cell
    scoring: Scoring
    _baseline: list[StoredRun] | None = None

    async def is_clear(self, so_far: Transcript, may_pass: bool) -> bool:
        settings = self.cell.settings
        scores = await self.scoring.scores_of(
            replace(so_far, findings=so_far.findings | {STOPPED_EARLY: True})
        )
        metrics = metrics_of(scores)
        verdict = decide(metrics, settings.all_gates, settings.thresholds, settings.required_metrics).verdict
        gates_are_clear = verdict == "fail" or (may_pass and verdict == "pass")
        if self._baseline is None:
            self._baseline = await scored_baseline([settings], self.scoring.gateway)
        if not self._baseline:
            return gates_are_clear
        release = self._against_the_baseline(scores)
        return release == "regression" or (
            release == "pass" and (gates_are_clear or (may_pass and not verdict))
        )

    def _against_the_baseline(self, scores: Mapping[str, Scored]) -> str:
        """Return the release's verdict. Without a margin, only a regression can be clear before the end."""
        cell, settings = self.cell, self.cell.settings
        result = Result(status="complete", factors=cell.inputs.factors, sealed=cell.inputs.sealed)
        run = StoredRun.of(cell.folder, cell.inputs, result, list(scores.values()))
        rules = rules_for([run], settings, [run.lane])
        verdict = Sweep([run], rules, self._baseline).release_verdict
        return "inconclusive" if verdict == "pass" and rules.margin is None else verdict
