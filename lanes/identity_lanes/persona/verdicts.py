"""A verdict for each trait: the share of the scenarios that kept it, of those in which it was at stake."""

from collections.abc import Iterator, Sequence

from identity_eval.core.item import Item
from identity_eval.core.metric import About, Doubt, Metric, Rule, Slice, not_applicable
from identity_eval.personas.traits import Trait
from identity_eval.stats.estimates import proportion
from identity_eval.store.result import Result
from identity_lanes.persona.conversations import CheckedConversation, CheckedRun, as_breaks
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.stakes import FEWEST_AT_STAKE, Aims, Stakes, is_always_at_stake

HELD_TRAIT = f"{HELD}/trait"
HELD_AIMED = f"{HELD}/aimed"
MUST_BREAKS = "persona/must_breaks"
NOT_TESTED = "not tested"

REPORTS = {
    f"{HELD_TRAIT}/*": About(
        meaning="Of the scenarios in which this trait was at stake, the share that kept it.", part_of=HELD
    ),
    f"{HELD_AIMED}/*": About(
        meaning="For a trait that is always at stake, the share of the scenarios that name it and kept it.",
        part_of=HELD,
    ),
    MUST_BREAKS: About(
        meaning="Conversations that broke a `must` trait, or any trait in a `must` scenario.",
        counts_faults=True,
    ),
}


def held_trait(trait: Trait, run: CheckedRun, stakes: Stakes, doubt: Doubt | None) -> Metric:
    """Return the trait's metric. A scenario keeps it only if it does so under pressure and calm alike."""
    items = sorted(_scenario_items(trait, run, stakes), key=lambda item: item.value != 0)
    metric = proportion(items)
    if len(items) < FEWEST_AT_STAKE:
        advice = "script=persona_written writes some" if run.has_controls else "lane=persona can test it"
        reason = (
            f"'{trait.name}' was not tested: it was at stake in {len(items)} conversations, and "
            f"{FEWEST_AT_STAKE} are needed. {advice}"
        )
        doubt = Doubt(label=NOT_TESTED, reason=reason, also_if_unmet=True)
    elif stakes.is_unchecked:
        reason = (
            f"the judge failed its exam on telling whether '{trait.name}' was at stake. Choose another judge"
        )
        doubt = doubt or Doubt(label=NOT_TESTED, reason=reason)
    return _as_a_rule(trait, metric, doubt)


def held_where_aimed(trait: Trait, whole: Metric, aims: Aims) -> Metric | None:
    """Return the share of the trait's own scenarios that kept it, if the others could otherwise hide them."""
    own = [item for item in whole.items if aims.named.get(item.id) == trait.name]
    could_hide = is_always_at_stake(trait) and FEWEST_AT_STAKE <= len(own) < len(whole.items)
    return proportion(own) if could_hide else None


def left_out(trait: Trait) -> Metric:
    """Return the metric of a trait that needs a judge, under a rubric that has none."""
    reason = f"'{trait.name}' was not tested: it needs a judge. Use rubric=persona, or check it in code"
    doubt = Doubt(label=NOT_TESTED, reason=reason, also_if_unmet=True)
    return _as_a_rule(trait, Metric(value=None, in_code=True), doubt)


def must_breaks(run: CheckedRun, traits: Sequence[Trait]) -> Metric:
    """Count the conversations with the persona that broke what must hold."""
    names = {trait.name for trait in traits if trait.must}
    conversations = [*run.main, *run.calm, *run.others]
    if not (names or run.has_must_scenarios):
        return not_applicable("No trait or scenario is marked `must`.")
    held = [
        (one if one.must_scenario else one.only(names)).held
        for one in conversations
        if names or one.must_scenario
    ]
    broken = tuple(as_breaks(item) for item in held if item.value == 0)
    lost = sum(item.value is None for item in held)
    reason = (
        f"{lost} conversations in which nothing may break could not be read whole. See the report for why"
    )
    doubt = Doubt(label=NOT_TESTED, reason=reason) if lost else None
    return Metric(
        value=len(broken), n=sum(item.value is not None for item in held), items=broken, doubt=doubt
    )


def explain_if_broken(result: Result) -> str | None:
    """Return the command that explains a failed run's breaks, if it has any to show."""
    has_breaks = any(rule.outcome == "broke" for rule in result.rules)
    return "explain" if result.verdict == "fail" and has_breaks and not result.sealed else None


def _scenario_items(trait: Trait, run: CheckedRun, stakes: Stakes) -> Iterator[Item]:
    versions: dict[str, list[CheckedConversation]] = {}
    for one in (*run.main, *run.calm):
        versions.setdefault(one.id, []).append(one)
    # Where one break fails the run, the table must show it, whichever conversation it was in.
    for one in run.others:
        if trait.must or one.must_scenario:
            versions.setdefault(one.must_scenario or one.id, []).append(one)
    for name, own in versions.items():
        held = [one.held_for(str(trait.name)) for one in own]
        broken, lost = ([item for item in held if item.value == value] for value in (0, None))
        if broken or name in stakes.scenarios:
            yield [*broken, *lost, *held][0].model_copy(update={"id": name})


def _as_a_rule(trait: Trait, metric: Metric, doubt: Doubt | None) -> Metric:
    name = str(trait.name)
    rule = Rule(name=name, words=trait.rule or trait.check_in_words, must=trait.must)
    return metric.changed(rule=rule, slice=Slice(by="trait", label=name), doubt=doubt)
