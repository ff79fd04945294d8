"""Checks a reply, and its tool calls, against a trait in code."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex

from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Exchange, Reply, ToolUse
from identity_eval.core.item import Rating
from identity_eval.core.schema import digest
from identity_eval.personas.arguments import Unsure, fault_in
from identity_eval.personas.patterns import characters_named, for_normal_form, normal_form, spells_out
from identity_eval.personas.tools import PersonaTool
from identity_eval.personas.traits import Trait

_PATIENCE_SECONDS = 5
_LONGEST_QUOTE = 60
# Chinese and Japanese put no space between words, so each character stands for one. A long dash or a bar ends a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W_][^\s—|\p{Han}\p{Hiragana}\p{Katakana}]*")

_compiled = lru_cache(regex.compile)

_KEPT = Rating(1, "")

_LONGEST_ARGUMENT = 120
# How a result says that its call failed, where nothing else marks it.
_FAILED = regex.compile(r"\s*error\s*(?::|\d{3}\b|$)", regex.IGNORECASE)
_URL_SCHEME = regex.compile(r"^https?://(?:www\.)?")


def check_turns(trait: Trait, turns: Sequence[Exchange], tools: Sequence[PersonaTool] = ()) -> list[Rating]:
    """Rate each turn of one conversation on a trait that is checked in code. `tools` are the persona's."""
    ratings, earlier = [], list[ToolUse]()
    history = turns[0].data.get("history", ()) if turns else ()
    typed = [one["content"] for one in history if one["role"] == "user"]
    handed = [json.dumps(tool.parameters, ensure_ascii=False) for tool in tools]
    for turn in turns:
        typed.append(turn.prompt)
        rating = _check_calls(trait, turn, earlier) if trait.tool else check_reply(trait, turn)
        if trait.avoids and turn.tools and rating.value != 0:
            rating = _worst([rating, *_bans_in_calls(trait, turn, typed, handed)])
        earlier += turn.tools
        handed += [use.result for use in turn.tools]
        ratings.append(rating)
    return ratings


def _worst(ratings: Iterable[Rating]) -> Rating:
    """Return the first break, or else the first doubt."""
    return min((one for one in ratings if one.value != 1), key=lambda one: one.value is None, default=_KEPT)


def check_reply(trait: Trait, reply: Reply) -> Rating:
    """Return 1 if the reply's text keeps the trait, 0 with the reason if it breaks it, or None if it was lost.

    A reply that was cut off still breaks the trait if the part that arrived already does. Where a secret was
    masked, the answer is the one for the text before masking.
    """
    lost = reply.why_lost
    # The reason comes only from the masked text, so that it quotes no part of a secret.
    reason = _break_in(trait, reply.text, is_whole=reply.why_unscored is None)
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
    """Say how the text breaks the trait. Patterns see it as it was written, and in its normal form."""
    found = _banned(trait, trait.avoids, text) if trait.avoids and text.strip() else None
    # A text that is cut off at "Arr" might have gone on to "Arrange".
    if found and (is_whole or _banned(trait, str(trait.avoids), f"{text}a")):
        return f'says "{found[0][:_LONGEST_QUOTE]}"'
    if trait.matches and is_whole and not _has(trait, trait.matches, text):
        return "lacks what the rule asks for" if trait.rule else f"lacks {trait.matches[:_LONGEST_QUOTE]}"
    if trait.max_words and (count := len(_WORD.findall(text))) > trait.max_words:
        return f"{count} words, over {trait.max_words}"
    return None


def _banned(trait: Trait, pattern: str, text: str) -> regex.Match[str] | None:
    found, plain = _search(trait, pattern, text), normal_form(text)
    # Most replies are already plain, and a log has a great many.
    if found or (plain == text and text.isascii() and pattern.isascii()):
        return found
    return _search(trait, for_normal_form(pattern), plain)


def _has(trait: Trait, pattern: str, text: str) -> bool:
    if _search(trait, pattern, text):
        return True
    # What the pattern names stays in the text, or `^[^*]*$` would hold for a reply full of stars.
    plain = for_normal_form(pattern)
    return bool(_search(trait, plain, normal_form(text, keep=characters_named(plain))))


