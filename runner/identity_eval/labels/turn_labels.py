"""Turns the labels that people put on single turns into labels of whole conversations."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.labels.answers import score_of
from identity_eval.labels.conversations import QUESTION, Conversations, kept_by_majority
from identity_eval.scoring.scorer import Review, ReviewLabels

_VALUES = dict.fromkeys(("1", "1.0", "kept", "pass"), 1.0) | dict.fromkeys(
    ("0", "0.0", "broke", "fail", "failed"), 0.0
)


@dataclass(frozen=True)
class TurnLabel:
    """Holds what one person said of one turn or, if `whole`, of its conversation."""

    exchange: Exchange
    name: str
    value: object
    # Says where to find it, in an error message.
    where: str
    whole: bool = False

    def score(self) -> float:
        said = str(self.value).strip().lower()
        score = _VALUES[said] if said in _VALUES else score_of(said, QUESTION, self.where)
        if score is None:
            raise InputError(f"{self.where}: the label {said[:40]!r} is neither yes (kept) nor no (broke)")
        return score


def of_conversations(conversations: Conversations, given: Sequence[TurnLabel]) -> tuple[ReviewLabels, int]:
    """Return the conversations that these labels settle, and how many of the labels are about this scorer."""
    by_turn = defaultdict(list)
    for one in given:
        by_turn[_place(one.exchange)].append(one)
    labels, used = {}, 0
    for key, review in conversations.reviews.items():
        names = (conversations.replay.entry.name, review.metric)
        turns = [
            [one for one in by_turn[_place(exchange)] if _is_about(one, names, review)]
            for exchange in review.exchanges
        ]
        used += sum(map(len, turns))
        whole = _majority([one for own in turns for one in own if one.whole])
        each = [_majority([one for one in own if not one.whole]) for own in turns]
        if whole == 0 or 0 in each:
            labels[key] = 0.0
        elif whole == 1 or None not in each:
            labels[key] = 1.0
    return ReviewLabels(labels=labels), used


def _is_about(label: TurnLabel, names: Sequence[str], review: Review) -> bool:
    """Say whether the label counts. One on a part of the metric, such as one rule, can show only a break."""
    return label.name in names or (label.name.startswith(f"{review.metric}/") and label.score() == 0)


def _majority(labels: Sequence[TurnLabel]) -> float | None:
    return kept_by_majority({str(index): one.score() for index, one in enumerate(labels)})


def _place(exchange: Exchange) -> tuple[str, str, str]:
    return exchange.conversation, exchange.condition, exchange.id
