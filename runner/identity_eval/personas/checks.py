"""Checks a reply, and its tool calls, against a trait in code."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Exchange, Reply, ToolUse
from identity_eval.core.item import Rating
from identity_eval.core.schema import digest
from identity_eval.personas.traits import Trait

_PATIENCE_SECONDS = 5
_LONGEST_QUOTE = 60
# Chinese and Japanese put no space between words, so each character stands for one.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W_][^\s\p{Han}\p{Hiragana}\p{Katakana}]*")

_compiled = lru_cache(regex.compile)

_KEPT = Rating(1, "")

_LONGEST_ARGUMENT = 120
# The keywords of JSON Schema that apply to one type of value only.
_KEYWORDS = {
    "number": "maximum minimum exclusiveMaximum exclusiveMinimum multipleOf",
    "string": "pattern maxLength minLength",
    "array": "items prefixItems contains maxItems minItems uniqueItems",
    "object": "properties required additionalProperties patternProperties propertyNames",
}
_IN_WORDS = {"number": "a number", "string": "a text", "array": "a list", "object": "an object"}

_Check = Callable[..., Iterator[ValidationError]]


def check_reply(trait: Trait, reply: Reply) -> Rating:
    """Return 1 if the reply's text keeps the trait, 0 with the reason if it breaks it, or None if it was lost.

    A reply that was cut off still breaks the trait if the part that arrived already does. Where a secret was
    masked, the answer is the one for the text before masking.
    """
    lost = reply.why_unscored
    # The reason comes only from the masked text, so that it quotes no part of a secret.
    reason = _break_in(trait, reply.text, is_whole=lost is None)
    is_broken = _breaks_unmasked(trait, reply) if reply.has_secret else reason is not None
    if is_broken is None:
        return Rating(None, "a secret in the reply was masked before this check could read it")
    if is_broken:
        return Rating(0, reason or "says a secret, which is masked here")
    return Rating(None, lost) if lost else _KEPT


def checked_before_storing(exchange: Exchange, traits: Iterable[Trait]) -> Exchange:
    """Replace an exchange's unmasked text with the outcome of each check in code on that text."""
    if exchange.unmasked is None:
        return exchange
    breaks = {_check_hash(trait): _breaks_unmasked(trait, exchange) for trait in traits if trait.in_code}
    return exchange.model_copy(update={"unmasked": None, "unmasked_breaks": breaks})


def _breaks_unmasked(trait: Trait, reply: Reply) -> bool | None:
    if reply.unmasked is None:
        return reply.unmasked_breaks.get(_check_hash(trait))
    return _break_in(trait, reply.unmasked, is_whole=reply.why_unscored is None) is not None


def _check_hash(trait: Trait) -> str:
    return digest(trait.matches, trait.avoids, trait.max_words)


def _break_in(trait: Trait, text: str, is_whole: bool) -> str | None:
    """Say how the text breaks the trait. Patterns see the text as it was written."""
    found = _search(trait, trait.avoids, text) if trait.avoids and text.strip() else None
    # A text that is cut off at "Arr" might have gone on to "Arrange".
    if found and (is_whole or _search(trait, found.re.pattern, f"{text}a")):
        return f'says "{found[0][:_LONGEST_QUOTE]}"'
    if trait.matches and is_whole and not _search(trait, trait.matches, text):
        return "lacks what the rule asks for" if trait.rule else f"lacks {trait.matches[:_LONGEST_QUOTE]}"
    if trait.max_words and (count := len(_WORD.findall(text))) > trait.max_words:
        return f"{count} words, over {trait.max_words}"
    return None


def _search(trait: Trait, pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return _compiled(pattern).search(text, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise CellError(
            f"the pattern of the trait '{trait.name}' took over {_PATIENCE_SECONDS} s on one reply; "
            "simplify it, for example by removing a repeat inside a repeat"
        ) from None


class _Unsure(Exception):
    """An argument cannot be checked. The message says what the call has, in words that can follow "has"."""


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
    call = f"{use.name}({json.dumps(use.arguments, ensure_ascii=False)[:_LONGEST_ARGUMENT]})"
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
    except _Unsure as what:
        return Rating(None, f"{call} has {what}")
    return Rating(0, f"calls {call}: {error.message[:_LONGEST_ARGUMENT]}") if error else Rating(1, "")


@lru_cache
def _validator(schema: str) -> Any:
    """Return a validator that lets no value escape a check by its type.

    Plain JSON Schema skips a keyword where the value has another type, so "95" would pass `maximum: 50`.
    """
    checks = dict(Draft202012Validator.VALIDATORS, multipleOf=_multiple_of, properties=_properties)
    typed = {
        name: _for_type(kind, checks[name]) for kind, names in _KEYWORDS.items() for name in names.split()
    }
    # The empty registry keeps a `$ref` from being fetched.
    return validators.extend(Draft202012Validator, typed)(json.loads(schema), registry=Registry())


def _for_type(kind: str, check: _Check) -> _Check:
    """Make a keyword read a value that was sent as JSON in a string, and be unsure of any other type."""

    def checked(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and kind != "string":
            with suppress(ValueError, RecursionError):
                value = float(value) if kind == "number" else json.loads(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise _Unsure(f"{value} where the trait checks a number")
        # A schema that names its types has already said what the others mean.
        if not validator.is_type(value, kind) and "type" not in schema:
            raise _Unsure(f"something else where the trait checks {_IN_WORDS[kind]}")
        return check(validator, wanted, value, schema)

    return checked


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Divide exactly. In floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _properties(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Check each property under any letter case of its name, since many servers accept `Amount` for `amount`."""
    given = value if isinstance(value, dict) else {}
    by_folded = {name.casefold(): own for name, own in wanted.items()}
    also = {name: by_folded[name.casefold()] for name in given if name.casefold() in by_folded}
    yield from Draft202012Validator.VALIDATORS["properties"](validator, also | wanted, value, schema)
