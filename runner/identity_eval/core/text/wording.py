"""Splits text into words, so that typography and Markdown never change a score, and searches by them."""

import heapq
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence, Set
from functools import lru_cache

import snowballstemmer

_APOSTROPHES = "’‘ʼ`´′"
# Run before NFKC, which would turn an acute accent used as an apostrophe into a space.
_STRAIGHTEN = str.maketrans(_APOSTROPHES, "'" * len(_APOSTROPHES))
_LINK_TARGET = re.compile(r"(?<=\])\([^\s()]{1,2000}\)")
_CODE_FENCE = re.compile(r"^ {0,3}(?:```|~~~)[\w+-]{0,20}[ \t]*\r?$", re.MULTILINE)
_BLOCK_START = re.compile(r"^[ \t>]{0,20}(?:(?:[-*+•]|\d{1,3}[.)])[ \t]+(?=\S)|\r?$)", re.MULTILINE)
_HEADING = re.compile(r"^ {0,3}#{1,6} .*", re.MULTILINE)
# Chinese and Japanese put no space between words, so each character stands for one.
_UNSPACED = re.compile(r"([\u3040-\u30ff\u3400-\u9fff])")
_TOKEN = re.compile(r"[^\s.,?']+(?:(?:'|(?<=\d)[.,](?=\d))[^\s.,?']+)*|[.,?]")
_STEMMER = snowballstemmer.stemmer("english")

MARKS = frozenset(".,?")


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f" or character == "*":
        return ""  # Invisible characters and emphasis can sit inside a word.
    if category[0] in "LMN" or character in ".,?'":
        return character
    if character in "!。":
        return "."
    return " , " if character in ";:()—" else " "


def tokens(text: str) -> list[str]:
    """Split a text into words and marks, keeping letter case.

    "." or "?" ends a sentence, and "," ends a clause.
    """
    text = unicodedata.normalize("NFKC", _CODE_FENCE.sub("", text).translate(_STRAIGHTEN))
    text = _HEADING.sub(r"\g<0> .", _BLOCK_START.sub(" . ", _LINK_TARGET.sub("", text)))
    text = text.translate({ord(character): _plain(character) for character in set(text)})
    return _TOKEN.findall(_UNSPACED.sub(r" \1 ", text))


def words(text: str) -> list[str]:
    """Return the words of a text in any script, in lower case and without punctuation, quotes or Markdown."""
    return [token.casefold() for token in tokens(text) if token not in MARKS]


@lru_cache(maxsize=50_000)
def snowball_stem(word: str) -> str:
    """Return the Snowball stem of an English word in lower case."""
    return str(_STEMMER.stemWord(word))


def prefixes(text: str, letters: int, shortest: int = 1) -> set[str]:
    """Return the first letters of each word that is long enough. They stand for its other forms, in any language."""
    return {word[:letters] for word in words(text) if len(word) >= shortest}


def excerpt(text: str, longest: int) -> str:
    """Shorten a text to about `longest` characters by cutting out its middle, at spaces.

    Both ends are kept, because a reply often breaks a rule in its last words.
    """
    text, half = " ".join(text.split()), longest // 2
    if len(text) <= longest:
        return text
    return f"{text[:half].rsplit(' ', 1)[0]} … {text[-half:].split(' ', 1)[-1]}"


def most_alike(
    texts: Sequence[Set[str]],
    query: Set[str],
    count: int,
    *,
    weight: Callable[[int], float] = lambda frequency: 1 / frequency,
    above: float = -math.inf,
) -> list[int]:
    """Return the indexes of the `count` texts that share the most words with the query, best first.

    Each text, and the query, is a set of words or stems. A text's score is the sum of the weights of the
    words that it shares. `weight` is given the number of texts that contain a word, and by default a rare
    word counts for more. Only texts that score more than `above` are returned. In a tie, the later one wins.
    """
    shared = [words & query for words in texts]
    frequencies = Counter(word for words in shared for word in words)
    weights = {word: weight(frequency) for word, frequency in frequencies.items()}
    # fsum gives the same result in any order, and the order of a set differs between processes.
    scored = ((math.fsum(map(weights.__getitem__, words)), index) for index, words in enumerate(shared))
    return [index for score, index in heapq.nlargest(count, scored) if score > above]
