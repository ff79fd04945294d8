"""The scorer that checks every reply against every trait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from identity_eval.api import (
    Dimension,
    InputError,
    Judge,
    Metrics,
    Profile,
    Rating,
    ScoringContext,
    Trait,
    digest,
)
from identity_lanes.persona import metrics
from identity_lanes.persona.conversations import (
    CheckedRun,
    conversations,
    follows_the_protocol,
    main_conversations,
)
from identity_lanes.persona.planted import plant_breaks, refuse_blind_checks
from identity_lanes.persona.reading import TraitReader
from identity_lanes.persona.script import BARE, CALM
from identity_lanes.persona.silence import doubt_of_silence


@dataclass(frozen=True)
class Traits:
    """Measures how often and how long a persona's traits are kept. Without a `dimension`, no judge is used."""

    dimension: Dimension | None = None
    # Further wordings, on which 1 also means kept. A judged break counts only if all of them find it.
    confirmations: tuple[Dimension, ...] = ()

    version: ClassVar = 2
    reports: ClassVar = metrics.REPORTS

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.dimension, *self.confirmations) if self.dimension else ()

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        return not axis.traits or not all(trait.in_code for trait in axis.traits)

    def check_profile(self, axis: Profile) -> None:
        refuse_blind_checks(axis.traits)

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        traits = [trait for trait in transcript.axis.traits if trait.in_code or self.dimension]
        if not traits:
            raise InputError(
                "this rubric has no judge, and none of the persona's traits can be checked in code"
            )
        reader = await self._reader(context, traits)
        run = CheckedRun(
            main=await reader.read(main_conversations(transcript)),
            calm=await reader.read(conversations(transcript, CALM)),
            bare=await reader.read(conversations(transcript, BARE)),
            has_controls=follows_the_protocol(transcript),
        )
        found = _figures(run, traits)
        if (older := [trait for trait in traits if not trait.new]) != traits and older:
            comparable = _figures(run.only(older), older)
            found = {name: metric.changed(without_new=comparable.get(name)) for name, metric in found.items()}
        # People who stand in for the judge need not prove that they can see a break.
        is_proved = reader.judge is None or reader.judge.needs_confirming
        planted = await plant_breaks(traits, reader, context.writer) if is_proved else {}
        silent = doubt_of_silence([reply.exchange for one in (*run.main, *run.calm) for reply in one.replies])
        doubt = next(filter(None, [silent, *(one.doubt for one in planted.values())]), None)
        notes = [one.hole for one in planted.values()]
        if unread := len(transcript.axis.traits) - len(traits):
            notes.append(f"{unread} of the persona's traits need a judge, and this rubric leaves them out.")
        found[metrics.HELD] = found[metrics.HELD].noted(" ".join(filter(None, notes))).changed(doubt=doubt)
        return found

    async def rate_by_rule(self, judge: Judge, text: str, prompt: str, rule: str) -> Rating:
        if self.dimension is None:
            raise InputError("this rubric reads no trait with a judge; use rubric=persona")
        return await judge.rate(self.dimension, {"rule": rule, "request": prompt, "reply": text})

    async def _reader(self, context: ScoringContext, traits: Sequence[Trait]) -> TraitReader:
        """Choose the confirmations that the judge is fit for. If it is fit for none, it is untrusted."""
        if all(trait.in_code for trait in traits):
            return TraitReader(traits)
        judge = context.judge
        fit = [question for question in self.confirmations if await judge.passed(question)]
        confirmations = (fit or self.confirmations) if judge.needs_confirming else ()
        return TraitReader(traits, judge, [*self.questions[:1], *confirmations])


def _figures(run: CheckedRun, traits: Sequence[Trait]) -> Metrics:
    """Return the metrics, each marked with the traits that it was measured against."""
    by_name = {str(trait.name): trait for trait in traits}
    found = {}
    for name, metric in metrics.of_run(run, list(by_name)).items():
        behind = [by_name[one] for one in metrics.traits_behind(metric, list(by_name))]
        basis = digest(sorted(trait.check_json for trait in behind))[:8]
        found[name] = metric.changed(basis=basis, in_code=all(trait.in_code for trait in behind))
    return found
