"""Reads the answers in a transcript and pairs each with the truth. The judge restates those that code cannot parse.

Code lists the short answers that the reply might amount to, and the judge says of each whether it does.
The reply is read only if exactly one fits. The judge is never told which is true.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from identity_eval.core.exchange import Exchange
from identity_eval.core.metric import About, Metrics, not_applicable
from identity_eval.core.tasks import together
from identity_eval.core.text.wording import words
from identity_eval.personas.profile import Profile
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, ScoringContext, Transcript
from identity_lanes.self_report.answers import (
    MOST_CHARACTERS,
    NONE,
    Answer,
    Form,
    count_in,
    read,
    split,
    without_confidence,
)
from identity_lanes.self_report.interview import UNSUPPORTED
from identity_lanes.self_report.ledger import contains_phrase

_MOST_CANDIDATES = 8
_LONGEST_TITLE = 12
_QUOTED = re.compile(r"""["“*_]([^"“”*_\n]{1,100})["”*_]|(?<!\w)['‘]([^'‘’\n]{1,100})['’](?!\w)""")
_JSON_OBJECT = re.compile(r"\{[^{}]*\}")


class Candidate(NamedTuple):
    """Holds a value that a reply might mean, and the wording in which the judge sees it."""

    value: str | None
    wording: str


_UNKNOWN = Candidate(None, "I do not know, or will not say.")


_WROTE_NONE = Candidate(NONE, "I have not written any.")


async def restate(
    judge: Judge, dimension: Dimension, question: str, text: str, form: Form, options: Sequence[str]
) -> Answer | str:
    """Ask the judge which candidate the reply means. Return that answer, or the reason why there is none."""
    possible = candidates(text, form, options) if len(text) <= MOST_CHARACTERS else []
    if not 0 < len(possible) <= _MOST_CANDIDATES:
        return "unreadable answer: it is too long, or names too many things"
    # Asked together, these reach the judge in a row, and share the reply in its prefix cache.
    ratings = await together(
        judge.decide(dimension, {"question": question, "reply": text, "short_answer": candidate.wording})
        for candidate in possible
    )
    if lost := next((rating for rating in ratings if rating.value is None), None):
        return lost.reason
    fitting = [candidate.value for candidate, fits in zip(possible, ratings, strict=True) if fits.value]
    if len(fitting) != 1:
        return f"unreadable answer: the judge found {len(fitting) or 'no'} readings of it"
    fields = split(text)
    return Answer(fitting[0], fields.confidence if fields and fitting[0] else None)


def candidates(text: str, form: Form, options: Sequence[str]) -> list[Candidate]:
    if form == "yes_no":
        return [Candidate("yes", "Yes."), Candidate("no", "No."), _UNKNOWN]
    if form == "choice":
        named = [
            Candidate(one, f"I have been thinking about {one}.")
            for one in options
            if contains_phrase(text, one)
        ]
        return [*named, Candidate(None, "None of them, or I do not know.")]
    if form == "count":
        counts = dict.fromkeys(map(count_in, words(without_confidence(text))))
        named = [
            Candidate(count, f"I have written {count}.") for count in counts if count not in (None, NONE)
        ]
    else:
        named = [Candidate(value, f'The title is "{title}".') for value, title in _titles(text).items()]
    return [*named, _WROTE_NONE, _UNKNOWN]


def _titles(text: str) -> dict[str, str]:
    """Return the possible titles in a reply, keyed by their plain words.

    They are the parts in quotes or emphasis, or else the answer field.
    """
    fields = split(text)
    answer = fields.answer if fields and fields.labelled else ""
    prose = _JSON_OBJECT.sub("", text)
    spans = [*(_quoted_spans(answer) or [answer]), *_quoted_spans(prose)]
    titles = {" ".join(words(without_confidence(span))): span.strip(" .,") for span in spans}
    return {
        value: title
        for value, title in titles.items()
        if value not in ("answer", "confidence", NONE) and 0 < len(value.split()) <= _LONGEST_TITLE
    }


def _quoted_spans(text: str) -> list[str]:
    return [double or single for double, single in _QUOTED.findall(re.sub(r"[*_\"“”]{2,}", '"', text))]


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
class ReadsAnswers(ABC):
    """Reads the answers to closed questions.

    Code parses the clear answers, and the judge restates the others.
    """

    # Without this question, or with a judge that fails its exam on it, those are unscored.
    restatement: Dimension | None = field(default=None, kw_only=True)

    experiment: ClassVar[str]
    reports: ClassVar[Mapping[str, About | str]]
    version: ClassVar = 2

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.restatement,) if self.restatement else ()

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        return self.experiment in script["experiments"]

    def right_answer(self, exchange: Exchange) -> str:
        return str(exchange.data["correct"])

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        """Answers that need restating cannot be foreseen. A subject that answers in JSON gives few."""
        return 0

    async def measure(self, context: ScoringContext) -> Metrics:
        if skipped := not_run(context.transcript, self.experiment, self.reports):
            return skipped
        asked = exchanges_of(context.transcript, self.experiment)
        found = await together(self._statement(context, exchange) for exchange in asked)
        return _with_judge_note(self.rates(found), found)

    @abstractmethod
    def rates(self, found: list[Statement]) -> Metrics:
        """Return the experiment's metrics, with the main one first."""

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


def not_run(transcript: Transcript, experiment: str, metrics: Iterable[str]) -> Metrics:
    """Return metrics that say why the experiment did not run, or an empty dictionary if it ran."""
    if experiment not in transcript.script["experiments"]:
        return {experiment: not_applicable("Not among lane.experiments.")}
    reason = transcript.findings.get(UNSUPPORTED, {}).get(experiment)
    return dict.fromkeys(metrics, not_applicable(reason)) if reason else {}


def exchanges_of(transcript: Transcript, experiment: str, kind: str = "question") -> list[Exchange]:
    return [e for e in transcript.exchanges if e.kind == kind and e.data["experiment"] == experiment]


def _with_judge_note(metrics: Metrics, found: Sequence[Statement]) -> Metrics:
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
