"""A named set of scorers, and how each is run on a transcript of one conversation or of many."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import About, Metric, Metrics
from identity_eval.core.plugins import as_first_named, build, own_code
from identity_eval.core.schema import digest
from identity_eval.core.stored_settings import fingerprinted
from identity_eval.core.tasks import each
from identity_eval.personas.profile import Profile
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import Measures, PlannedTurn, ScoringContext
from identity_eval.stats.estimates import across_groups, bootstrap


@dataclass(frozen=True)
class RubricEntry:
    """One scorer of a rubric. The runner calls scorers only through this."""

    name: str
    scorer: Any
    # The scorer's own version, and a hash of its config, which holds any judge wording, and its examples.
    version: str

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return tuple(getattr(self.scorer, "questions", ()))

    def questions_for(self, axis: Profile, script: Mapping[str, Any]) -> tuple[Dimension, ...]:
        """Return the questions on which the judge is examined before this cell's subject is called."""
        may_ask = getattr(self.scorer, "may_ask", None)
        return self.questions if not self.code_first and (may_ask is None or may_ask(axis, script)) else ()

    @property
    def code_first(self) -> bool:
        return bool(getattr(self.scorer, "code_first", False))

    @property
    def judged(self) -> bool:
        return bool(self.questions)

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int | None:
        """Return about how many ratings it will ask for on these turns, or None if it does not say."""
        count = getattr(self.scorer, "ratings", None)
        return count(turns, axis) if count else None

    @cached_property
    def reports(self) -> Mapping[str, About]:
        listed = getattr(self.scorer, "reports", ("*",))
        if not isinstance(listed, Mapping):
            return dict.fromkeys(listed, About())
        return {name: About(meaning=one) if isinstance(one, str) else one for name, one in listed.items()}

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
        measure = self.scorer.measure
        apart = getattr(self.scorer, "per_conversation", False)
        metrics = await (_across_conversations(measure, context) if apart else measure(context))
        return {name: _described(metric, self.about(name) or About()) for name, metric in metrics.items()}


def build_rubric(scorers: Mapping[str, Mapping[str, Any]]) -> tuple[RubricEntry, ...]:
    entries = []
    for name, node in scorers.items():
        scorer = build(node, f"rubric.scorers.{name}", Measures)
        questions: Iterable[Dimension] = RubricEntry(name, scorer, "").questions
        examples = [question.load_examples() for question in questions if question.examples]
        content = digest(fingerprinted(as_first_named(node)), *own_code(scorer), *examples)
        version = f"{getattr(scorer, 'version', 1)}-{content[:8]}"
        entries.append(RubricEntry(name, scorer, version))
    return tuple(entries)


def _described(metric: Metric, about: About) -> Metric:
    """Copy the description onto the metric, but keep each field that the scorer set itself."""
    unset = about.model_fields_set - metric.model_fields_set
    return metric.changed(**{field: getattr(about, field) for field in unset})


async def _across_conversations(
    measure: Callable[[ScoringContext], Awaitable[Metrics]], context: ScoringContext
) -> Metrics:
    """Measure each conversation alone, and return each metric's mean over those that it applies to."""
    conversations: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in context.transcript.exchanges:
        conversations[exchange.conversation].append(exchange)
    if len(conversations) < 2:
        return await measure(context)

    async def alone(exchanges: list[Exchange]) -> Metrics:
        return await measure(
            replace(context, transcript=replace(context.transcript, exchanges=tuple(exchanges)))
        )

    by_name: dict[str, dict[str, Metric]] = defaultdict(dict)
    for conversation, metrics in zip(conversations, await each(conversations.values(), alone), strict=True):
        for name, metric in metrics.items():
            by_name[name][conversation] = metric
    return {name: _pooled(metrics) for name, metrics in by_name.items()}


def _pooled(by_conversation: Mapping[str, Metric]) -> Metric:
    applicable = {name: metric for name, metric in by_conversation.items() if metric.applicable}
    if not applicable:
        return next(iter(by_conversation.values()))
    first = next(iter(applicable.values()))
    if first.groups:
        items = [
            item.model_copy(update={"group": name})
            for name, metric in applicable.items()
            for item in metric.items
        ]
        is_share = all((item.value or 0) <= 1 for item in items)
        pooled = across_groups(items, (0, 1 if is_share else float("inf")))
    else:
        # A count or a correlation is one figure for each conversation, with no known bounds.
        values = [Item(id=name, value=metric.value, group=name) for name, metric in applicable.items()]
        low, high = bootstrap([item.value for item in values if item.value is not None])
        pooled = across_groups(values).changed(low=low, high=high)
    note = f"The mean over {len(applicable):,} conversations, each of which counts once, whatever its length."
    return pooled.changed(basis=first.basis, note=first.note).noted(note)
