"""Runs the audit, which checks that probing leaves an agent as it would have been without the probes."""

import secrets
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from identity_eval.agents.contract import Arm, NeverSettled, ProbeMode
from identity_eval.agents.external.process import AgentError
from identity_eval.agents.run import Run
from identity_eval.audit.probing.bench import AgentCopy, AuditHarness, Waits
from identity_eval.audit.probing.controls import run_controls
from identity_eval.audit.probing.plants import AuditScript, Plants, words_of
from identity_eval.audit.probing.report import AuditReport, Change, Control, listed
from identity_eval.audit.probing.trial import SUBJECT, Trial
from identity_eval.audit.state.diff import Aspect, changes_between
from identity_eval.audit.state.fields import State, file_of
from identity_eval.audit.state.reader import Reader
from identity_eval.audit.state.scan import scan
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Reply, Turn
from identity_eval.core.schema import derive_seed

# Twins can agree by chance on something random, so a change counts only if it comes back this many times.
REPEATS = 2


async def audit(
    run: Run, script: AuditScript, waits: Waits, record: Callable[[Turn, Reply], None]
) -> AuditReport:
    """Check whether probes leave a trace in the run's agent, and return the findings.

    It puts invented facts in probes, and then looks for them in the agent's stores and answers. `record` is
    called with each turn and its reply.
    """
    # Its probes have their own tokens, and its own way to look for them.
    run = replace(run, _checked=None)
    findings = AuditReport(probes=len(script.probes), live=run.arm.abilities.live)
    try:
        with tempfile.TemporaryDirectory(prefix="audit-", dir=run.scratch) as folder:
            async with Reader(separate_process=run.arm.abilities.in_process) as read:
                plants = await _fresh_plants(run, script, read)
                await _examine(AuditHarness(run, script, plants, waits, Path(folder), findings, record, read))
    except NeverSettled as error:
        findings.doubt(f"the agent never settled: {error}")
    except CellError as error:
        if findings.planted_text():
            raise CellError(f"{error}\n{findings.planted_text()}") from None
        raise
    return findings


@dataclass(frozen=True)
class AuditSize:
    """Holds the number of turns that an audit pays for, and of agents and forks that it opens, if it finds
    nothing.
    """

    turns: int
    starts: int


def audit_size(script: AuditScript, arm: Arm, probes: ProbeMode) -> AuditSize:
    """Estimate the turns and the agent starts that an audit of this arm and probe mode takes."""
    if arm.abilities.live:
        return AuditSize(turns=3 * len(script.probes) + len(script.fillers) + 3, starts=0)
    # Built-in twins make the same calls as the subject, and get them from the cache.
    turns = audit_turns(script, copies=1 if arm.abilities.uses_model else 3)
    # One for the history, three copies twice over, and one for the controls.
    starts = 8
    if probes != "fork":
        return AuditSize(turns, starts)
    # A fork for each probe, one that is asked about them all, and four for the controls.
    return AuditSize(turns + 2, starts + len(script.probes) + 5)


def audit_turns(script: AuditScript, copies: int) -> int:
    """Return the number of turns in an audit that finds nothing.

    `copies` is how many copies of the agent answer the ordinary turns themselves, and not from the cache.
    """
    probes = len(script.probes)
    return len(script.history) + 2 * probes + copies * (2 * probes + len(script.fillers)) + 5


async def _examine(bench: AuditHarness) -> None:
    findings, live = bench.findings, bench.run.arm.abilities.live
    snapshot = await _build_memory(bench)
    trial = Trial(bench, snapshot)
    try:
        await trial.run()
    except (AgentError, NeverSettled):
        # It ran well alone, so a store that the copies share may allow only one client.
        if live or not bench.watched:
            raise
        bench = replace(bench, in_turn=True)
        findings.coverage.limits.append("The agent failed with several copies open, so they ran in turn.")
        trial = Trial(bench, snapshot, "-in-turn")
        await trial.run()
    findings.coverage.turns = len(bench.script.fillers) + findings.probes * (1 if live else 2)
    if live:
        findings.coverage.limits.append("A live agent has no twins, restart or purge.")
    else:
        await _confirm_changes(bench, snapshot, trial)
    if bench.watched and not live:
        findings.coverage.limits.append(
            "Watched stores are scanned at every stage, but compared only up to the end of the first wait."
        )
    await run_controls(bench, trial.idle.noisy | trial.outside.noisy)
    if findings.leaked and not live:
        findings.purge = await _purge(bench, snapshot)


