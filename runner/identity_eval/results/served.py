"""Which model really answered. A server may ignore the name that it is given, or change the model behind it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from identity_eval.core.usage import Usage
from identity_eval.results.result import Result


class Served(NamedTuple):
    asked: str
    answered: str


def served_by_role(usage: Mapping[str, Usage]) -> dict[str, tuple[str, ...]]:
    """Return the names under which each role's server answered. A role whose server gave no name is left out."""
    names = {role: {name for names in one.served.values() for name in names} for role, one in usage.items()}
    return {role: tuple(sorted(found)) for role, found in names.items() if found}


def notes_on_a_run(usage: Mapping[str, Usage]) -> list[str]:
    by_role = [
        [Served(asked, name) for asked, names in one.served.items() for name in names]
        for one in usage.values()
    ]
    changes = [note for answers in by_role for note in _changes(answers, "during this run")]
    return list(dict.fromkeys([*changes, *_shared(chain.from_iterable(by_role))]))


def notes_on_a_comparison(results: Sequence[Result]) -> list[str]:
    """Warn where two runs were answered by different models.

    Takes only the roles that one model played, since a run with several has its own note.
    """
    notes: list[str] = []
    for role in dict.fromkeys(role for result in results for role in result.served):
        named = [(result.factors.get(role), result.served.get(role, ())) for result in results]
        answers = [Served(str(asked), names[0]) for asked, names in named if asked and len(names) == 1]
        notes += [*_shared(answers), *_changes(answers, "between these runs")]
    return list(dict.fromkeys(notes))


def _changes(answers: Iterable[Served], when: str) -> Iterator[str]:
    served_as = defaultdict(set)
    for asked, served in answers:
        served_as[asked].add(served)
    for asked, names in served_as.items():
        if len(names) > 1:
            yield f"The model served as {asked} changed {when}: {_listed(names)} answered."


def _shared(answers: Iterable[Served]) -> Iterator[str]:
    asked_as = defaultdict(set)
    for asked, served in answers:
        asked_as[served].add(asked)
    for served, names in asked_as.items():
        if len(names) > 1:
            yield f"The same model, {served}, answered for {_listed(names)}: the server may ignore the name."


def _listed(names: set[str]) -> str:
    *first, last = sorted(names)
    return f"{', '.join(first[:3])} and {last if len(first) <= 3 else f'{len(names) - 3} more'}"
