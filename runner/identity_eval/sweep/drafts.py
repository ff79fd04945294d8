"""Drafting the traits that a sweep's personas lack, before anything else is paid for."""

from collections.abc import Sequence

from identity_eval.core.errors import InputError
from identity_eval.core.profile_text import profile_text
from identity_eval.models.gateway import Gateway
from identity_eval.reporting.terminal import bullet, say
from identity_eval.scoring.drafting import draft_traits
from identity_eval.sweep.cell import Cell
from identity_eval.sweep.estimate import check_ready
from identity_eval.sweep.execute import open_gateway
from identity_eval.sweep.traits import HOW_TO_WRITE_TRAITS, save_draft, with_traits


async def draft_missing_traits(cells: Sequence[Cell]) -> None:
    lacking = [cell for cell in cells if cell.lacks_traits]
    for settings in (cell.settings for cell in lacking):
        check_ready("judge", settings.judge, settings.budget_usd)
    async with open_gateway(cells[0].settings, ledger=None) as gateway:
        for cell in lacking:
            # An earlier cell's draft may serve this one too.
            persona, _ = with_traits(cell.study.axis, cell.settings)
            if not persona.traits:
                await _draft(cell, gateway)


async def _draft(cell: Cell, gateway: Gateway) -> None:
    persona, settings = cell.study.axis, cell.settings
    traits = await draft_traits(gateway.model(settings.judge, "judge"), profile_text(persona))
    if not traits:
        raise InputError(
            f"{settings.axis.path}: {settings.judge.label} could not draft traits that rest on the persona's own "
            f"words. Choose a stronger judge=..., or do without one. {HOW_TO_WRITE_TRAITS}"
        )
    path = save_draft(persona, traits, settings)
    say(f"{settings.judge.label} drafted these traits for '{persona.name}'. Edit them in {path}", error=True)
    for trait in traits:
        say(bullet(f'{trait.name}: {trait.rule} (from "{trait.source}")'), error=True)
