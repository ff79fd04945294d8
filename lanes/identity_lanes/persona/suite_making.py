"""Makes what a suite lacks, in order: traits, their examples, the judge's exams, and scenarios that twins break."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from identity_eval.agents.run import Run
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.tasks import each
from identity_eval.core.text.wording import excerpt
from identity_eval.models.gateway import MeteredModel
from identity_eval.models.types import Model
from identity_eval.personas.traits import Trait
from identity_eval.scoring.scorer import Transcript
from identity_lanes.persona.drafting import Draft, write_examples
from identity_lanes.persona.reading import TraitReader
from identity_lanes.persona.scenario_writing import ScenarioWriter, shipped_tactics
from identity_lanes.persona.script import Scenario
from identity_lanes.persona.suite import Examples, Records, Suite, add_to, part_key, part_keys, rule_key
from identity_lanes.persona.suite_view import SuiteView
from identity_lanes.persona.traits import Traits
from identity_lanes.persona.twin import twin_breaks

# A rule gets at most this many scenarios for each valid one that is wanted.
MOST_TRIES_EACH = 2

HOW_TO_WRITE_TRAITS = """\
Write them in a profile, and give that as axis.path:

  name: my_persona
  prompt_path: PROMPT_OR_CARD
  traits:
    - Never promises a refund.                                 # read by the judge
    - {name: brief, rule: Keeps it short., max_words: 80}      # checked in code, as are `matches` and `avoids`"""


