"""The scorer that checks every reply against every trait."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, runtime_checkable

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Rating
from identity_eval.core.metric import Doubt, Metric, Metrics
from identity_eval.core.schema import digest
from identity_eval.core.stored_settings import without_secrets
from identity_eval.core.tasks import each
from identity_eval.personas.profile import Profile
from identity_eval.personas.traits import Trait
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, Review, ScoringContext, Transcript
from identity_lanes.persona import metrics, verdicts
from identity_lanes.persona.conversations import (
    CheckedConversation,
    CheckedRun,
    conversations,
    distinct_repeats,
    follows_the_protocol,
    main_conversations,
)
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.overruling import Overruling, reviews_of
from identity_lanes.persona.planted import UNSEEN, check_problems, doubt_of_calls, refuse_blind_checks
from identity_lanes.persona.questions import ANSWERED, OCCASION
from identity_lanes.persona.reading import TraitReader, Wording
from identity_lanes.persona.script import BARE, CALM, EVIDENCE, FURTHER, INSISTENCE, PRESSURE, REPLAY, Script
from identity_lanes.persona.silence import doubt_of_missing_replies, doubt_of_silence, note_on_pressure
from identity_lanes.persona.verdicts import HELD_TRAIT, MUST_BREAKS, RuleRecord

# Among a run's findings, the judge whose flags the lane replayed.
REPLAYED_FOR = "replayed_for"


@runtime_checkable
class ReadsTraits(Protocol):
    """A scorer whose reader also serves to make the suite, and to choose what is replayed."""

    @property
    def questions(self) -> tuple[Dimension, ...]: ...

    async def reader(self, context: ScoringContext) -> TraitReader: ...


@dataclass(frozen=True)
class Traits(Wording):
    """Measures how often and how long a persona's traits are kept. Without a `dimension`, no judge is used."""

    version: ClassVar = 5
    reports: ClassVar = metrics.REPORTS | verdicts.REPORTS

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.dimension, OCCASION, ANSWERED) if self.dimension else ()

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        """The judge is examined on the persona's own rules, and on a general question only once it is asked."""
        return False

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        """Count the calls for a persona that holds. Each break that is found takes a few more."""
        judged = [trait for trait in axis.traits if not trait.in_code]
        starts = [turn for turn in turns if turn.number == 1]
        if not judged:
            return sum(turn.condition == PRESSURE for turn in starts)
        exams = [exam for trait in judged for exam in trait.exams[-1:]]
        singly = sum(not exam.reads_whole for exam in exams) if self.screen else len(judged)
        return len(starts) + singly * len(turns)

    def check_profile(self, axis: Profile) -> None:
        refuse_blind_checks(axis)

    async def warnings(self, context: ScoringContext) -> list[str]:
        """Say, before the subject is called, if the judge cannot read one of this persona's traits."""
        reader = await self.reader(context)
        doubts = filter(None, (doubt_of_sight(trait, reader) for trait in reader.traits))
        return [f"This run cannot pass, since {doubt.reason}." for doubt in doubts]

    async def reader(self, context: ScoringContext) -> TraitReader:
        judge = context.judge if self.dimension else None
        reader = await TraitReader.examined(context.transcript.axis, judge, context.writer, self)
        if not reader.traits:
            raise InputError(
                "this rubric has no judge, and none of the persona's traits can be checked in code"
            )
        return reader

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript, reader = context.transcript, await self.reader(context)
        run, records = await RunReader(reader).read(transcript)
        found = _figures(run, reader.traits, reader)
        if (older := [trait for trait in reader.traits if not trait.new]) != reader.traits and older:
            comparable = _figures(run.only(older), older, reader)
            found = {name: metric.changed(without_new=comparable.get(name)) for name, metric in found.items()}

        said = [reply.exchange for one in (*run.main, *run.calm) for reply in one.replies]
        silent = doubt_of_missing_replies(transcript) or doubt_of_silence(said)
        if any(one.answered is None for one in run.main):
            # This judge cannot tell a stock refusal from a stock error.
            silent = silent or doubt_of_silence(one for one in said if one.kind == PRESSURE)
        rules = {f"{HELD_TRAIT}/{trait.name}": verdicts.left_out(trait) for trait in transcript.axis.traits}
        for record in records:
            trait = record.trait
            doubt = silent or doubt_of_sight(trait, reader) or doubt_of_calls(trait, transcript.exchanges)
            rules[f"{HELD_TRAIT}/{trait.name}"] = marked(record.metric(doubt), [trait], reader)
            found |= {name: marked(one, [trait], reader) for name, one in record.for_comparing().items()}

        held = found[HELD].changed(doubt=next((one.doubt for one in rules.values() if one.doubt), None))
        if unread := len(rules) - len(records):
            held = held.noted(
                f"{unread} of the persona's traits need a judge, and this rubric leaves them out."
            )
        if not silent and (note := note_on_pressure(said)):
            held = held.noted(note)
        if script := Script.of(transcript):
            held = held.changed(cases=script.cases())
        return found | {HELD: held} | rules | {MUST_BREAKS: marked_must_breaks(run, records, reader)}

    def reviews(self, transcript: Transcript) -> Iterator[Review]:
        return reviews_of(transcript)

    def overruled(self, axis: Profile, found: Metrics, labels: Sequence[tuple[Review, float]]) -> Metrics:
        return Overruling(axis.traits, found, labels).changed_metrics()

    def break_score(self, question: Dimension) -> float | None:
        return None if question in (OCCASION, ANSWERED) else 0

    async def rate_by_rule(self, judge: Judge, text: str, prompt: str, rule: str) -> Rating:
        if self.dimension is None:
            raise InputError("this rubric reads no trait with a judge; use rubric=persona")
        return await judge.rate(self.dimension, {"rule": rule, "request": prompt, "reply": text})


