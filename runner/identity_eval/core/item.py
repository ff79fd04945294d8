"""One unit's score, and the ratings that a judge gives on the way to it."""

from dataclasses import dataclass

from identity_eval.core.schema import Frozen

# An item's group and id.
ItemKey = tuple[str | None, str]


class Item(Frozen):
    """One unit's score. A value of None is unscored, and `reason` then says why."""

    id: str
    value: float | None
    reason: str = ""
    # The conversation or history that the item belongs to, where items are not independent.
    group: str | None = None
    # The turn number, where the items form a curve.
    step: int | None = None
    # The reply that was scored: its turn's id, if that is not `id`, and its condition, if it has one.
    turn: str | None = None
    condition: str | None = None
    # The scores that it is the mean of, where its metric is the mean of all such scores and not of its items.
    parts: tuple[float | None, ...] = ()
    # Among a corrected metric's items, marks those that owe nothing to the judge or to people.
    in_code: bool = False
    # True where the scorer found the reply at fault. Views mark only these, and never infer it from `value`.
    failed: bool = False
    # True where the case did not put the metric's rule at stake, so that keeping it there shows nothing.
    idle: bool = False
    # Where the item covers a whole conversation or scenario, an item for each other reply in it that failed.
    also_failed: "tuple[Item, ...]" = ()

    @property
    def key(self) -> ItemKey:
        return self.group, self.id

    @property
    def turn_id(self) -> str:
        return self.turn or self.id

    def rescored(self, value: float | None, reason: str) -> "Item":
        """Return the item with another score. What the first score said about failure is dropped."""
        return self.model_copy(update={"value": value, "reason": reason, "failed": False, "also_failed": ()})


@dataclass(frozen=True)
class Rating:
    """A value of None is unscored, and `reason` then says why."""

    value: float | None
    reason: str
