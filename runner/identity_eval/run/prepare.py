"""Before the cells run, the writer makes the materials that their lanes lack, such as traits or scenarios."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from identity_eval.agents.builtin.chat.arm import ChatArm
from identity_eval.agents.run import Run, TranscriptWriter
from identity_eval.core.errors import CellError
from identity_eval.models.gateway import Gateway
from identity_eval.report.terminal import progress, say
from identity_eval.run.cell import Cell, load_study
from identity_eval.run.estimate import check_ready
from identity_eval.run.execute import open_gateway
from identity_eval.run.score import Scoring
from identity_eval.scoring.exam import Exams
from identity_eval.store.calls import reuse_sentence, reused_calls


async def prepare(cells: Sequence[Cell], ledger: Path) -> None:
    """Have the writer make and save each missing material."""
    lacking = [cell for cell in cells if cell.preparing]
    for settings, role in ((cell.settings, role) for cell in lacking for role in cell.preparing):
        name = settings.writer_role if role == "writer" else role
        check_ready(name, settings.model_for(role), settings.budget_usd)
    async with open_gateway(cells[0].settings, ledger) as gateway:
        for cell in lacking:
            gateway.seal_cache(cell.inputs.sealed)
            for line in await _prepare_cell(cell, gateway):
                say(line, error=True)


async def _prepare_cell(cell: Cell, gateway: Gateway) -> list[str]:
    """Write the materials in order, since a later one may be made from an earlier one."""
    settings, lines = cell.settings, list[str]()
    study = load_study(settings, cell.lane, cell.study.arm)
    with progress(None) as advance:
        writer = gateway.model(settings.writer_model, settings.writer_role, advance)
        player = gateway.model(settings.model, "model", advance) if study.arm.abilities.uses_model else writer
        # The embedded model answers one call at a time, and calls that took turns would evict each other's prefix.
        width = 1 if player.config.embedded or writer.config.embedded else settings.concurrency
        scoring = Scoring(settings, cell.inputs, gateway, Exams(gateway, advance), advance)
        rehearsal = Run(
            ChatArm(name="chat"),
            study.axis,
            player,
            seed=0,
            probes="inline",
            transcript=TranscriptWriter(lambda exchange: None),
            scratch=settings.output_dir,
            width=width,
            helpers={"writer": writer},
            scorers=[(entry.scorer, scoring.before_any_reply(entry)) for entry in settings.scorers],
        )
        workspace = replace(cell.workspace, rehearsal=rehearsal)
        for material in cell.lane.materials():
            # What was written for an earlier cell may serve this one too.
            loaded = material.load(study, workspace)
            if loaded.calls:
                lines += await material.write(study, workspace, writer)
                loaded = material.load(study, workspace)
            if loaded.calls:
                raise CellError(f"{type(material).__name__} is still incomplete after it was written")
            study = loaded.study
    reused = reused_calls({"writer": writer.usage}, gateway.started_at)
    return [*lines, reuse_sentence(reused)] if reused else lines


def rules_text(cells: Sequence[Cell]) -> str:
    """Return each persona's rules, and how each is checked, for a person to review."""
    lines = []
    for axis in {cell.inputs.factor_content["axis"]: cell.study.axis for cell in cells}.values():
        lines.append(f"The rules of '{axis.name}':")
        for trait in axis.traits:
            check = (
                f"In code: {trait.check_in_words}"
                if trait.in_code
                else f"Judged: {trait.question or 'by its rule.'}"
            )
            lines += [f"- {trait.name}: {trait.rule or ''}", f"    {check}"]
    return "\n".join(lines)
