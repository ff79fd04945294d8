"""A named set of scorers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from identity_eval.core.plugins import build, own_code
from identity_eval.core.schema import digest
from identity_eval.scoring.scorer import AnyScorer, JudgedScorer, Scorer


@dataclass(frozen=True)
class RubricEntry:
    name: str
    scorer: AnyScorer
    # The scorer's own version, and a hash of its config, which holds any judge wording.
    version: str

    @property
    def judged(self) -> bool:
        return isinstance(self.scorer, JudgedScorer)

    def may_report(self, metric: str) -> bool:
        return any(fnmatchcase(metric, pattern) for pattern in getattr(self.scorer, "reports", ("*",)))

    def is_named_in(self, names: Iterable[str]) -> bool:
        """`mcadams` names `mcadams/agency` too."""
        return any(self.name == name or self.name.startswith(f"{name}/") for name in names)


def build_rubric(scorers: Mapping[str, Mapping[str, Any]]) -> tuple[RubricEntry, ...]:
    entries = []
    for name, node in scorers.items():
        scorer = build(node, f"rubric.scorers.{name}", Scorer, JudgedScorer)
        entries.append(
            RubricEntry(
                name, scorer, f"{getattr(scorer, 'version', 1)}-{digest(node, *own_code(scorer))[:8]}"
            )
        )
    return tuple(entries)
