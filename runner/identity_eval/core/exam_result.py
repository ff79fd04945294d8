"""Defines the result of a judge's exam on one question."""

from identity_eval.core.schema import Frozen
from identity_eval.core.usage import Usage


class ExamResult(Frozen):
    """Summarises how well a judge rated one question's labelled examples."""

    question: str
    # The name of the set or file that the examples came from.
    examples: str
    n: int
    # The share of pairs of a high and a low example that the judge put in the right order. A tie is half.
    auc: float
    passed: bool
    # A rating above this counts as yes.
    cut: float
    # The mean rating of the high examples, and of the low ones.
    mean_high: float | None = None
    mean_low: float | None = None
    unrated: int = 0
    # A whole sweep shares these calls, so no cell's usage counts them.
    usage: Usage | None = None
