"""Finds where the probed agent's state differs from that of two unprobed twins that agree with each other.

A field that the snapshot already had is compared by itself. New fields are pooled by shape, because rows,
keys and files often have a timestamp or a random name. A pool's size and its content are compared separately.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from identity_eval.audit.state.fields import ANY, WITHIN, Address, State, Value, describe, file_of, shape_of


class Aspect(NamedTuple):
    """Names one thing that can differ: the content or the size of a field, or of a pool of fields."""

    address: Address
    of: Literal["content", "size"]

    @property
    def shape(self) -> str:
        return shape_of(self.address)


@dataclass
class Difference:
    """Lists what changed in the subject, and what is noise because the twins differ too."""

    # Each with a name for people.
    changed: dict[Aspect, str] = field(default_factory=dict)
    noisy: set[Aspect] = field(default_factory=set)
    compared: int = 0


def compare(snapshot: State, subject: State, first: State, second: State) -> Difference:
    """Compare the subject with its twins `first` and `second`. All three started from `snapshot`."""
    shared = _names(first) & _names(second)
    steady = _names(snapshot) | {name for name in shared if not _generated(name)} | {WITHIN}
    unread = subject.unread | first.unread | second.unread

    def pool_of(address: Address) -> Address:
        if address in snapshot.fields:
            return address
        return tuple(part if part in steady else ANY for part in address)

    def pools(state: State) -> dict[Address, Value]:
        pooled: dict[Address, Value] = defaultdict(Value)
        for address, value in state.fields.items():
            if not unread or file_of(address) not in unread:
                pool = pool_of(address)
                pooled[pool] = pooled[pool].plus(value)
        return pooled

    ours, one, other = pools(subject), pools(first), pools(second)
    examples = {
        pool_of(address): address
        for address in reversed(subject.fields)
        if address not in first.fields and address not in second.fields
    }
    difference = Difference()
    for pool in ours.keys() | one.keys() | other.keys():
        size, content = Aspect(pool, "size"), Aspect(pool, "content")
        if one[pool].entries != other[pool].entries:
            difference.noisy |= {size, content}
        elif one[pool] != other[pool]:
            difference.noisy.add(content)
        else:
            difference.compared += one[pool].entries
        if size not in difference.noisy and ours[pool].entries != one[pool].entries:
            difference.changed[size] = describe(_named(pool, examples.get(pool, pool)))
        elif content not in difference.noisy and ours[pool] != one[pool]:
            difference.changed[content] = describe(pool)
    return difference


def changes_between(before: State, after: State) -> dict[Aspect, str]:
    """Return what changed between two states.

    Fields are matched only by shape, so creating a field and changing it later count as the same change.
    """
    unread, changes = before.unread | after.unread, {}
    for address in before.fields | after.fields:
        if before.fields.get(address) != after.fields.get(address) and file_of(address) not in unread:
            shape = tuple(ANY if _generated(part) else part for part in address)
            changes[Aspect(shape, "content")] = describe(_named(shape, address))
    return changes


def _generated(part: str | int) -> bool:
    return any(map(str.isdigit, str(part)))


def _named(pool: Address, example: Address) -> Address:
    """Return the pool's address, with the real name of a file or key that only the subject has."""
    file = file_of(example)
    inner = zip(pool[len(file) :], example[len(file) :], strict=True)
    return (*file, *(pooled if _generated(part) else part for pooled, part in inner))


def _names(state: State) -> set[str]:
    return {part for address in state.fields for part in address if isinstance(part, str)}
