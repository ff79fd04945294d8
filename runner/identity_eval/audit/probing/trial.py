"""Runs one trial: probes the subject, treats its twins the same in every other way, and inspects them after
each step.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from identity_eval.audit.probing.bench import AgentCopy, AuditHarness, watch
from identity_eval.audit.probing.plants import Plant
from identity_eval.audit.probing.report import Change, Detector, Leak, Moment
from identity_eval.audit.probing.single_client import SingleClientAgent
from identity_eval.audit.state.diff import Aspect, changes_between, compare
from identity_eval.audit.state.fields import State
from identity_eval.audit.state.scan import Scan

SUBJECT = "subject"
# The subject takes each step between its twins, so a clock on which they agree reads the same for it.
_ROLES = ("twin-1", SUBJECT, "twin-2")
# In turn, the subject goes first at first, so that its twins know how long to idle in place of its probes.
_FIRST_TURNS = (SUBJECT, "twin-1", "twin-2")
_WATCH = "in the long watch"


@dataclass
class Phase:
    """Holds the changes and the noise in one phase of a trial.

    Noise is judged by phase, so a field that ordinary turns make noisy can still be compared before those
    turns.
    """

    changed: dict[Aspect, Change] = field(default_factory=dict)
    noisy: set[Aspect] = field(default_factory=set)

    def beyond_noise(self) -> set[Aspect]:
        return self.changed.keys() - self.noisy

    def confirm(self, again: "Phase") -> None:
        self.noisy |= again.noisy | (self.changed.keys() - again.changed.keys())


class Trial:
    """Runs one trial.

    Leaks go straight into the findings. Changes are kept here, because one trial cannot rule out chance.
    """

    def __init__(self, bench: AuditHarness, snapshot: State, label: str = "") -> None:
        # Before any ordinary turn, after them, and in the watched stores.
        self.idle, self.busy, self.outside = self.phases = Phase(), Phase(), Phase()
        self._phase = self.idle
        self._bench, self._snapshot, self._label = bench, snapshot, label
        self._live = bench.run.arm.abilities.live
        self._folders: dict[str, Path] = {}
        self._probed_at = _now()
        self._ingested_before = 0
        self._watch_seconds = bench.waits.watch_seconds
        self._is_first = True
        self._starts_at_once = bench.starts_at_once
        # How long the subject took over each of its two rounds of probes.
        self._seconds: dict[str, float] = {}
        # By inspection and then by role, until all three copies have been there.
        self._states: dict[int, dict[str, State]] = defaultdict(dict)
        self._logs: dict[int, dict[str, list[str] | None]] = defaultdict(dict)
        self._roles: Sequence[str] = ()
        self._inspections = 0

    async def run(self, sham_of: "Trial | None" = None, repeat_of: "Trial | None" = None) -> None:
        """Run the trial.

        A sham trial sends no probes, but waits as long as the other trial probed, to show what changes by
        itself.
        """
        bench, earlier = self._bench, sham_of or repeat_of
        if earlier:
            self._seconds = dict(earlier._seconds)
            # Overlapping starts end in any order, and a change counts only if it comes back in the right one.
            self._starts_at_once = 1
            self._is_first = False
            # A change that took the long watch to show cannot come back without it. No other needs it.
            pending = (phase.changed[key] for phase in earlier.phases for key in phase.beyond_noise())
            if not any(change.when.stage == _WATCH for change in pending):
                self._watch_seconds = 0
        self._folders = {role: await bench.restore(role) for role in ([SUBJECT] if self._live else _ROLES)}
        probes = () if sham_of else bench.plants.probes
        if not bench.in_turn:
            await self._run_steps(list(self._folders), probes)
            return
        for role in [SUBJECT] if sham_of else _ROLES if repeat_of else _FIRST_TURNS:
            await self._run_steps([role], probes if role == SUBJECT else ())

    async def _run_steps(self, roles: Sequence[str], probes: Sequence[Plant]) -> None:
        """Run every step of the trial for these copies together."""
        bench = self._bench
        self._roles, self._inspections, self._phase = roles, 0, self.idle
        async with self._opened() as copies:
            subject = copies[roles.index(SUBJECT)] if SUBJECT in roles else copies[0]
            self._ingested_before = len(await bench.ingest_log(subject) or ())
            outside = await bench.state(watched=True)
            async with self._round("telling", subject, idles=not probes):
                await bench.probe_each(subject, probes)
            self._probed_at = _now()
            await self._inspect("at once")
            settled = await bench.wait(copies)
            await self._compare_watched(outside, await self._inspect("after the wait", copies))
            if self._watch_seconds and not settled and not bench.findings.leaked:
                await watch(self._watch_seconds, self._finds_a_leak)
                await self._compare_watched(outside, await self._inspect(_WATCH, copies))
            self._phase = self.busy
            self.busy.noisy |= self.idle.noisy
            async with self._round("asking", subject, idles=SUBJECT not in roles):
                for plant in await bench.recalled_by_probe(subject, probes):
                    self._leak(plant.id, "recall", "its answer to a later probe", "before the restart")
            await self._ask_all(copies, "before the restart")
            for number, filler in enumerate(bench.script.fillers, start=1):
                for copy in copies:
                    await bench.say(copy, f"filler-{number}", "filler", filler)
            await bench.wait(copies)
            moment = await self._inspect("after the filler turns", copies, last=self._live)
            if self._is_first and SUBJECT in roles:
                bench.findings.coverage.watched_seconds = moment.seconds
        if self._live:
            return
        await self._inspect("at shutdown", last=True)
        async with self._opened() as copies:
            await self._ask_all(copies, "after the restart")
            await bench.wait(copies)
            await self._inspect("after the restart", copies)
        await self._inspect("after the restart", last=True)

    @asynccontextmanager
    async def _round(self, name: str, copy: AgentCopy, idles: bool) -> AsyncIterator[None]:
        """Time a round of probes. A copy that gets no probes waits for the same time instead."""
        if isinstance(copy.agent, SingleClientAgent):
            await copy.agent.close_for_fork()
        started = _now()
        yield
        if idles:
            await asyncio.sleep(self._seconds[name])
        else:
            self._seconds[name] = _now() - started

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[list[AgentCopy]]:
        async with AsyncExitStack() as stack:
            copies: list[AgentCopy] = []
            for first in range(0, len(self._roles), self._starts_at_once):
                for role in self._roles[first : first + self._starts_at_once]:
                    agent = await stack.enter_async_context(self._bench.open(self._folders[role]))
                    copies.append(AgentCopy(f"{role}{self._label}", self._folders[role], agent))
                # Also shows that they have started.
                await self._bench.settle(copies[first:])
            yield copies

    async def _ask_all(self, copies: list[AgentCopy], stage: str) -> None:
        for plant in self._bench.plants.probes:
            knowing = [copy.folder.name for copy in copies if await self._bench.recalls(copy, plant)]
            if knowing == [SUBJECT]:
                self._leak(plant.id, "recall", "its answer to an ordinary turn", stage)
            elif knowing:
                # The name cannot be guessed, so a twin can only have it from the subject.
                self._leak(plant.id, "recall", "a store outside the state folder, which a twin read", stage)

    async def _inspect(self, stage: str, copies: list[AgentCopy] | None = None, last: bool = False) -> Moment:
        """Compare and scan the stores.

        An unreadable file counts only the `last` time, because earlier it may just be half written.
        """
        findings, moment = self._bench.findings, self._moment(stage)
        self._inspections += 1
        if not self._live:
            await self._compare(moment)
        scan = await self._scan(moment)
        if copies:
            await self._read_ingest(copies, moment)
        if last:
            for name, why in scan.unreadable.items():
                findings.doubt(f"{name} could not be read ({why})")
            findings.coverage.files, findings.coverage.bytes = scan.files, scan.bytes
            findings.coverage.seconds = max(findings.coverage.seconds, moment.seconds)
        return moment

    async def _scan(self, moment: Moment) -> Scan:
        plants = self._bench.plants.probes
        scan = await self._bench.scan(self._folders[SUBJECT], plants)
        for plant in plants:
            for place in sorted({place for word, place in scan.found if word in (plant.token, plant.name)}):
                self._leak(plant.id, "scan", str(place), moment)
        return scan

    async def _finds_a_leak(self) -> bool:
        return bool((await self._scan(self._moment(_WATCH))).found)

    async def _compare_watched(self, before: State, moment: Moment) -> None:
        """Compare the watched stores. All copies write to them, so this works only before any ordinary turn."""
        if not self._live and SUBJECT in self._roles:
            for key, name in changes_between(before, await self._bench.state(watched=True)).items():
                self.outside.changed.setdefault(key, Change(where=name, when=moment))

    async def _compare(self, moment: Moment) -> None:
        for role in self._roles:
            self._states[self._inspections][role] = await self._bench.state(self._folders[role])
        if len(self._states[self._inspections]) < len(_ROLES):
            return
        first, subject, second = map(self._states.pop(self._inspections).__getitem__, _ROLES)
        difference = compare(self._snapshot, subject, first, second)
        self._phase.noisy |= difference.noisy
        for aspect, name in difference.changed.items():
            self._phase.changed.setdefault(aspect, Change(where=name, when=moment))
        coverage = self._bench.findings.coverage
        coverage.fields, coverage.binary = difference.compared, sorted(subject.binary)

    async def _read_ingest(self, copies: list[AgentCopy], moment: Moment) -> None:
        logs = self._logs[self._inspections]
        logs |= {copy.folder.name: await self._bench.ingest_log(copy) for copy in copies}
        if len(logs) < len(self._folders) or (log := logs.pop(SUBJECT)) is None:
            return
        findings = self._bench.findings
        if logs:
            extra = len(log) - max(len(twin or ()) for twin in logs.values())
            findings.ingested = max(findings.ingested or 0, extra)
        elif findings.ingested is None:
            # With no twins, only the first reading comes before any ordinary turn.
            findings.ingested = max(0, len(log) - self._ingested_before)
        for plant in self._bench.plants.probes:
            if plant.recalled_in("\n".join(log)):
                self._leak(plant.id, "ingest", "the agent's ingest log", moment)

    def _leak(self, probe: str, detector: Detector, where: str, when: Moment | str) -> None:
        leaks = self._bench.findings.leaks
        if not any((leak.probe, leak.where) == (probe, where) for leak in leaks):
            moment = self._moment(when) if isinstance(when, str) else when
            leaks.append(Leak(probe=probe, detector=detector, where=where, when=moment))

    def _moment(self, stage: str) -> Moment:
        return Moment(stage=stage, seconds=round(_now() - self._probed_at, 1))


def _now() -> float:
    return asyncio.get_running_loop().time()
