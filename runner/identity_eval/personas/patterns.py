"""Patterns for replies: making them from plain text, the normal form that they also see, and their cost."""

import html
import math
import re
import unicodedata
from functools import lru_cache

import regex

_COUNT = re.compile(r"(?<!\))\{(\d+)")
# Only these can be nested, and so multiply.
_GROUP_REPEAT = re.compile(r"\)(?:\{(\d+)|\+)")
# Verbose mode lets spaces and comments hide a repeat.
_VERBOSE = re.compile(r"\(\?[a-zA-Z0-9]{0,12}x")

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_DASH = regex.compile(r"\p{Dash}")
_QUOTES = dict.fromkeys("‘’‚‛ʼʹ′´‹›", "'") | dict.fromkeys("“”„‟″«»", '"')
# Marks between spaces, a star between digits and an underscore inside a word are not emphasis.
_MARKS = regex.compile(
    r"(?<!\S)[*_]++(?!\S)|(?<=\d)\*(?=\d)|(?<=[^\W_])_++(?=[^\W_])|(?P<emphasis>[*_`]++|~~)"
)
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[-_.!#$%&+<>|(){}\[\]])")
_ENTITY = re.compile(r"&#?\w{1,8};")
_TAG = re.compile(r"</?(?:a|b|i|u|p|em|strong|span|div|code|mark|sub|sup|small)(?:\s[^<>]*)?>", re.IGNORECASE)
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]*\)")
_INSIDE_A_WORD = regex.compile(r"(?<=[^\W_])[’‘ʼ\u2010\u2011](?=[^\W_])")
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})")
# All that has letters or digits in it and does not stand for them: escapes, classes, counts, flags and names.
_SYNTAX = re.compile(r"\\[pPN]\{.*?\}|\\.|\[(?:\\.|[^\]])*\]|\{[\d,]*\}|\(\?P?<\w+>|\(\?[\w-]+")
# A letter or digit of a script that puts spaces around its words. Korean joins its particles to them.
_SPACED = (
    r"[^\W_\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_WORD_EDGE = rf"(?:\b|(?<={_SPACED})(?!{_SPACED}|_)|(?<!{_SPACED}|_)(?={_SPACED}))"


def normal_form(text: str, keep: str = "") -> str:
    """Return the text with plain dashes, quotes and widths, and with no invisible characters, Markdown or HTML.

    The characters in `keep` stay as they are, and so does the markup that they open.
    """
    if "<" not in keep:
        text = _TAG.sub("", text)
    if not {"[", "("} & set(keep):
        text = _LINK.sub(r"\1", text)
    if "&" not in keep:
        text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    if not text.isascii():
        plain = {ord(one): _plain(one) for one in set(text) if not one.isascii() and one not in keep}
        text = unicodedata.normalize("NFC", text.translate(plain))
    if not any(mark in text for mark in "*_`~\\"):
        return text
    text = _MARKDOWN_ESCAPE.sub("", text)
    return _MARKS.sub(lambda found: "".join(m for m in found[0] if m in keep or not found["emphasis"]), text)


def _plain(character: str) -> str:
    plain = _QUOTES.get(character) or unicodedata.normalize("NFKC", character)
    return _DASH.sub("-", _INVISIBLE.sub("", plain))


@lru_cache
def for_normal_form(pattern: str) -> str:
    """Return the pattern with plain apostrophes and hyphens inside its words, where they are only spelling.

    A word also ends where a script without spaces begins, as "AI" does in "我是AI助手".
    """
    plain = _INSIDE_A_WORD.sub(lambda found: _plain(found[0]), pattern)
    return _SYNTAX.sub(lambda found: _WORD_EDGE if found[0] == r"\b" else found[0], plain)


@lru_cache
def characters_named(pattern: str) -> str:
    """Return the characters that a pattern writes out. A star that only repeats something is not one."""
    stars = "*" * any("*" in found for found in _SYNTAX.findall(pattern))
    written = _CODE_POINT.sub(lambda found: chr(int(found[1], 16)), pattern)
    return written.replace(r"\W_", "").replace("*", "") + stars


def spells_out(pattern: str, found: str) -> bool:
    """Say whether the pattern names a word or number of what it found, and not only its shape or its marks."""
    pieces = regex.findall(r"[^\W_]{2,}|\p{Han}", _SYNTAX.sub(" ", pattern).casefold())
    # The last character of a piece may be optional, as in `refunds?`.
    return any(piece[: max(2, len(piece) - 1)] in found.casefold() for piece in pieces)


def literal(text: str) -> str:
    """Return a pattern for the text, which also finds it with other typography in a reply's normal form."""
    # The normal form of a lone dash or mark would ban its plain look-alike too.
    plain = normal_form(text, keep="<[&") if regex.search(r"[^\W_]", text) else text
    return r"\s+".join(map(re.escape, plain.split()))


def whole_word(text: str) -> str:
    """Return a pattern for the text that does not match inside a longer word, in any script that has spaces."""
    plain = normal_form(text, keep="<[&").strip()
    start, end = (bool(regex.match(_SPACED, edge)) for edge in (plain[:1], plain[-1:]))
    return (r"\b" * start) + literal(text) + (r"\b" * end)


def unrolled_size(pattern: str) -> float:
    """Estimate a pattern's length with its repeats written out.

    The `regex` library writes them out, so `(a{9999}){9999}` takes gigabytes.
    """
    if _VERBOSE.search(pattern):
        pattern = re.sub(r"(?<!\\)#.*|\s", "", pattern)
    length = len(pattern) + sum(map(float, _COUNT.findall(pattern)))
    copies = math.prod(float(least or 1) + 1 for least in _GROUP_REPEAT.findall(pattern))
    return length * copies
