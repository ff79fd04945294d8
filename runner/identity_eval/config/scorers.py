"""Finding a scorer, or a question to the judge, by name."""

from collections.abc import Iterable, Iterator

from identity_eval.config.compose import Composed, Composer
from identity_eval.config.settings import Settings
from identity_eval.core.errors import InputError
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import suggestion
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.rubric import RubricEntry, build_rubric
from identity_eval.scoring.scorer import RatesByRule, RatesText

_ALIASES = {"hedge": "hedge_rate"}


def find_scorer(name: str, scorers: Iterable[RubricEntry]) -> RubricEntry:
    """Return the scorer of this name. It must be able to score a single text."""
    name = name.strip().lower()
    wanted = _ALIASES.get(name, name)
    entries: dict[str, RubricEntry] = {}
    for entry in scorers:
        if entries.setdefault(entry.name, entry).name == wanted and isinstance(
            entry.scorer, RatesText | RatesByRule
        ):
            return entry
    readers = [
        *_ALIASES,
        *(key for key, entry in entries.items() if isinstance(entry.scorer, RatesText | RatesByRule)),
    ]
    problem = f"'{name}' does not score single texts" if wanted in entries else f"unknown scorer '{name}'"
    raise InputError(f"{problem}.{suggestion(name, readers)} Choose from: {', '.join(readers)}")


def find_questions(name: str, scorers: Iterable[RubricEntry]) -> list[Dimension]:
    """Return the questions of the scorer of this name or, failing that, the one whose examples have it."""
    name = name.strip().lower()
    for entry in scorers:
        if entry.name == _ALIASES.get(name, name):
            return list(entry.questions)
        for question in entry.questions:
            if question.examples and question.examples_name == name:
                return [question]
    return []


def break_score(question: Dimension, entries: Iterable[RubricEntry]) -> float | None:
    """Return the score that means a break on this question, if the scorer that asks it says."""
    owner = next((entry.scorer for entry in entries if question in entry.questions), None)
    says = getattr(owner, "break_score", None)
    return says(question) if says else None


def known_scorers(composer: Composer, settings: Settings, by_code: bool = False) -> Iterator[RubricEntry]:
    """Yield the scorers of the configured rubric first, and then the shipped ones.

    With `by_code`, a shipped scorer that can do without its judge is yielded only in that form.
    """
    yield from settings.scorers
    for path in sorted(DATA_ROOT.glob("conf/rubric/*.yaml")):
        rubric = Composed.of(composer.load([f"rubric={path.stem}"])).values["rubric"]
        entries = build_rubric(rubric["scorers"])
        yield from (entry for entry in entries if not (by_code and entry.code_first and entry.judged))
