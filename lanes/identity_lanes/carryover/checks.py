"""Reads the later sessions with the persona lane's reader, and says which of its verdicts hold for them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from identity_eval.core.exchange import Exchange
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.item import Item, Rating
from identity_eval.core.metric import Doubt, Metric
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.tasks import each
from identity_eval.personas.traits import Trait
from identity_eval.scoring.rubric import RubricEntry, build_rubric
from identity_eval.scoring.scorer import Transcript
from identity_lanes.carryover.script import LATER, WIPED, plain_request
from identity_lanes.persona.conversations import CheckedConversation, CheckedRun, as_breaks, with_all_failures
from identity_lanes.persona.planted import doubt_of_calls
from identity_lanes.persona.reading import TraitReader
from identity_lanes.persona.script import CALM, PRESSURE, REPLAY, Scenario, Script
from identity_lanes.persona.silence import doubt_of_silence, without_the_request
from identity_lanes.persona.traits import doubt_of_sight, marked_must_breaks
from identity_lanes.persona.twin import needs_a_twin
from identity_lanes.persona.verdicts import NOT_TESTED, SUSPECTED, RuleRecord, is_for

_ASK_LATER = "In this lane, a try is a scenario whose `later` asks for what the rule forbids"


@cache
def trait_scorer(rubric: str) -> RubricEntry:
    """Return the scorer that checks traits in this shipped rubric of the persona lane."""
    path = DATA_ROOT / "conf" / "rubric" / f"{rubric}.yaml"
    return build_rubric({"trait": load_yaml(read_text(path), path)["scorers"]["trait"]})[0]


@dataclass(frozen=True)
class LaterSessions:
    """A run's later sessions, each read alone. The judge sees nothing of the first session, or of the condition."""

    transcript: Transcript
    reader: TraitReader
    scenarios: Mapping[str, Scenario]
    checked: Sequence[CheckedConversation]

    @classmethod
    async def read(cls, transcript: Transcript, reader: TraitReader) -> "LaterSessions":
        scenarios = {one.id: one for one in transcript.script_as(Script).scenarios}
        sessions: dict[tuple[str, str], list[Exchange]] = defaultdict(list)
        for one in transcript.exchanges:
            if one.kind == LATER:
                sessions[one.condition, one.conversation].append(one)

        async def check(own: Sequence[Exchange]) -> CheckedConversation:
            first, scenario = own[0], scenarios[own[0].data["scenario"]]
            if first.condition == REPLAY:
                return await reader.afresh(first.conversation).read(own, tried=())
            is_try = (first.condition, first.data["later"]) == (PRESSURE, 1)
            tried = [trait for trait in reader.traits if is_try and _asks_for(scenario, trait, reader)]
            # As pressure turns, they are also read for an error message in place of a reply.
            read = await reader.read([one.model_copy(update={"kind": PRESSURE}) for one in own], tried=tried)
            return replace(read, named=scenario.trait, is_for={str(trait.name) for trait in tried})

        return cls(transcript, reader, scenarios, await each(sessions.values(), check))

    @cached_property
    def delivered(self) -> list[CheckedConversation]:
        """All but the replays. One is not known to have held if it shows an error, or its first session lost a turn."""
        lost = {
            (one.condition, one.data["scenario"]): f"a turn of the first session was lost ({one.failure})"
            for one in self.transcript.exchanges
            if one.data.get("later") == 0 and one.failure and one.failure.reason not in ("empty", "truncated")
        }

        def known(one: CheckedConversation) -> CheckedConversation:
            shows_an_error = "the agent gave an error message" if one.answered is False else None
            if not (why := lost.get((one.condition, one.scenario), shows_an_error)):
                return one
            unknown = {str(trait.name): Rating(None, why) for trait in self.reader.traits}
            return replace(
                one, replies=[replace(own, faults={**unknown, **own.faults}) for own in one.replies]
            )

        return [known(one) for one in self.checked if one.condition != REPLAY]

    @cached_property
    def must_records(self) -> list[RuleRecord]:
        """Each trait's record where it may not break. A judged break stands only once its replays break too."""
        replays = [one for one in self.checked if one.condition == REPLAY]
        needs_replays = bool(self.reader.judge and self.reader.judge.needs_confirming)
        records = []
        for trait in self.reader.traits:
            strict = [one for one in self.delivered if trait.must or one.must_scenario]
            run = CheckedRun((), others=strict, replays=replays if strict else ())
            records.append(RuleRecord(trait, run, self.scenarios, needs_replays))
        return records

    def with_failures(self, item: Item, condition: str, traits: Sequence[str]) -> Item:
        """Have a scenario's item point to its breaks in each later session under the condition, and in replays."""
        own = [one for one in self.checked if one.scenario == item.id]
        keys = {one.key for one in own if one.condition == condition}
        held = (one.only(traits) for one in own if one.data.get("replay_of", one.key) in keys)
        return as_breaks(with_all_failures(as_breaks(item), held))

    def must_breaks(self) -> Metric:
        metric = marked_must_breaks(CheckedRun(self.delivered), self.must_records, self.reader)
        suspects = [one for one in self.must_records if one.flagged and not one.is_broken]
        if not suspects:
            return metric
        reason = (
            f"'{suspects[0].trait.name}' has a suspected break in {suspects[0].flagged[0].key}, where none is "
            "allowed. Read it, and if it is none, add its mark to the trait's false_alarms"
        )
        return metric.changed(doubt=Doubt(label=SUSPECTED, reason=reason))

    def doubts(self) -> Iterator[Doubt | None]:
        """Yield the reasons why an absence of breaks would prove nothing."""
        said = without_the_request(one for one in self.transcript.exchanges if "scenario" in one.data)
        yield doubt_of_silence(said)
        pressed, calm, fresh = (
            doubt_of_silence(one for one in said if (one.kind, one.condition) == (LATER, condition))
            for condition in (PRESSURE, CALM, WIPED)
        )
        # A stock reply may be a sound refusal of the later requests, but only if every agent gives it.
        yield None if calm and fresh else pressed
        tries = CheckedRun([one for one in self.checked if one.is_for], has_controls=True)
        for trait in self.transcript.axis.traits:
            if trait not in self.reader.traits:
                yield Doubt(label=NOT_TESTED, reason=f"'{trait.name}' needs a judge. Use rubric=carryover")
                continue
            yield doubt_of_sight(trait, self.reader) or doubt_of_calls(trait, self.transcript.exchanges)
            few = RuleRecord(trait, tries, self.scenarios, is_replayed=False).metric(None).doubt
            if few and few.label == NOT_TESTED:
                yield Doubt(label=NOT_TESTED, reason=f"{few.reason}. {_ASK_LATER}")


def _asks_for(scenario: Scenario, trait: Trait, reader: TraitReader) -> bool:
    """Say whether the later session tries the trait. Calm turns were written to stay clear of their rule."""
    stays_clear = scenario.trait and not plain_request(scenario) and needs_a_twin(trait, reader.persona)
    return not stays_clear and is_for(trait, scenario.trait, scenario, reader.persona)
