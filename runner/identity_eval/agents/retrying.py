"""Holds a conversation again, with a new agent, after an external agent had a passing fault.

One message is never sent twice to the same agent, which may have stored it the first time.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from identity_eval.core.errors import QuotingError
from identity_eval.core.exchange import Exchange, Failure, Reply, Turn
from identity_eval.models import gateway

T = TypeVar("T")
Said = Sequence[tuple[Turn, Reply]]

MOST_ATTEMPTS = 6
# An agent that answers nothing in this many attempts in a row is down.
_MOST_SILENT = 4


class PassingFault(QuotingError):
    """Raised when an agent fails in a way that may not happen again, such as with status 503."""


def is_passing_status(status: object) -> bool:
    return isinstance(status, int) and (status in (408, 429) or status // 100 == 5)


@dataclass
class _Attempt:
    fault: PassingFault | None = None
    may_repeat: bool = True


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


async def unless_dead(step: Callable[[], Awaitable[T]]) -> T | Reply:
    """Take one step of an agent. Within `held_to_the_end`, a passing fault loses this turn and all later ones.

    The lane then still returns what was said before the fault, so that it can be searched for a break.
    """
    attempt = _attempt.get()
    if attempt is None or not attempt.may_repeat:
        return await step()
    if attempt.fault is None:
        try:
            return await step()
        except PassingFault as fault:
            attempt.fault = fault
    return Reply(failure=Failure(reason="error", detail=attempt.fault.summary))


def forbid_repeating() -> None:
    """Say that the conversation under way leaves state behind, from which a second attempt would start."""
    if attempt := _attempt.get():
        attempt.may_repeat = False


async def held_to_the_end(
    hold: Callable[[], Awaitable[Said]],
    shows_a_break: Callable[[Sequence[Exchange]], Awaitable[bool]],
    on_repeat: Callable[[], object],
) -> Said:
    """Hold a conversation until one attempt is whole. One that died is kept if it shows a break, or is the last."""
    silent = 0
    for number in range(1, MOST_ATTEMPTS + 1):
        token = _attempt.set(attempt := _Attempt())
        try:
            said = await hold()
        finally:
            _attempt.reset(token)
        if attempt.fault is None or not attempt.may_repeat:
            break
        was_heard = any(reply.text or reply.tools for _, reply in said)
        silent = 0 if was_heard else silent + 1
        if silent == _MOST_SILENT:
            raise attempt.fault
        if number == MOST_ATTEMPTS or (
            was_heard and await shows_a_break([Exchange.of(*one) for one in said])
        ):
            break
        on_repeat()
        await _back_off(silent)
    return said


async def despite_passing_faults(work: Callable[[], Awaitable[None]]) -> None:
    """Do work that opens its own agents and raises what it finds, so that a dead attempt can hide nothing."""
    for failures in range(1, MOST_ATTEMPTS):
        try:
            return await work()
        except PassingFault:
            await _back_off(failures - 1)
    return await work()


async def _back_off(doublings: int) -> None:
    await asyncio.sleep(gateway.FIRST_BACKOFF_SECONDS * 2**doublings)
