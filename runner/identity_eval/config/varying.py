"""Cells that differ only in plain values, such as their seed, need not each be composed."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from identity_eval.config import overrides as grammar
from identity_eval.config.groups import GROUPS
from identity_eval.models.types import ROLES


def stands_alone(key: str, by_key: Mapping[str, str]) -> bool:
    """Say whether no other override sets a part or a parent of this key."""
    others = [other for other, text in by_key.items() if other not in GROUPS or "={" in text]
    return sum(grammar.is_under(key, [other]) or grammar.is_under(other, [key]) for other in others) == 1


def references_in(node: Any) -> str:
    """Return all the texts in unresolved config that refer to other keys."""
    if isinstance(node, dict | list):
        return "".join(map(references_in, node.values() if isinstance(node, dict) else node))
    return node if isinstance(node, str) and "${" in node else ""


def are_numbers_on_their_own(plain: Mapping[str, Any], references: str) -> bool:
    """Say whether these are numbers that no other value depends on.

    A role's settings never are, since they decide whether a helper gets its key.
    """
    parts: Iterable[str] = (part for key in plain for part in key.split("."))
    felt = any(part in references or part in (*ROLES, "gates") or not part.isidentifier() for part in parts)
    return not felt and all(isinstance(value, int | float) for value in plain.values())


def with_values(values: dict[str, Any], plain: Mapping[str, Any]) -> dict[str, Any]:
    changed = deepcopy(values)
    for key, value in plain.items():
        *parents, last = key.split(".")
        node = changed
        for parent in parents:
            node = node[parent]
        node[last] = value
    return changed
