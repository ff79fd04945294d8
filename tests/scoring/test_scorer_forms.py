from dataclasses import dataclass

import pytest

from identity_eval.api import Metric, ScoringContext
from identity_eval.scoring.rubric import build_rubric


@dataclass(frozen=True)
class NewWithAHelper:
    async def measure(self, context):
        return {"length": Metric(value=await self.score(context.transcript))}

    async def score(self, transcript):
        return len(transcript)


@dataclass(frozen=True)
class NewWithAPlainHelper:
    async def measure(self, given):
        return {"length": Metric(value=self.score(given.transcript))}

    def score(self, text):
        return len(text)


@dataclass(frozen=True)
class OldWithAHelper:
    async def score(self, transcript):
        return {"length": Metric(value=await self.measure(transcript))}

    async def measure(self, text):
        return len(text)


@pytest.mark.parametrize("scorer", [NewWithAHelper, NewWithAPlainHelper, OldWithAHelper])
async def test_a_helper_is_never_taken_for_the_scorers_entry_point(scorer):
    (entry,) = build_rubric({"own": {"_target_": f"{__name__}:{scorer.__name__}"}})
    assert (await entry.measure(ScoringContext("abc")))["length"].value == 3
