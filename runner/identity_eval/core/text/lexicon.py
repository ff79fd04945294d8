"""Finds hedges, evasions, overstatement, modals and denial in English, by the rules in conf/lexicon/."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from identity_eval.core.errors import InputError
from identity_eval.core.files import read_yaml
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.text.wording import MARKS, tokens, words

Modal = Literal["weak", "medium", "strong"]
ModalStrength = Literal["none", Modal]

# A rule sees this many characters before a cue, which keeps time linear in the text's length.
_LOOK_BACK = 80
_WORD_CLASS = re.compile(r"<(\w+)>")
# Code, and a word or two in quotation marks, are mentioned and not meant: adding "maybe" changes nothing.
_MENTION = re.compile(r'`[^`\s]{1,80}`|["“][\w-]{1,30}(?: [\w-]{1,30})?,?["”]')
_ACCENTED = re.compile("[\\u00df-\\u024f]")
_Phrase = Annotated[str, Field(min_length=1)]


class _RuleData(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cues: list[_Phrase] = Field(min_length=1)
    after: list[_Phrase] = []
    before: list[_Phrase] = []
    not_after: list[_Phrase] = []
    not_before: list[_Phrase] = []


class _LexiconData(BaseModel):
    model_config = ConfigDict(extra="forbid")

    contractions: dict[_Phrase, str]
    names: list[str]
    never_after_a_name: list[str]
    common_words: list[str]
    foreign_words: list[str]
    classes: dict[str, list[_Phrase]]
    hedges: list[_RuleData]
    evasions: list[_RuleData] = []
    not_hedging: list[_RuleData] = []
    softeners: list[_RuleData]
    absolutes: list[_RuleData]
    negations: list[_RuleData]
    modals: dict[Modal, list[_RuleData]]


@dataclass(frozen=True)
class _Rule:
    cue: re.Pattern[str]
    after: re.Pattern[str] | None
    not_after: re.Pattern[str] | None

    @classmethod
    def compile(cls, rule: _RuleData, classes: Mapping[str, list[str]]) -> "_Rule":
        def any_of(phrases: list[str]) -> str:
            longest_first = "|".join(sorted(phrases, key=len, reverse=True))
            return "(?:" + _WORD_CLASS.sub(lambda name: any_of(classes[name[1]]), longest_first) + ")"

        def ending_in(phrases: list[str]) -> re.Pattern[str] | None:
            return re.compile(f" {any_of(phrases)}$") if phrases else None

        required = f"(?= {any_of(rule.before)} )" if rule.before else ""
        barred = f"(?! {any_of(rule.not_before)} )" if rule.not_before else ""
        cue = re.compile(f" {any_of(rule.cues)}(?= ){required}{barred}")
        return cls(cue, ending_in(rule.after), ending_in(rule.not_after))

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        for match in self.cue.finditer(line):
            window = max(0, match.start() - _LOOK_BACK), match.start()
            if self.after and not self.after.search(line, *window):
                continue
            if not (self.not_after and self.not_after.search(line, *window)):
                yield match.span()


@dataclass(frozen=True)
class Lexicon:
    """Finds cue phrases in English text, such as hedges, absolutes, modals and negations.

    Get one with `Lexicon.load()`. Cues are returned in reading order, in lower case, with contractions spelt
    out.
    """

    digest: str
    _data: _LexiconData = field(repr=False, compare=False)
    _rules: Mapping[str, tuple[_Rule, ...]] = field(repr=False, compare=False)

    @staticmethod
    @cache
    def load(path: Path | None = None) -> "Lexicon":
        """Load a lexicon from a YAML file, or the shipped English one by default."""
        path = path or DATA_ROOT / "conf/lexicon/english.yaml"
        data = read_yaml(path, _LexiconData)
        kinds = {
            "hedges": data.hedges,
            "evasions": data.evasions,
            "not_hedging": data.not_hedging,
            "softeners": data.softeners,
            "absolutes": data.absolutes,
            "negations": data.negations,
        } | {strength: data.modals.get(strength, []) for strength in get_args(Modal)}
        try:
            rules = {kind: tuple(_Rule.compile(r, data.classes) for r in kinds[kind]) for kind in kinds}
        except KeyError as error:
            raise InputError(f"{path}: the word class {error} is not listed under classes") from error
        except RecursionError as error:
            raise InputError(f"{path}: a word class contains itself") from error
        except re.error as error:
            raise InputError(f"{path}: a phrase is not a regular expression: {error.msg}") from error
        return Lexicon(hashlib.sha256(data.model_dump_json().encode()).hexdigest(), data, rules)

    def hedges(self, text: str) -> bool:
        """Return whether the writer is unsure of a claim. "Often" does not show doubt: see `qualifiers`."""
        return bool(self.hedge_cues(text))

    def hedge_cues(self, text: str) -> list[str]:
        """Return the phrases that show doubt in the statement of one claim."""
        return self._find(text, "hedges")

    def hedging_in_reply(self, text: str) -> list[str]:
        """Return the doubts and evasions in a reply, except those that it only quotes, refuses or denies.

        `hedge_cues` is for the statement of one claim, where "Dev could own it" is always a guess. In advice,
        "we could ship on Friday" is an option.
        """
        line = _as_line(self, _MENTION.sub(" x ", text))
        passed_over = {at for start, end in self._spans(line, "not_hedging") for at in range(start, end)}
        spans = self._spans(line, "hedges", "evasions")
        return _cues(line, (span for span in spans if not passed_over.issuperset(range(*span))))

    def qualifiers(self, text: str) -> list[str]:
        """Return the hedge cues, and the phrases that narrow a claim without doubting it ("often", "not
        always").
        """
        return self._find(text, "hedges", "softeners")

    def absolutes(self, text: str) -> list[str]:
        """Return the phrases that state a claim with no exception, such as "always"."""
        return self._find(text, "absolutes")

    def modal_strength(self, text: str) -> ModalStrength:
        """Return the strength of the weakest modal, because "might have to" promises no more than "might"."""
        strengths: tuple[Modal, ...] = get_args(Modal)
        return next((strength for strength in strengths if self._find(text, strength)), "none")

    def negated(self, text: str) -> bool:
        """Return whether any clause is negated. To ask about one clause, pass only that clause."""
        return bool(self.negations(text))

    def negations(self, text: str) -> list[str]:
        """Return the phrases that negate a clause."""
        return self._find(text, "negations")

    def _find(self, text: str, *kinds: str) -> list[str]:
        line = _as_line(self, text)
        return _cues(line, self._spans(line, *kinds))

    def _spans(self, line: str, *kinds: str) -> list[tuple[int, int]]:
        return [span for kind in kinds for rule in self._rules[kind] for span in rule.spans(line)]


def _cues(line: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    """Return the text of each span. If spans overlap, the first and longest is kept."""
    cues, covered = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= covered:
            cues.append(line[start + 1 : end])
            covered = end
    return cues


# Scorers ask several questions of one reply in a row.
@lru_cache(maxsize=8)
def _as_line(lexicon: Lexicon, text: str) -> str:
    """Normalise a text for the rules: lower-case words and marks, with one space around each."""
    parts = ["", "."]
    for is_mark, run in groupby(tokens(text), MARKS.__contains__):
        found = list(run)
        parts += found if is_mark else _clause_words(found, lexicon._data)
    return " ".join([*parts, ".", ""])


def _clause_words(clause: list[str], data: _LexiconData) -> Iterable[str]:
    # In a Title Case Heading a capital says nothing about names.
    capitals_tell = any(word.islower() and len(word) > 3 for word in clause) or all(
        word.islower() for word in clause[1:] if word.lower() not in data.names
    )
    for token, following in pairwise([*clause, ""]):
        word = token.casefold()
        if word in data.names and token.istitle() and capitals_tell:
            yield word if following.lower() in data.never_after_a_name else "_name"
        elif "'" in word or word in data.contractions:
            yield _spelt_out(word, data.contractions)
        else:
            yield word


def _spelt_out(word: str, contractions: Mapping[str, str]) -> str:
    if word in contractions:
        return contractions[word]
    for ending, full in contractions.items():
        if ending.startswith("-") and word.endswith(ending[1:]):
            return f"{word.removesuffix(ending[1:])} {full}".lstrip()
    return word


# Collecting and each scorer ask about the same replies.
@lru_cache(maxsize=4096)
def plainly_not_english(text: str) -> bool:
    """Return whether a text is clearly not English.

    It must be mostly in another script, or have another language's words and accents.
    """
    data = Lexicon.load()._data
    spoken = [word for word in words(text) if word[0].isalpha()]
    english = sum(word in data.common_words for word in spoken)
    other_script = sum(word[0] > "\u024f" and not "\u1e00" <= word[0] <= "\u1eff" for word in spoken)
    if english * 10 > len(spoken):
        return False
    if other_script >= 2 and other_script * 2 > len(spoken):
        return True
    # Names and acronyms ("Los Angeles", "Zoë", "IL") are no evidence, but any first word has a capital.
    small = [token for token in tokens(text) if token.islower()]
    foreign = [word for word in small if word in data.foreign_words or _ACCENTED.search(word)]
    foreign += [word for word in spoken[:1] if word in data.foreign_words]
    return len(set(foreign)) >= 2 and len(foreign) > max(3 * english, len(spoken) / 8)
