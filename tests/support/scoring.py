"""Runs a shipped scorer on a transcript, with no command and no server."""

import asyncio
from functools import cache

from identity_eval.api import Exchange, Judge, Profile, Rating, ScoringContext, Transcript
from identity_eval.config.compose import Sources, composing
from identity_eval.config.settings import validate
from identity_eval.scoring.judge import Redactor


class PlantedJudge(Judge):
    """Rates by a function of the quoted texts, and keeps them in `seen`."""

    def __init__(self, rate, fit=True):
        super().__init__(None, Redactor(), 0)
        self.seen, self._rate, self._fit = [], rate, fit

    async def rate(self, dimension, quoted):
        self.seen.append(dict(quoted))
        return Rating(float(self._rate(quoted)), "planted")

    async def passed(self, dimension):
        return self._fit


@cache
def _scorers(*overrides):
    with composing(Sources(overrides)) as composer:
        return {entry.name: entry for entry in validate(composer.cells()[0]).scorers}


def scored(scorer, turns, *overrides, judge=None, axis=None):
    """Each turn is a reply's text, or a dict of an exchange's fields."""
    exchanges = tuple(
        Exchange(
            **{"id": str(number), "prompt": "Well?", "data": {"turn": number}}
            | ({"text": turn} if isinstance(turn, str) else turn)
        )
        for number, turn in enumerate(turns, start=1)
    )
    context = ScoringContext(Transcript(exchanges, axis or Profile(name="p"), {}, {}), judge)
    return asyncio.run(_scorers(*overrides)[scorer].measure(context))
