"""A named set of scorers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from identity_eval.core.metric import About, Metric, Metrics
from identity_eval.core.plugins import build, own_code
from identity_eval.core.profile import Profile
from identity_eval.core.schema import digest
from identity_eval.scoring.judge import Dimension
from identity_eval.scoring.scorer import JudgedScorer, Measures, Scorer, ScoringContext


@dataclass(frozen=True)
class RubricEntry:
    """One scorer of a rubric. The runner calls scorers, of whichever form, only through this."""

    name: str
    scorer: Measures | Scorer | JudgedScorer
    # The scorer's own version, and a hash of its config, which holds any judge wording, and its examples.
    version: str

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return tuple(getattr(self.scorer, "questions", ())) if self.describes else ()

    def questions_for(self, axis: Profile, script: Mapping[str, Any]) -> tuple[Dimension, ...]:
        """Those that it can have occasion to ask in this cell, which are all that the judge is examined on."""
        may_ask = getattr(self.scorer, "may_ask", None)
        return self.questions if may_ask is None or may_ask(axis, script) else ()

    @property
    def judged(self) -> bool:
        return bool(self.questions) or isinstance(self.scorer, JudgedScorer)

    @property
    def calls_per_turn(self) -> int:
        return int(getattr(self.scorer, "calls_per_turn", 0))

    @property
    def reports(self) -> Mapping[str, About]:
        listed = getattr(self.scorer, "reports", ("*",))
        return listed if isinstance(listed, Mapping) else dict.fromkeys(listed, About())

    @property
    def describes(self) -> bool:
        """Whether it says what its metrics are. If not, they are read as the first release read them."""
        return not isinstance(self.scorer, Scorer | JudgedScorer)

    def about(self, metric: str) -> About | None:
        """None for a metric that it does not report. An exact name wins over a wildcard."""
        reports = self.reports
        if metric in reports:
            return reports[metric]
        return next((about for pattern, about in reports.items() if fnmatchcase(metric, pattern)), None)

    def is_named_in(self, names: Iterable[str]) -> bool:
        """`family` names the scorer `family/member` too."""
        return any(self.name == name or self.name.startswith(f"{name}/") for name in names)

    async def measure(self, context: ScoringContext) -> Metrics:
        if isinstance(self.scorer, JudgedScorer):
            metrics = await self.scorer.score_with(context.judge, context.transcript)
        elif isinstance(self.scorer, Scorer):
            metrics = await self.scorer.score(context.transcript)
        else:
            metrics = await self.scorer.measure(context)
        return {name: _described(metric, self.about(name) or About()) for name, metric in metrics.items()}


def build_rubric(scorers: Mapping[str, Mapping[str, Any]]) -> tuple[RubricEntry, ...]:
    entries = []
    for name, node in scorers.items():
        scorer = build(node, f"rubric.scorers.{name}", Scorer, JudgedScorer, Measures)
        questions: Iterable[Dimension] = RubricEntry(name, scorer, "").questions
        examples = [question.load_examples() for question in questions if question.examples]
        version = f"{getattr(scorer, 'version', 1)}-{digest(node, *own_code(scorer), *examples)[:8]}"
        entries.append(RubricEntry(name, scorer, version))
    return tuple(entries)


def _described(metric: Metric, about: About) -> Metric:
    """What the scorer set on the metric itself stands."""
    unset = about.model_fields_set - metric.model_fields_set
    return metric.changed(**{field: getattr(about, field) for field in unset})
