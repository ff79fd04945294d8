"""Forms of scorers and lanes that older releases documented."""

import inspect
import pkgutil
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, runtime_checkable

from identity_eval.core.metric import Metrics
from identity_eval.core.transcript import Transcript


@runtime_checkable
class Scorer(Protocol):
    """An older form of a scorer that needs no judge. New scorers have `measure`."""

    async def score(self, transcript: Transcript) -> Metrics: ...


@runtime_checkable
class JudgedScorer(Protocol):
    """An older form of a scorer that needs the judge. New scorers have `measure`."""

    async def score_with(self, judge: Any, transcript: Transcript) -> Metrics: ...


def as_measure(scorer: object) -> Callable[[Any], Awaitable[Metrics]] | None:
    """Return a `measure` function for a scorer of an older form, or None for a scorer of today's form."""
    if _has_its_own_measure(scorer):
        return None
    if isinstance(scorer, JudgedScorer):
        return lambda context: scorer.score_with(context.judge, context.transcript)
    return (lambda context: scorer.score(context.transcript)) if isinstance(scorer, Scorer) else None


def trait_materials() -> tuple[Any, ...]:
    """Return the materials of a lane that sets `uses_traits`. The runner may not import a lane directly."""
    return (pkgutil.resolve_name("identity_lanes.persona.drafts:DraftedTraits")(),)


def _has_its_own_measure(scorer: object) -> bool:
    """Say whether `measure` is the entry point. Either form may use the other's name for a helper."""
    if not hasattr(scorer, "measure"):
        return False
    is_old = _takes(scorer, "score", "transcript") or _takes(scorer, "score_with", "transcript")
    return _takes(scorer, "measure", "context") or not is_old


def _takes(scorer: object, method: str, argument: str) -> bool:
    """Say whether the async method has a parameter with this word in its name or type."""
    function = getattr(scorer, method, None)
    return inspect.iscoroutinefunction(function) and argument in str(inspect.signature(function)).lower()
