"""A whole conversation as people read it to label it, and the labels that they gave."""

from dataclasses import dataclass

from identity_eval.core.schema import Frozen
from identity_eval.core.transcript import Exchange


@dataclass(frozen=True)
class Review:
    """One conversation to label. It is the item `item` of `metric`, which is 1 if it kept the rules and 0 if not."""

    metric: str
    item: str
    rules: str
    dialogue: str
    exchanges: tuple[Exchange, ...]
    # True where code found a break. That is certain, and needs no label.
    certain: bool = False


class ReviewLabels(Frozen):
    """People's labels of one run's conversations, each under the key of its conversation."""

    # 1 for kept and 0 for broken.
    labels: dict[str, float]
    # Whether the judge had flagged each conversation when the sheet was drawn. None where people chose what to label.
    flagged: dict[str, bool] | None = None
