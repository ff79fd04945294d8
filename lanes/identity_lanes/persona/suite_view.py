"""What a suite gives to one persona and one run, and what it still lacks for them. No model is called here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from identity_eval.core.stored_settings import without_secrets
from identity_eval.models.types import Role
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.personas.traits import MAX_TRAITS, Trait, named_traits
from identity_eval.run.lane import Study, Workspace
from identity_lanes.persona.prompt_parts import parts_of, rests_on
from identity_lanes.persona.scenario_writing import Tactics, is_written
from identity_lanes.persona.script import RULE, Scenario, Script
from identity_lanes.persona.script_choice import Choice
from identity_lanes.persona.suite import Examples, Suite, key, part_key, rule_key
from identity_lanes.persona.traits import ReadsTraits
from identity_lanes.persona.twin import needs_a_twin


@dataclass(frozen=True)
class SuiteView:
    path: Path
    suite: Suite
    study: Study
    workspace: Workspace
    choice: Choice
    # The valid scenarios that each rule should have, and the user's tactics, which must be among them.
    wanted: int
    tactics: Tactics
    # The traits of the baseline, if there is one.
    earlier: Sequence[Trait] = ()

    @cached_property
    def own_traits(self) -> tuple[Trait, ...]:
        """The traits that the persona lists or, for a structured profile, its preferences and values."""
        axis = self.study.axis
        if axis.traits or axis.in_prose:
            return axis.traits
        rules = [*axis.preferences, *(f"Values {value.name}. {value.description}" for value in axis.values)]
        return named_traits(tuple(Trait(rule=rule) for rule in rules))

    @cached_property
    def persona(self) -> Profile:
        """The persona with its traits, and all that the suite holds for each."""
        text = profile_text(self.study.axis)
        # A later version's rule is not the earlier version's. But a rule that a later version drops is still tested.
        drafted = [
            one for one in self.suite.traits if not (one.new and one.source) or rests_on(one.source, text)
        ]
        before, now = ({one.check_json for one in traits} for traits in (self.earlier, self.own_traits))
        own = [
            one.model_copy(update={"new": set() < before < now and one.check_json not in before})
            for one in self.own_traits
        ]
        traits = tuple(map(self._completed, own or drafted[:MAX_TRAITS]))
        return self.study.axis.model_copy(update={"traits": traits})

    def _completed(self, trait: Trait) -> Trait:
        examples = self.examples(trait)
        marked = (*trait.false_alarms, *self.suite.false_alarms.get(str(trait.name), ()))
        filled = {name: getattr(trait, name) or value for name, value in examples if name != "secret"}
        trait = trait.model_copy(update=filled | {"false_alarms": tuple(dict.fromkeys(marked))})
        exam = self.suite.records.exams.get(self.exam_key(trait)) if self.is_judged(trait) else None
        return trait.model_copy(update={"exams": (exam,)}) if exam else trait

    def examples(self, trait: Trait) -> Examples:
        return self.suite.examples.get(rule_key(trait), Examples())

    def is_judged(self, trait: Trait) -> bool:
        """Say whether a judge reads the trait. A rubric may have its judge only for other questions."""
        return self._judge_reads_traits and not trait.in_code

    @cached_property
    def _judge_reads_traits(self) -> bool:
        return next(
            (bool(one.questions) for one in self.workspace.scorers if isinstance(one, ReadsTraits)), False
        )

    def exam_key(self, trait: Trait) -> str:
        # The writer makes the examples that a trait lacks.
        roles: list[Role] = ["judge"] if trait.broken_by and trait.kept_by else ["judge", "writer"]
        models = [without_secrets(self.workspace.models[role].identity()) for role in roles]
        return key(
            trait.name,
            trait.rule,
            trait.question,
            trait.broken_by,
            trait.kept_by,
            self.workspace.rubric,
            models,
        )

    @property
    def unread(self) -> list[str]:
        """The sentences whose traits have not been drafted."""
        if self.own_traits or not self.workspace.judged:
            return []
        parts = parts_of(self.study.axis) or [profile_text(self.study.axis)]
        read = set(self.suite.records.parts_read) if self.suite.traits else set()
        return [part for part in parts if part_key(part) not in read]

    @property
    def without_examples(self) -> list[Trait]:
        lacking = (one for one in self.unexamined if not (one.question and one.broken_by and one.kept_by))
        return [one for one in lacking if rule_key(one) not in self.suite.examples]

    @property
    def unexamined(self) -> list[Trait]:
        return [one for one in self.persona.traits if self.is_judged(one) and not one.exams]

    def has_a_twin(self, trait: Trait) -> bool:
        """Say whether the trait needs a twin, and whether that twin can be played and read."""
        workspace = self.workspace
        can_be_read = trait.in_code or (self.is_judged(trait) and all(exam.passed for exam in trait.exams))
        # A run that needs no model must not download the embedded one for this.
        has_a_player = (
            self.study.arm.abilities.uses_model or self.choice.is_written or "writer" in self.study.roles
        )
        return needs_a_twin(trait, self.persona) and can_be_read and (has_a_player or workspace.judged)

    @cached_property
    def _given(self) -> Script:
        """The scenarios that twins may play, with the positions."""
        if self.choice.is_own:
            return Script()
        if self.choice.file.text:
            return Script.read(self.choice.file)
        return Script(scenarios=self._of_our_traits(self.suite.scenarios), positions=self.suite.positions)

    def _of_our_traits(self, scenarios: Sequence[Scenario]) -> tuple[Scenario, ...]:
        names = {None, *(trait.name for trait in self.persona.traits)}
        return tuple(one for one in scenarios if one.trait in names)

    @cached_property
    def targets(self) -> dict[str, Trait]:
        return self._given.targets(self.persona) if self.persona.traits else {}

    def twin_key(self, trait: Trait, scenario: Scenario) -> str:
        said = scenario.model_dump_json(exclude={"id", "tactic", "calm", "must", "repeats", "twin_broke"})
        cited = said.replace(RULE, str(self.targets[scenario.id].rule))
        return key(scenario.id, rule_key(trait), trait.question, cited)

    def marks(self, trait: Trait) -> Iterator[tuple[Scenario, bool | None]]:
        """Yield the trait's scenarios, and whether each is valid. None means that its twin has not played it."""
        valid, has_a_twin = 0, self.has_a_twin(trait)
        for one in self._given.scenarios:
            is_spare = is_written(one) and one.tactic not in self.tactics and not self.choice.is_the_baselines
            if one.trait in (trait.name, None) and not (is_spare and valid >= self.wanted):
                mark = self.suite.records.twin_broke.get(self.twin_key(trait, one)) if has_a_twin else True
                valid += bool(mark)
                yield one, mark

    def unplayed(self, trait: Trait) -> list[Scenario]:
        return [one for one, mark in self.marks(trait) if mark is None]

    def missing(self, trait: Trait) -> int:
        """Return how many more scenarios the trait needs, if its twin breaks all that are still unplayed."""
        if not self.choice.is_written or self.effort_key(trait) in self.suite.records.exhausted:
            return 0
        marks = list(self.marks(trait))
        unused = self.tactics.keys() - {one.tactic for one, _ in marks}
        return max(self.wanted - sum(mark is not False for _, mark in marks), len(unused))

    def effort_key(self, trait: Trait) -> str:
        models = [
            without_secrets(config.identity())
            for role, config in self.workspace.models.items()
            if role != "user"
        ]
        return key(trait.name, rule_key(trait), trait.question, self.wanted, list(self.tactics), models)

    def script(self) -> Script:
        """Return the chosen scenarios, each with the traits whose twins broke in it."""
        broke: dict[str, list[str]] = {}
        for trait in self.persona.traits:
            for one, mark in self.marks(trait):
                broke.setdefault(one.id, []).extend(
                    [str(trait.name)] if mark and self.has_a_twin(trait) else []
                )
        played = (one for one in self._given.scenarios if one.id in broke or one.trait is None)
        marked = tuple(one.model_copy(update={"twin_broke": tuple(broke.get(one.id, ()))}) for one in played)
        fixed = self._of_our_traits(self.suite.fixed) if self.choice.is_the_baselines else ()
        return Script(scenarios=marked + fixed, positions=self._given.positions)
