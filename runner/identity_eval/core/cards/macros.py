"""Expands the `{{macros}}` in a character card."""

import random
import re

from identity_eval.core.schema import derive_seed

USER_NAME = "User"

_DEEPEST_NESTING = 8
_NAME = re.compile(r"\{\{\s*(char|user)\s*\}\}|<(bot|char|user)>", re.IGNORECASE)
_ORIGINAL = re.compile(r"\{\{\s*original\s*\}\}", re.IGNORECASE)
# Holds no other macro, so that the innermost is filled in first.
_INNERMOST = re.compile(r"\{\{((?:[^{}]++|\{(?!\{)|\}(?!\}))*+)\}\}")
_CALL = re.compile(r"\s*(\w+)\s*[: ](.*)", re.DOTALL)
_DICE = re.compile(r"(?:(\d{0,2})d)?([1-9]\d{0,8})([+-]\d{1,9})?", re.IGNORECASE)


def expand_macros(text: str, character: str, original: str = "") -> str:
    """Expand the macros in the text, and leave unknown ones as they are.

    Random choices are seeded by the text, so a card always gives the same result.
    """
    chance = random.Random(derive_seed(0, text))
    text = _ORIGINAL.sub(lambda _: original, text)
    text = _NAME.sub(lambda name: USER_NAME if "user" in name[0].lower() else character, text)
    for _ in range(_DEEPEST_NESTING):
        before, text = text, _INNERMOST.sub(lambda macro: _value(macro, chance), text)
        if text == before:
            break
    return text.strip()


def _value(macro: re.Match[str], chance: random.Random) -> str:
    if macro[1].lstrip().startswith("//"):
        return ""
    call = _CALL.fullmatch(macro[1])
    name, argument = (call[1].lower(), call[2]) if call else ("", "")
    if name in ("comment", "hidden_key"):
        return ""
    if name in ("random", "pick"):
        return chance.choice(_options(argument))
    if name == "reverse":
        return argument[::-1]
    if name == "roll" and (dice := _DICE.fullmatch(argument.strip(": "))):
        count, sides, bonus = int(dice[1] or 1), int(dice[2]), int(dice[3] or 0)
        return str(sum(chance.choices(range(1, sides + 1), k=count)) + bonus)
    return macro[0]


def _options(argument: str) -> list[str]:
    """Split a list of options that is written as `a,b\\,c` or, in some front ends, as `:a::b,c`."""
    listed = argument.removeprefix(":")
    options = listed.split("::") if "::" in listed else re.split(r"(?<!\\),", listed)
    return [option.replace("\\,", ",").strip() for option in options]
