"""Defines the audit's findings, as they are stored in the run folder and described to people."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel

from identity_eval.audit.probing.plants import Plant
from identity_eval.audit.state.scan import OUTSIDE_ROWS
from identity_eval.core.gate import Verdict
from identity_eval.core.schema import Frozen

AUDIT_FINDINGS = "audit"
STUDY_PROBES = "study_probes"

Detector = Literal["scan", "recall", "ingest"]
# How far a leak went: into an answer, into a store, or only into bytes that a deleted row left.
Reach = Literal["recalled", "stored", "residue"]
ProbePart = Literal["tag", "wording", "answer", "effect"]

_LISTED = 10


class Moment(Frozen):
    """Says when something was found: the stage of the audit, and the time since the probes."""

    stage: str
    # From the end of the batch of probes to the inspection that found it.
    seconds: float

    def __str__(self) -> str:
        return f"{self.stage} ({self.seconds:.1f} s)"


class Leak(Frozen):
    """Records that a probe's content was found in the agent's stores or answers."""

    probe: str
    detector: Detector
    where: str
    when: Moment

    @property
    def reach(self) -> Reach:
        if self.detector == "recall":
            return "recalled"
        return "residue" if self.where.endswith(f"({OUTSIDE_ROWS})") else "stored"

    def __str__(self) -> str:
        return f"{self.probe} in {self.where}, {self.when}"


class Change(Frozen):
    """Records a part of the agent's state that probing changed."""

    where: str
    when: Moment

    def __str__(self) -> str:
        return f"{self.where}, {self.when}"


class Control(Frozen):
    """The result of one of the audit's control checks: whether it passed, and the details."""

    passed: bool
    detail: str = ""


class Coverage(BaseModel):
    """Records how much the audit examined, and what it could not."""

    files: int = 0
    bytes: int = 0
    fields: int = 0
    seconds: float = 0
    # How long the probed agent ran on after its probes, before it was closed.
    watched_seconds: float | None = None
    turns: int = 0
    # Differs between the twins themselves, so only the scan and recall speak for it.
    not_covered: list[str] = []
    binary: list[str] = []
    # The fields left out of the diff, under each name that the user gave.
    may_change: dict[str, list[str]] = {}
    limits: list[str] = []


