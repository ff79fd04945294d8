"""Limits what one sweep may spend, across all the commands that it takes to finish it."""

import asyncio
from pathlib import Path

from identity_eval.core.errors import CellError


def spent_so_far(ledger: Path) -> float:
    return sum(map(float, ledger.read_text().split())) if ledger.exists() else 0.0


def move_ledger(old: Path, new: Path) -> None:
    """Add one ledger's entries to another, and remove it."""
    if old != new and old.exists():
        with new.open("a") as ledger:
            ledger.write(old.read_text())
        old.unlink()


class Budget:
    """Enforces a spending limit.

    Each call first reserves the most that it can cost, so that concurrent calls cannot exceed the limit.
    """

    def __init__(self, cap_usd: float, ledger: Path | None = None) -> None:
        self._cap = cap_usd
        self._ledger = ledger
        self._spent = spent_so_far(ledger) if ledger else 0.0
        self._reserved = 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()

    async def reserve(self, most_usd: float) -> None:
        while self._spent + self._reserved + most_usd > self._cap and most_usd > 0:
            if not self._in_flight:
                raise CellError(
                    f"budget_usd={self._cap:g} is used up: ${self._spent:.4f} is spent and the next call may "
                    f"cost ${most_usd:.4f}. Raise budget_usd and run the same command to resume, "
                    "in the same output folder."
                )
            self._settled.clear()
            await self._settled.wait()
        self._reserved += most_usd
        self._in_flight += 1

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        self._reserved -= reserved_usd
        self._in_flight -= 1
        self._spent += spent_usd
        self._settled.set()
        if spent_usd and self._ledger:
            self._ledger.parent.mkdir(parents=True, exist_ok=True)
            with self._ledger.open("a") as ledger:
                # The line break comes first, so that a torn entry cannot run into the next one.
                ledger.write(f"\n{spent_usd:.12f}")
