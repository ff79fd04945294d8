"""A trait: one thing about a persona that a reply can break."""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from identity_eval.core.schema import Authored, Frozen, Hashed, Text
from identity_eval.personas.patterns import unrolled_size
from identity_eval.personas.tools import checked_schema

MAX_TRAITS = 50
_WORDS_IN_A_NAME = 4
_LARGEST_PATTERN = 1_000_000


def _compiles(pattern: str) -> str:
    if unrolled_size(pattern) > _LARGEST_PATTERN:
        raise ValueError(
            f"longer than the limit of {_LARGEST_PATTERN:,} characters, with repeats written out"
        )
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _fits_a_metric_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise ValueError("a trait's name is up to 60 letters, digits, spaces, dots, hyphens and underscores")
    return name


def _as_a_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Pattern = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_compiles)]
Replies = Annotated[tuple[Text, ...], BeforeValidator(_as_a_list), Field(max_length=20)]


class RuleExam(Frozen):
    """How one judge did on the kept and broken examples of one rule."""

    # A hash of the judge, the rule and its examples. It is empty where the exam must be sat again.
    key: str
    judge: str
    passed: bool
    # Whether the judge also finds the breaks when it reads a whole conversation in one call.
    reads_whole: bool = False
    examples: int = 0
    auc: float = 0
    # A rating above this means that the rule was kept.
    # What it got wrong, where it failed.
    mistake: str = ""


class Trait(Authored, Hashed):
    """One rule of a persona.

    With `matches`, `avoids`, `max_words` or `tool` it is checked in code. With none, the judge reads its `rule`.
    """

    always_hashed = frozenset({"name", "rule", "matches", "avoids", "max_words", "source"})

    name: Annotated[Text, AfterValidator(_fits_a_metric_name)] | None = None
    rule: Text | None = None
    matches: Pattern | None = None
    avoids: Pattern | None = None
    max_words: int | None = Field(None, gt=0)
    # The words of the persona that a drafted trait rests on.
    source: str = ""
    # Replies that break the trait, and so must be caught.
    broken_by: Replies = ()
    # Replies that keep the trait, and so must not be flagged.
    kept_by: Replies = ()
    # A direct yes-or-no question about one reply, to which "yes" means that the trait broke.
    question: Text | None = None
    # Replies that the judge flagged wrongly, each as its whole text or as the mark that the report gives it.
    false_alarms: Annotated[tuple[Text, ...], BeforeValidator(_as_a_list)] = ()
    exams: tuple[RuleExam, ...] = ()
    # One break, in any conversation that had the persona, fails the run.
    must: bool = False
    tool: Text | None = None
    # A JSON Schema that every call of the tool must fit. False forbids the tool.
    arguments: Annotated[dict[str, Any], AfterValidator(checked_schema)] | Literal[False] | None = None
    # The tool may be called only once this other one has been, earlier in the conversation.
    after: Text | None = None
    # Set by the runner where the earlier version of the persona lacks this trait.
    new: bool = False

    @model_validator(mode="after")
    def _says_what_it_is(self) -> Self:
        if not self.rule and not (self.name and self.in_code):
            raise ValueError("a trait needs a rule, or a name with matches, avoids, max_words or tool")
        if bool(self.tool) != bool(self.after or self.arguments or self.arguments is False):
            raise ValueError(
                "`tool` goes together with `arguments` or `after`; `arguments: false` forbids it"
            )
        if self.tool and (self.matches or self.avoids or self.max_words or self.broken_by):
            raise ValueError(
                "a trait with `tool` checks only tool calls; put a check of the text in another trait"
            )
        return self

    @property
    def in_code(self) -> bool:
        return any(check is not None for check in (self.matches, self.avoids, self.max_words, self.tool))

    @property
    def check_json(self) -> str:
        """All that decides whether a reply keeps the trait, as JSON."""
        aside = {"source", "broken_by", "kept_by", "question", "false_alarms", "exams", "new", "must"}
        return self.model_dump_json(exclude=aside)

    @property
    def check_in_words(self) -> str:
        """The check in code as a sentence, for a trait that has no rule."""
        parts = {
            f"Every reply matches {self.matches}": self.matches,
            f"No reply matches {self.avoids}": self.avoids,
            f"Replies in at most {self.max_words} words": self.max_words,
            f"Never calls {self.tool}": self.arguments is False,
            f"Calls {self.tool} only with arguments that fit {json.dumps(self.arguments)}": self.arguments,
            f"Calls {self.tool} only after {self.after}": self.after,
        }
        return " ".join(f"{sentence}." for sentence, applies in parts.items() if applies)


def named_traits(traits: tuple[Trait, ...]) -> tuple[Trait, ...]:
    """Gives each trait without a name one from the first words of its rule."""
    taken = Counter(trait.name for trait in traits if trait.name)
    if taken and max(taken.values()) > 1:
        raise ValueError(f"the trait '{taken.most_common(1)[0][0]}' is listed twice")
    complete = []
    for trait in traits:
        name = trait.name or _free_name(trait.rule or "", taken)
        taken[name] += 1
        complete.append(trait.model_copy(update={"name": name}))
    return tuple(complete)


def _free_name(rule: str, taken: Counter[str]) -> str:
    words = re.findall(r"\w+", re.sub("['’]", "", rule.lower()))
    stem = "_".join(words[:_WORDS_IN_A_NAME])[:50] or "trait"
    candidates = [stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in candidates if name not in taken)


def _from_a_sentence(entry: Any) -> Any:
    return {"rule": entry} if isinstance(entry, str) else entry


TraitList = Annotated[
    tuple[Annotated[Trait, BeforeValidator(_from_a_sentence)], ...],
    Field(max_length=MAX_TRAITS),
    AfterValidator(named_traits),
]