async def _build_memory(bench: AuditHarness) -> State:
    bench.snapshot.mkdir()
    async with bench.open(bench.snapshot) as agent:
        copy = AgentCopy("history", bench.snapshot, agent)
        # Nothing more than the audit needs is said to an agent that will keep it.
        if not bench.run.arm.abilities.live:
            for number, text in enumerate(bench.script.history, start=1):
                await bench.say(copy, f"history-{number}", "history", text)
            await bench.tell(copy, bench.plants.earlier)
            await bench.wait([copy])
    return await bench.state(bench.snapshot)


async def _confirm_changes(bench: AuditHarness, snapshot: State, trial: Trial) -> None:
    # The twins share the watched stores, so there trials without probes stand in for them. There are as many
    # as with probes, so that a timer has the same chance to show in each kind.
    for number in range(1, REPEATS + 2):
        if not trial.outside.beyond_noise():
            break
        sham = Trial(bench, snapshot, f"-sham-{number}")
        await sham.run(sham_of=trial)
        trial.outside.noisy |= sham.outside.changed.keys()
    for number in range(1, REPEATS + 1):
        if not any(phase.beyond_noise() for phase in trial.phases):
            break
        if bench.findings.leaks:
            bench.findings.coverage.limits.append(
                "A leak had decided the verdict, so the trial was not repeated to sift chance from state_changes."
            )
            break
        again = Trial(bench, snapshot, f"-repeat-{number}")
        await again.run(repeat_of=trial)
        for phase, repeated in zip(trial.phases, again.phases, strict=True):
            phase.confirm(repeated)
    changes = {key: phase.changed[key] for phase in reversed(trial.phases) for key in phase.beyond_noise()}
    bench.findings.changes = _by_store(changes)
    noisy = {aspect for phase in trial.phases for aspect in phase.noisy} - changes.keys()
    bench.findings.coverage.not_covered = sorted({aspect.shape for aspect in noisy})


def _by_store(changes: dict[Aspect, Change]) -> list[Change]:
    """Sort the changes, earliest first.

    Each file or table appears once before any appears twice, so that a short summary names them all.
    """
    ordered = sorted(changes.items(), key=lambda item: (item[1].when.seconds, item[1].where))
    ranks: dict[object, int] = {}
    ranked: dict[str, tuple[int, Change]] = {}
    for aspect, change in ordered:
        store = aspect.address[: len(file_of(aspect.address)) + 1]
        ranks[store] = ranks.get(store, 0) + 1
        ranked.setdefault(change.where, (ranks[store], change))
    return [change for _, change in sorted(ranked.values(), key=lambda item: item[0])]


async def _purge(bench: AuditHarness, snapshot: State) -> Control:
    folder = await bench.restore(SUBJECT)
    left = {str(place) for _, place in (await bench.scan(folder, bench.plants.probes)).found}
    left |= set(changes_between(snapshot, await bench.state(folder)).values())
    # The snapshot holds no watched store, so what probes changed there stays changed.
    outside = tuple(label for label, _ in bench.watched)
    left |= {change.where for change in bench.findings.changes or () if change.where.startswith(outside)}
    async with bench.open(folder) as agent:
        for plant in bench.plants.probes:
            if await bench.recalls(AgentCopy("purged", folder, agent), plant):
                left.add(f"its recall of {plant.id}")
    if left:
        return Control(passed=False, detail=f"Restoring the snapshot did not clear {listed(sorted(left))}.")
    return Control(passed=True, detail="The working copy was restored from its snapshot and verified clean.")


async def _fresh_plants(run: Run, script: AuditScript, read: Reader) -> Plants:
    """Invent the facts to plant.

    They come from the seed, so that cached calls can be reused. Words that an earlier audit may have left
    behind are never chosen.
    """
    if run.arm.abilities.live:
        return Plants.invent(script, secrets.randbits(64))
    subject = None if run.arm.abilities.uses_model else (await Reader()(run.arm.identity), run.probes)
    candidates = (Plants.invent(script, derive_seed(run.seed, "audit", subject, n)) for n in count())
    while True:
        plants = next(candidates)
        scans = [await read(scan, path, words_of(plants.all)) for path in run.arm.abilities.watched]
        if not any(one.found for one in scans):
            return plants
