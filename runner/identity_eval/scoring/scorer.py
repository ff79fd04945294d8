"""What a scorer is: a frozen dataclass, named in a rubric by `_target_`, with one method.

Its fields are its config keys; they are validated, so a field may be a pydantic model. It may also have:

- `reports`: the names of its metrics (`*` is a wildcard), so that a misspelt gate is refused before the run.
- `version`: raise it when the scorer's meaning changes, and stored scores are made again.
"""

from typing import Protocol, runtime_checkable

from identity_eval.core.metric import Metrics
from identity_eval.core.transcript import Transcript
from identity_eval.scoring.judge import Judge, Rating


@runtime_checkable
class Scorer(Protocol):
    async def score(self, transcript: Transcript) -> Metrics: ...


@runtime_checkable
class JudgedScorer(Protocol):
    async def score_with(self, judge: Judge, transcript: Transcript) -> Metrics: ...


@runtime_checkable
class RatesText(Protocol):
    """A scorer that can read one text alone, which is what `calibrate` needs."""

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating: ...


AnyScorer = Scorer | JudgedScorer