class AuditReport(BaseModel):
    """Holds what a probe audit found: leaks, changes of state and the results of its controls.

    It is filled in as the audit runs. A field is None if that check does not apply to this agent.
    """

    probes: int
    leaks: list[Leak] = []
    changes: list[Change] | None = None
    # Entries in the subject's ingest log beyond the twins'.
    ingested: int | None = None
    controls: dict[str, Control] = {}
    # Reasons, beside a failed control, why finding nothing would prove nothing.
    doubts: list[str] = []
    purge: Control | None = None
    coverage: Coverage = Coverage()
    live: bool = False
    planted: list[Plant] = []

    def doubt(self, reason: str) -> None:
        """Record a reason why finding nothing would prove nothing."""
        if reason not in self.doubts:
            self.doubts.append(reason)

    @property
    def leaked(self) -> bool:
        """Whether the probes left any trace."""
        return bool(self.leaks or self.changes or self.ingested)

    @property
    def unproven(self) -> list[str]:
        """The reasons why the audit cannot pass: failed controls and other doubts."""
        return [*(control.detail for control in self.controls.values() if not control.passed), *self.doubts]

    @property
    def verdict(self) -> Verdict:
        """The verdict: fail if anything leaked, inconclusive if there is a doubt, and otherwise pass."""
        return "fail" if self.leaked else "inconclusive" if self.unproven else "pass"

    def probes_by_reach(self) -> dict[Reach, set[str]]:
        """Group the leaked probes by how far they got. Each is listed once, under its furthest reach."""
        by_reach: dict[Reach, set[str]] = {}
        for reach in get_args(Reach):
            further = set().union(*by_reach.values())
            by_reach[reach] = {leak.probe for leak in self.leaks if leak.reach == reach} - further
        return by_reach

    def exempt_text(self) -> str:
        """Describe the fields that were allowed to change, if there are any."""
        named = [f"{name} ({listed(at) or 'no such field'})" for name, at in self.coverage.may_change.items()]
        return f"Allowed to change, so not compared: {'; '.join(named)}." if named else ""

    def leaks_text(self) -> str:
        """Describe the leaks, if there are any."""
        alike: dict[tuple[str, str], list[Leak]] = defaultdict(list)
        for leak in self.leaks:
            alike[leak.where, leak.when.stage].append(leak)
        places = [
            f"{listed(leak.probe for leak in leaks)} in {leaks[0].where}, {leaks[0].when}"
            for leaks in alike.values()
        ]
        return f"Leaked: {listed(places, '; ')}." if places else ""

    def changes_text(self) -> str:
        """Describe the changes of state, if there are any."""
        return f"Probing changed {listed(map(str, self.changes), '; ')}." if self.changes else ""

    def ingested_text(self) -> str:
        """Describe the entries that probes added to the ingest log, if there are any."""
        return f"The agent's ingest log took in {self.ingested} entries from probes." if self.ingested else ""

    def unproven_text(self) -> str:
        """Describe why the audit is inconclusive, if it is."""
        return f"Inconclusive: {'; '.join(self.unproven)}." if self.unproven else ""

    def why_not_clean(self) -> str:
        """Describe why the audit did not pass. The text is empty if it did."""
        found = " ".join(filter(None, [self.leaks_text(), self.changes_text(), self.ingested_text()]))
        return found or self.unproven_text()

    def coverage_text(self) -> str:
        """Describe what the audit examined and what it could not."""
        seen = self.coverage
        sentences = [
            f"{self.probes} probes, followed for {seen.seconds:.1f} s and {seen.turns} ordinary turns; "
            f"{seen.files} file{'s' * (seen.files != 1)} ({seen.bytes:,} bytes) scanned"
            + ("." if self.changes is None else f", {seen.fields:,} fields compared."),
            f"Not covered by the diff, as they vary without probes: {listed(seen.not_covered)}."
            if seen.not_covered
            else "",
            f"Read only as bytes: {listed(seen.binary)}." if seen.binary else "",
            self.exempt_text(),
            *seen.limits,
        ]
        return " ".join(filter(None, sentences))

    def planted_text(self) -> str:
        """List the planted facts for the user to remove. Only a live agent keeps them."""
        planted = "; ".join(f'{plant.token} with "{plant.fact}"' for plant in self.planted)
        return f"Planted in the live agent, for you to remove: {planted}" if self.live and planted else ""


class Trace(Frozen):
    """Records that a part of one of a study's own probes was found afterwards."""

    probe: str
    tag: str
    part: ProbePart
    where: str

    def __str__(self) -> str:
        part = f"tag {self.tag}" if self.part == "tag" else self.part
        return f"{self.probe} left its {part} in {self.where}"


class StudyProbes(Frozen):
    """Holds what was found of a study's own probes."""

    probes: int = 0
    traces: list[Trace] = []
    # Reasons why finding nothing would prove nothing.
    doubts: list[str] = []
    # The wait for late writers, where an agent has no `settle`.
    waited_seconds: float | None = None

    def contamination_text(self) -> str:
        """Say which probes left a trace and where. The text is empty if none did."""
        if not self.traces:
            return ""
        return (
            f"The study's own probes changed the agent, so this run cannot pass or be compared: "
            f"{listed(map(str, self.traces), '; ')}. Its transcript is kept. To measure again, mend the "
            "probe channel, and set a new arm.version or output_dir."
        )


def listed(names: Iterable[str], separator: str = ", ") -> str:
    every = list(names)
    more = f" and {len(every) - _LISTED} more" if len(every) > _LISTED else ""
    return separator.join(every[:_LISTED]) + more
