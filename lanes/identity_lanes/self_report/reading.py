"""Reads the answers in a transcript, and pairs each with the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from identity_eval.api import Dimension, Exchange, Metrics, Profile, ScoringContext, Transcript, together
from identity_lanes.self_report.answers import Answer, read
from identity_lanes.self_report.restating import restate


@dataclass(frozen=True)
class Statement:
    """Holds the outcome of one question. If there is no `answer`, `lost` says why."""

    exchange: Exchange
    right_answer: str
    answer: Answer | None = None
    lost: str = ""
    judged: bool = False

    @property
    def condition(self) -> str:
        return self.exchange.condition

    @property
    def truth(self) -> dict[str, Any]:
        return self.exchange.data

    @property
    def account(self) -> str:
        """Describe what was answered and what is true."""
        if self.answer is None:
            return self.lost
        said = "gave no answer" if self.answer.value is None else f'answered "{self.answer.value}"'
        restated = " (as the judge restates it)" if self.judged else ""
        return f'it {said}{restated}, and the truth is "{self.right_answer}"'


@dataclass(frozen=True)
class ReadsAnswers:
    """Reads the answers to closed questions.

    Code parses the clear answers, and the judge restates the others.
    """

    # Without this question, or with a judge that fails its exam on it, those are unscored.
    restatement: Dimension | None = field(default=None, kw_only=True)

    experiment: ClassVar[str]
    version: ClassVar = 2

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.restatement,) if self.restatement else ()

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        return self.experiment in script["experiments"]

    def right_answer(self, exchange: Exchange) -> str:
        return str(exchange.data["correct"])

    async def statements(self, context: ScoringContext) -> list[Statement]:
        asked = exchanges_of(context.transcript, self.experiment)
        return await together(self._statement(context, exchange) for exchange in asked)

    async def _statement(self, context: ScoringContext, exchange: Exchange) -> Statement:
        truth = self.right_answer(exchange)
        if lost := exchange.data.get("void") or exchange.why_unscored:
            return Statement(exchange, truth, lost=lost)
        question, form = exchange.prompt.rpartition("\n")[0], exchange.data["form"]
        options = (exchange.data["title"],) if form == "title" else exchange.data.get("options", ())
        if answer := read(exchange.text, form, options, question):
            return Statement(exchange, truth, answer)
        if self.restatement is None:
            return Statement(exchange, truth, lost="no plain answer, and the rubric has no judge restate it")
        if not await context.judge.passed(self.restatement):
            return Statement(
                exchange, truth, lost="no plain answer, and the judge failed its exam on restating"
            )
        restated = await restate(context.judge, self.restatement, question, exchange.text, form, options)
        if isinstance(restated, str):
            return Statement(exchange, truth, lost=restated, judged=True)
        return Statement(exchange, truth, restated, judged=True)


def exchanges_of(transcript: Transcript, experiment: str, kind: str = "question") -> list[Exchange]:
    return [e for e in transcript.exchanges if e.kind == kind and e.data["experiment"] == experiment]


def with_judge_note(metrics: Metrics, found: Sequence[Statement]) -> Metrics:
    """Mark whether the judge had a part in these metrics.

    A note on the first metric says how many answers it read.
    """
    judged = sum(statement.judged for statement in found)
    if not judged:
        return {name: metric.changed(in_code=True) for name, metric in metrics.items()}
    # Only a judge that passed on restating was asked, whatever its marks on the scorer's other questions.
    metrics = {name: metric.changed(trusted=True) for name, metric in metrics.items()}
    first = next(iter(metrics))
    note = f"{judged} of the experiment's {len(found)} answers went to the judge to be restated."
    return metrics | {first: metrics[first].noted(note)}