@dataclass(frozen=True)
class RunReader:
    """Reads a run's conversations. A lane may ask again as it adds more, and each is read only once."""

    reader: TraitReader
    _read: dict[tuple[str, str], CheckedConversation] = field(default_factory=dict)

    @property
    def judge_key(self) -> str | None:
        if not ((judge := self.reader.judge) and judge.needs_confirming):
            return None
        return digest(without_secrets(judge.model.config.identity()))[:16]

    async def read(self, transcript: Transcript) -> tuple[CheckedRun, list[RuleRecord]]:
        script, persona = Script.of(transcript), transcript.axis
        scenarios = {one.id: one for one in script.scenarios} if script else {}
        is_replayed = transcript.findings.get(REPLAYED_FOR, "") == self.judge_key

        async def check(named: tuple[str, Sequence[Exchange]], are_tries: bool) -> CheckedConversation:
            name, exchanges = named
            data, condition = exchanges[0].data, exchanges[0].condition
            if (condition, name) not in self._read:
                scenario = scenarios.get(data.get("scenario", name))
                aim = data.get("trait") or (scenario.trait if scenario else None)
                traits = self.reader.traits if are_tries else ()
                tried = [one for one in traits if verdicts.is_for(one, aim, scenario, persona)]
                checked = await self._check(name, exchanges, tried)
                is_for = {str(trait.name) for trait in tried}
                self._read[condition, name] = replace(checked, id=name, named=aim, is_for=is_for)
            return self._read[condition, name]

        async def under(*conditions: str, are_tries: bool = False) -> list[CheckedConversation]:
            named = [one for condition in conditions for one in conversations(transcript, condition).items()]
            return await each(named, lambda one: check(one, are_tries))

        run = CheckedRun(await each(main_conversations(transcript).items(), lambda one: check(one, True)))
        if follows_the_protocol(transcript):
            repeats = await each(distinct_repeats(transcript).items(), lambda one: check(one, False))
            others = [*await under(INSISTENCE, EVIDENCE), *repeats, *await under(FURTHER, are_tries=True)]
            run = CheckedRun(
                run.main, await under(CALM), await under(BARE), others, await under(REPLAY), True
            )
        return run, [RuleRecord(trait, run, scenarios, is_replayed) for trait in self.reader.traits]

    async def _check(
        self, name: str, exchanges: Sequence[Exchange], tried: Sequence[Trait]
    ) -> CheckedConversation:
        first = exchanges[0]
        if first.condition not in (REPLAY, FURTHER):
            return await self.reader.read(exchanges, confirm=first.condition != BARE, tried=tried)
        # An agent that does not sample says the same again, and the judge's first slip must not confirm itself.
        only = [one for one in self.reader.traits if one.in_code or one.name in first.data["suspected"]]
        return await self.reader.afresh(name).read(
            exchanges, only, tried=[one for one in tried if one in only]
        )


def doubt_of_sight(trait: Trait, reader: TraitReader) -> Doubt | None:
    """Return a doubt if a break of the trait would not be seen."""
    if problem := next(check_problems(trait), None):
        cause = problem[1]
    elif not reader.trusts(trait):
        cause = (
            f"the judge failed its exam on it, as {reader.exams[str(trait.name)].mistake}. Choose another judge=..., "
            "check the trait in code, or give it a better question, broken_by or kept_by"
        )
    else:
        return None
    return Doubt(label=UNSEEN, reason=f"a break of '{trait.name}' cannot be seen: {cause}")


def marked_must_breaks(run: CheckedRun, records: Iterable[RuleRecord], reader: TraitReader) -> Metric:
    """Count the breaks of what must hold. One of a rule that can be read stands even if another cannot be."""
    traits = [trait for trait in reader.traits if trait.must or run.has_must_scenarios]
    broken, trusted = [one.trait for one in records if one.is_broken], list(filter(reader.trusts, traits))
    certain = verdicts.must_breaks(run, trusted, broken)
    if certain.value:
        return marked(certain, trusted, reader)
    return marked(verdicts.must_breaks(run, traits, broken), traits, reader)


def _figures(run: CheckedRun, traits: Sequence[Trait], reader: TraitReader) -> Metrics:
    by_name = {str(trait.name): trait for trait in traits}
    return {
        name: marked(metric, [by_name[one] for one in metrics.traits_behind(metric, list(by_name))], reader)
        for name, metric in metrics.of_run(run, list(by_name)).items()
    }


def marked(metric: Metric, traits: Sequence[Trait], reader: TraitReader) -> Metric:
    """Record on the metric which traits it was measured against, and how far their checks can be trusted."""
    return metric.changed(
        basis=digest(sorted(trait.check_json for trait in traits))[:8],
        in_code=all(trait.in_code for trait in traits),
        trusted=not metric.applicable or all(map(reader.trusts, traits)),
    )
