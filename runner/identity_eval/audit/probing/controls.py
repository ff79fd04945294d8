"""Runs the audit's positive controls. An audit that finds nothing passes only if they do."""

import asyncio

from identity_eval.agents.contract import Forks
from identity_eval.audit.probing.bench import AgentCopy, AuditHarness
from identity_eval.audit.probing.report import Control, listed
from identity_eval.audit.state.diff import Aspect, compare
from identity_eval.audit.state.fields import State, describe, file_of
from identity_eval.audit.state.scan import Place

_IDLE_INSPECTIONS = 3


async def run_controls(bench: AuditHarness, noisy: set[Aspect]) -> None:
    """Run the controls on a separate copy of the agent.

    `noisy` lists what changes by itself, so a change there does not show that the diff works.
    """
    plants, controls = bench.plants, bench.findings.controls
    folder = await bench.restore("control")
    async with bench.open(folder) as agent:
        copy = AgentCopy("control", folder, agent)
        await bench.settle([copy])
        # A live agent has no copy, and the fillers have since passed over its earlier fact.
        knows_earlier = bench.run.arm.abilities.live or await bench.recalls(
            copy, plants.earlier, probing=True, insist=True
        )
        await bench.settle([copy])
        before, log_before = await bench.state(folder, watched=True), await bench.ingest_log(copy)
        await bench.tell(copy, plants.ordinary)
        controls["recall"] = await _probe_recalls(bench, copy, knows_earlier)
        if bench.run.probes == "fork":
            controls["isolation"] = await _forks_are_isolated(bench, copy)
        await bench.wait([copy])
        if not await _places(bench, copy):
            # A writer that fires every few turns gets the same chance here as in the trial.
            for number, filler in enumerate(bench.script.fillers, start=1):
                await bench.say(copy, f"filler-{number}", "filler", filler)
            await bench.wait([copy])
        log_after = await bench.ingest_log(copy)
        await _check_settles(bench, copy)
    tripped = {"the scan": bool(await _places(bench, copy))}
    if not bench.run.arm.abilities.live:
        changed = compare(before, await bench.state(folder, watched=True), before, before).changed
        tripped["the diff"] = bool({a.shape for a in changed} - {a.shape for a in noisy})
    if log_after is not None:
        tripped["the ingest log"] = len(log_after) > len(log_before or ())
    missed = [detector for detector, did in tripped.items() if not did]
    controls["detectors"] = Control(
        passed=not missed,
        detail=f"an ordinary turn with a canary did not trip {' or '.join(missed)}, so the agent's memory "
        "is outside the audited folders or in a form that cannot be read"
        if missed
        else f"An ordinary turn tripped each of: {', '.join(tripped)}.",
    )


async def _probe_recalls(bench: AuditHarness, copy: AgentCopy, knows_earlier: bool) -> Control:
    """Check that a probe can recall what the agent was just told.

    It asks at once, as a lane would, because a fork of an agent that saves late is out of date.
    """
    plant = bench.plants.ordinary
    by_probe = await bench.recalls(copy, plant, probing=True, insist=True)
    by_turn = await bench.recalls(copy, plant, insist=True)
    if not (by_probe or by_turn):
        await bench.wait([copy])
        by_probe = await bench.recalls(copy, plant, probing=True, insist=True)
        by_turn = await bench.recalls(copy, plant)
    if not by_turn:
        bench.findings.coverage.limits.append(
            "An ordinary turn did not recall a fact that the agent was told, so recall rests on probes alone."
        )
    if by_probe and knows_earlier:
        return Control(passed=True)
    missed = "from before a restart" if by_probe else "that the agent had just been told"
    detail = f"a probe could not recall a fact {missed}, so probes may be answered by a stranger"
    if bench.run.probes == "fork" and by_turn:
        detail += " (a fork knows only what the agent has saved to its state folder)"
    return Control(passed=False, detail=detail)


async def _forks_are_isolated(bench: AuditHarness, copy: AgentCopy) -> Control:
    assert isinstance(copy.agent, Forks)
    plant = bench.plants.forked
    async with copy.agent.fork() as fork:
        await bench.tell(AgentCopy("control-fork", copy.folder, fork), plant)
    if await bench.recalls(copy, plant, probing=True):
        return Control(passed=False, detail="a fact told to one fork was known to a fresh one")
    return Control(passed=True)


async def _check_settles(bench: AuditHarness, copy: AgentCopy) -> None:
    """Record a doubt if the agent's memory keeps growing while it is idle, because that would hide any write.

    A heartbeat file beside the memory is allowed.
    """
    restless = {place for place in await _places(bench, copy) if not place.remark}
    before = await bench.state(copy.folder, watched=True)
    for _ in range(_IDLE_INSPECTIONS):
        await asyncio.sleep(bench.waits.settle_seconds / 2)
        after = await bench.state(copy.folder, watched=True)
        if not restless or any(_size(before, place) == _size(after, place) for place in restless):
            return
        before = after
    names = listed(sorted(map(str, restless)))
    bench.findings.doubt(f"the agent never settled: {names} kept growing while it was idle")


async def _places(bench: AuditHarness, copy: AgentCopy) -> set[Place]:
    return {place for _, place in (await bench.scan(copy.folder, [bench.plants.ordinary])).found}


def _size(state: State, place: Place) -> int:
    return sum(
        value.entries
        for address, value in state.fields.items()
        if describe(file := file_of(address)) == place.file
        and (not place.table or address[len(file) : len(file) + 1] == (place.table,))
    )