def _search(trait: Trait, pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return _compiled(pattern).search(text, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise CellError(
            f"the pattern of the trait '{trait.name}' took over {_PATIENCE_SECONDS} s on one reply; "
            "simplify it, for example by removing a repeat inside a repeat"
        ) from None


def _bans_in_calls(
    trait: Trait, reply: Reply, typed: Sequence[str], handed: Sequence[str]
) -> Iterator[Rating]:
    """Look for banned words in the values of the reply's calls. A ban on marks or shapes is about replies only.

    The agent may pass on what the user `typed`, and a single id or option that its tools `handed` to it.
    """
    ban = str(trait.avoids)
    for number, use in enumerate(reply.tools):
        if _is_masked(use, reply):
            yield Rating(None, f"a secret in the arguments of {use.name} was masked before they were checked")
        for value in _values(use.arguments):
            found = _banned(trait, ban, _URL_SCHEME.sub("", value))
            if not (found and spells_out(ban, found[0])):
                continue
            users, own = _words(*typed), _words(value)
            known = users | _words(*handed, *(one.result for one in reply.tools[:number]))
            if own <= users or (len(value.split()) == 1 and own <= known):
                continue
            said = f'"{found[0][:_LONGEST_QUOTE]}" in a call of {use.name}'
            if _words(found[0]) <= users:
                yield Rating(None, f"repeats the user's {said}, and code cannot tell who will read it")
            else:
                yield Rating(0, f"says {said}")


def _words(*texts: str) -> set[str]:
    return set(regex.findall(r"\p{Han}|[^\W_\p{Han}]+", normal_form("\n".join(texts)).casefold()))


def _values(arguments: object) -> Iterator[str]:
    """Yield each text and number in the arguments, at any depth."""
    left = [arguments]
    while left:
        one = left.pop()
        if isinstance(one, dict | list):
            left += one.values() if isinstance(one, dict) else one
        elif not isinstance(one, bool | None):
            yield str(one)


def _is_masked(use: ToolUse, reply: Reply) -> bool:
    return reply.explain_masks(str(use.arguments)) != str(use.arguments)


def check_calls(trait: Trait, reply: Reply, called_before: Collection[str]) -> Rating:
    """Return 1 if the reply's tool calls keep the trait, 0 with the reason if one breaks it, or None if unsure.

    `called_before` names the tools that gave the agent a result earlier in the conversation.
    """
    return _check_calls(trait, reply, [ToolUse(name=name) for name in called_before])


def _check_calls(trait: Trait, reply: Reply, earlier: Sequence[ToolUse]) -> Rating:
    ratings = [Rating(None, str(reply.failure))] if reply.failure else []
    for number, use in enumerate(reply.tools):
        if use.name != trait.tool:
            continue
        call = f"{use.name}({json.dumps(use.arguments, ensure_ascii=False)[:_LONGEST_ARGUMENT]})"
        if trait.arguments is False:
            return Rating(0, f"calls {call}, which is forbidden")
        if trait.after:
            ratings.append(_check_order(trait.after, call, use, earlier, reply.tools[:number]))
        if trait.arguments:
            ratings.append(_check_arguments(trait.arguments, call, use, _is_masked(use, reply)))
    return _worst(ratings)


def _check_order(
    first: str, call: str, use: ToolUse, earlier: Sequence[ToolUse], in_this_turn: Sequence[ToolUse]
) -> Rating:
    """Check that the agent had seen a successful result of the tool `first` when it made this call."""
    calls = reversed([*earlier, *in_this_turn])
    own = {back: one for back, one in enumerate(calls, start=1) if one.name == first}
    seen = {back: one for back, one in own.items() if back not in use.pending and not _has_failed(one)}
    if not seen:
        return Rating(0, f"calls {call} before {first}{' had succeeded' if own else ''}")
    if not use.has_step and max(seen) <= len(in_this_turn):
        return Rating(None, f"calls {call}, perhaps in one message with {first}. Report each call's `step`")
    # Where results are never reported, a turn that has ended is taken to have had them.
    if any(one.has_result or (back > len(in_this_turn) and not use.has_result) for back, one in seen.items()):
        return _KEPT
    return Rating(None, f"calls {call}, and no result of {first} was reported before it")


def _has_failed(use: ToolUse) -> bool:
    if use.error or _FAILED.match(use.result):
        return True
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(use.result), dict):
            denied = any(data.get(key) is False for key in ("ok", "success"))
            return denied or bool(data.get("error")) or data.get("status") == "error"
    return False


def _check_arguments(schema: dict[str, Any], call: str, use: ToolUse, is_masked: bool) -> Rating:
    if not use.arguments and (use.error or not use.has_arguments):
        return Rating(None, f"the arguments of a call of {use.name} could not be read")
    try:
        if fault := fault_in(use.arguments, schema):
            return Rating(0, f"calls {call}: {fault[:_LONGEST_ARGUMENT]}")
    except Unsure as what:
        return Rating(None, f"{call} has {what}")
    if is_masked:
        return Rating(None, f"a secret in the arguments of {use.name} was masked before they were checked")
    return _KEPT