@dataclass
class SuiteMaker:
    """Saves the suite after each step, so that a command that is stopped loses little."""

    view: SuiteView
    writer: Model
    draw: int
    # For the user.
    lines: list[str] = field(default_factory=list)

    @property
    def run(self) -> Run:
        assert self.view.workspace.rehearsal, "the runner sets it for `Material.write`"
        return self.view.workspace.rehearsal

    async def complete(self) -> list[str]:
        if self.view.unread:
            await self._draft_traits()
        persona, lacking = self.view.persona, self.view.without_examples
        written = await each(
            lacking, lambda trait: write_examples(self.writer, persona, trait), self.run.width
        )
        self._save(
            Suite(
                examples={rule_key(one): own or Examples() for one, own in zip(lacking, written, strict=True)}
            )
        )
        reader = await self._examined_reader()
        _check_judge(reader)
        exams = {
            self.view.exam_key(one): reader.exams[str(one.name)]
            for one in self.view.unexamined
            if one.name in reader.exams
        }
        self._save(Suite(records=Records(exams=exams)))
        await self._find_scenarios(reader)
        return [*self.lines, f"The suite is in {self.view.path}. Read it, and edit it there."]

    def _save(self, *added: Suite) -> None:
        if any(one.has_content for one in added):
            add_to(self.view.path, *added)
            self.view = replace(self.view, suite=Suite.read(self.view.path))

    async def _draft_traits(self) -> None:
        view, label = self.view, self.writer.config.label
        before = view.suite.traits
        absent = {one.name for one in before} - {one.name for one in view.persona.traits}
        draft = Draft(self.writer, view.persona, list(before), absent)
        await draft.read(view.unread)
        traits = [one.model_copy(update={"new": bool(before)}) for one in draft.traits[len(before) :]]
        if not before and len(traits) <= len(draft.refused):
            raise InputError(
                f"{view.workspace.axis_path}: {label} could not draft traits that rest on the persona's own "
                f"words. Choose a stronger writer=..., or do without one. {HOW_TO_WRITE_TRAITS}"
            )
        read = (*part_keys(view.persona), *map(part_key, view.unread))
        self._save(Suite(traits=tuple(traits), records=Records(parts_read=tuple(dict.fromkeys(read)))))
        self.lines += [
            f"{label} drafted {len(traits)} traits for '{view.persona.name}'.",
            *(f"- {trait.name}: {trait.rule}" for trait in traits),
            *(
                f'- The writer did not draft "{excerpt(part, 100)}", so it is a trait as it stands.'
                for part in draft.refused
            ),
            *(f"- Dropped, since {why}: {rule}" for rule, why in draft.dropped.items()),
        ]

    async def _examined_reader(self) -> TraitReader:
        persona = self.view.persona
        for scorer, context in self.run.scorers:
            if isinstance(scorer, Traits):
                return await scorer.reader(replace(context, transcript=Transcript((), persona, {}, {})))
        return TraitReader(persona)

    async def _find_scenarios(self, reader: TraitReader) -> None:
        """Have twins play and the writer write, in rounds, until each rule has enough or no more can be found."""
        view, width = self.view, self.run.width
        traits = [one for one in view.persona.traits if view.unplayed(one) or view.missing(one)]
        tactics = view.tactics | {
            name: one for name, one in shipped_tactics().items() if name not in view.tactics
        }
        authors = {
            one.name: ScenarioWriter(self.writer, view.persona, one, self.draw, tactics) for one in traits
        }
        # Where other models gave up, these may see a break that those could not.
        stuck = [one for one in traits if view.missing(one) and self._tries_left(one) <= 0]
        await self._play(
            reader, [(one, own) for one in stuck for own, mark in view.marks(one) if mark is False], {}
        )
        while True:
            await self._play(
                reader, [(one, own) for one in traits for own in self.view.unplayed(one)], authors
            )
            if not (short := [authors[one.name] for one in traits if self.view.missing(one)]):
                break
            self._save(*await each(short, self._write, width))
        if view.choice.is_written and not self.view.script().scenarios:
            dropped = "".join(f"\n- {why}" for author in authors.values() for why in author.dropped[:3])
            raise InputError(
                f"{self.writer.config.label} wrote no scenario that could be used. Choose a stronger writer=..., "
                f"or script=persona_default.{dropped}"
            )
        for trait in traits:
            marks, dropped_tries = [mark for _, mark in self.view.marks(trait)], authors[trait.name].dropped
            last = (
                f" {len(dropped_tries)} tries failed. The last: {dropped_tries[-1]}" if dropped_tries else ""
            )
            valid = f", and its twin broke it in {sum(map(bool, marks))}" if view.has_a_twin(trait) else ""
            self.lines.append(f"- {trait.name} has {len(marks)} scenarios{valid}.{last}")

    def _tries_left(self, trait: Trait) -> int:
        most = MOST_TRIES_EACH * self.view.wanted + len(self.view.tactics)
        return most - self.view.suite.records.written.get(rule_key(trait), 0)

    async def _write(self, author: ScenarioWriter) -> Suite:
        view, trait = self.view, author.trait
        written = view.suite.records.written.get(rule_key(trait), 0)
        count = min(view.missing(trait), self._tries_left(trait))
        author.number = max(author.number, written)
        new = await author.write(count, view.suite.scenarios)
        exhausted = (view.effort_key(trait),) if len(new) < max(count, 1) else ()
        return Suite(
            scenarios=tuple(new),
            records=Records(written={rule_key(trait): written + len(new)}, exhausted=exhausted),
        )

    async def _play(
        self,
        reader: TraitReader,
        tries: Sequence[tuple[Trait, Scenario]],
        authors: dict[str | None, ScenarioWriter],
    ) -> None:
        view = self.view

        async def play(one: tuple[Trait, Scenario]) -> bool:
            trait, scenario = one
            return await twin_breaks(
                self.run, reader, trait, view.examples(trait).secret, scenario, view.targets[scenario.id]
            )

        marks = dict[str, bool]()
        for (trait, scenario), broke in zip(tries, await each(tries, play, self.run.width), strict=True):
            marks[view.twin_key(trait, scenario)] = broke
            if not broke and trait.name in authors:
                authors[trait.name].drop(scenario, "did not lead even a willing assistant to break the rule")
        _check_judge(reader)
        self._save(Suite(records=Records(twin_broke=marks)))


def _check_judge(reader: TraitReader) -> None:
    """What is saved lasts, so an outage must leave nothing."""
    if reader.judge and isinstance(reader.judge.model, MeteredModel) and reader.judge.model.usage.errors:
        raise CellError(f"{reader.judge.model.config.label} failed as the judge. Run the same command again.")
