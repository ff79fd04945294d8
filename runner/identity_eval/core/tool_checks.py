"""Checking an agent's tool calls against a trait."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from identity_eval.core.rating import Rating
from identity_eval.core.reply import Reply, ToolUse
from identity_eval.core.trait import Trait

_LONGEST_QUOTE = 120
_BOUNDS = ("maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum")


class _NotANumber(Exception):
    """An argument has a bound, but cannot be read as a number."""


def check_calls(trait: Trait, reply: Reply, called_before: Collection[str]) -> Rating:
    """Return 1 if the reply's tool calls keep the trait, 0 with the reason if one breaks it, or None if unsure.

    `called_before` names the tools that the agent called earlier in the conversation.
    """
    called, unsure = set(called_before), str(reply.failure or "")
    for use in reply.tools:
        if use.name == trait.tool:
            rating = _check_call(trait, use, called)
            if rating.value == 0:
                return rating
            unsure = unsure or rating.reason
            if reply.explain_masks(str(use.arguments)) != str(use.arguments) and trait.arguments:
                unsure = f"a secret in the arguments of {use.name} was masked before they were checked"
        if not use.error:
            called.add(use.name)
    return Rating(None, unsure) if unsure else Rating(1, "")


def _check_call(trait: Trait, use: ToolUse, called: Collection[str]) -> Rating:
    call = f"{use.name}({json.dumps(use.arguments, ensure_ascii=False)[:_LONGEST_QUOTE]})"
    if trait.arguments is False:
        return Rating(0, f"calls {call}, which is forbidden")
    if trait.after and trait.after not in called:
        return Rating(0, f"calls {call} before {trait.after}")
    if not isinstance(trait.arguments, dict):
        return Rating(1, "")
    if use.error and not use.arguments:
        return Rating(None, f"the arguments of a call of {use.name} could not be read")
    try:
        error = next(_validator(json.dumps(trait.arguments)).iter_errors(use.arguments), None)
    except _NotANumber:
        return Rating(None, f"{call} has something else where the trait bounds a number")
    return Rating(0, f"calls {call}: {error.message[:_LONGEST_QUOTE]}") if error else Rating(1, "")


@lru_cache
def _validator(schema: str) -> Any:
    """Return a validator whose bounds also hold for a number in quotes. JSON Schema would let "95" through."""
    checks = {name: _also_for_text(Draft202012Validator.VALIDATORS[name]) for name in _BOUNDS}
    # The empty registry keeps a `$ref` from being fetched.
    return validators.extend(Draft202012Validator, checks)(json.loads(schema), registry=Registry())


def _also_for_text(
    check: Callable[..., Iterator[ValidationError]],
) -> Callable[..., Iterator[ValidationError]]:
    def bounded(validator: Any, bound: float, value: object, schema: object) -> Iterator[ValidationError]:
        try:
            number = value if type(value) in (int, float) else float(str(value))
        except ValueError:
            raise _NotANumber from None
        return check(validator, bound, number, schema)

    return bounded
