"""A named set of scorers."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from identity_eval.core.metric import About, Metric, Metrics
from identity_eval.core.plugins import build, own_code
from identity_eval.core.profile import Profile
from identity_eval.core.schema import digest
from identity_eval.legacy.plugins import JudgedScorer, Scorer, as_measure
from identity_eval.scoring.conversations import across_conversations
from identity_eval.scoring.judge import Dimension
from identity_eval.scoring.scorer import Measures, ScoringContext


@dataclass(frozen=True)
class RubricEntry:
    """One scorer of a rubric. The runner calls scorers, of whichever form, only through this."""

    name: str
    scorer: Any
    # The scorer's own version, and a hash of its config, which holds any judge wording, and its examples.
    version: str
    # Set for a scorer of an older form, in place of the `measure` that it lacks.
    adapter: Callable[[ScoringContext], Awaitable[Metrics]] | None = None

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return tuple(getattr(self.scorer, "questions", ())) if self.describes else ()

    def questions_for(self, axis: Profile, script: Mapping[str, Any]) -> tuple[Dimension, ...]:
        """Return the questions on which the judge is examined before this cell's subject is called."""
        may_ask = getattr(self.scorer, "may_ask", None)
        return self.questions if not self.code_first and (may_ask is None or may_ask(axis, script)) else ()

    @property
    def code_first(self) -> bool:
        return bool(getattr(self.scorer, "code_first", False))

    @property
    def judged(self) -> bool:
        return bool(self.questions) or (not self.describes and isinstance(self.scorer, JudgedScorer))

    def calls(self, turns: int, kinds: Mapping[str, int]) -> int | None:
        """Return the most ratings that it asks for, or None if it leaves the count to the lane's plan."""
        if ratings := getattr(self.scorer, "ratings", None):
            return sum(ratings(kind) * count for kind, count in (kinds or {"": turns}).items())
        return turns * getattr(self.scorer, "calls_per_turn", 0) or None

    @property
    def reports(self) -> Mapping[str, About]:
        listed = getattr(self.scorer, "reports", ("*",))
        return listed if isinstance(listed, Mapping) else dict.fromkeys(listed, About())

    @property
    def describes(self) -> bool:
        """Whether it says what its metrics are. If not, that is inferred from their names."""
        return self.adapter is None

    def about(self, metric: str) -> About | None:
        """Describe the metric, or return None if it is not reported. An exact name wins over a wildcard."""
        reports = self.reports
        if metric in reports:
            return reports[metric]
        return next((about for pattern, about in reports.items() if fnmatchcase(metric, pattern)), None)

    def is_named_in(self, names: Iterable[str]) -> bool:
        """Say whether one of the names means this scorer. `family` names the scorer `family/member` too."""
        return any(self.name == name or self.name.startswith(f"{name}/") for name in names)

    async def measure(self, context: ScoringContext) -> Metrics:
        measure = self.adapter or self.scorer.measure
        apart = getattr(self.scorer, "per_conversation", False)
        metrics = await (across_conversations(measure, context) if apart else measure(context))
        return {name: _described(metric, self.about(name) or About()) for name, metric in metrics.items()}


def build_rubric(scorers: Mapping[str, Mapping[str, Any]]) -> tuple[RubricEntry, ...]:
    entries = []
    for name, node in scorers.items():
        scorer = build(node, f"rubric.scorers.{name}", Scorer, JudgedScorer, Measures)
        adapter = as_measure(scorer)
        questions: Iterable[Dimension] = RubricEntry(name, scorer, "", adapter).questions
        examples = [question.load_examples() for question in questions if question.examples]
        version = f"{getattr(scorer, 'version', 1)}-{digest(node, *own_code(scorer), *examples)[:8]}"
        entries.append(RubricEntry(name, scorer, version, adapter))
    return tuple(entries)


def _described(metric: Metric, about: About) -> Metric:
    """Copy the description onto the metric, but keep each field that the scorer set itself."""
    unset = about.model_fields_set - metric.model_fields_set
    return metric.changed(**{field: getattr(about, field) for field in unset})
