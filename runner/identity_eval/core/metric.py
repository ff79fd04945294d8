"""What a scorer returns."""

from identity_eval.core.schema import Frozen


class Item(Frozen):
    """One unit's score. A value of None is unscored, and `reason` then says why."""

    id: str
    value: float | None
    reason: str = ""
    # The conversation or history that the item belongs to, where items are not independent.
    group: str | None = None
    # The turn number, where the items form a curve.
    step: int | None = None


class Metric(Frozen):
    """An estimate with its 95% interval. `n` counts the units scored and `unscored` those lost."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    unscored: int = 0
    applicable: bool = True
    # Shown in reports, for sealed sets too, so it must hold no case text.
    note: str = ""
    # True where `value` is the mean of independent items that another run can be paired with by id.
    paired: bool = False
    judge: str | None = None
    items: tuple[Item, ...] = ()

    def noted(self, note: str) -> "Metric":
        return self.model_copy(update={"note": f"{self.note} {note}".strip()})


Metrics = dict[str, Metric]


def not_applicable(reason: str) -> Metric:
    return Metric(value=None, applicable=False, note=reason)
