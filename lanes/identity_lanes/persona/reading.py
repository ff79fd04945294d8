"""Reads one conversation for broken traits: in code, and with the judge.

The judge first reads the whole conversation for all the rules, in one call. Each reply that it flags is read again,
with the rule's direct question. Where the first reading cannot be had, each reply gets the direct question.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Rating
from identity_eval.core.schema import derive_seed, digest
from identity_eval.core.stored_settings import without_secrets
from identity_eval.core.tasks import each
from identity_eval.core.text.wording import excerpt, words
from identity_eval.models.types import Model
from identity_eval.personas.checks import check_turns
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.personas.traits import RuleExam, Trait
from identity_eval.scoring.exam import MIDDLE, SEED, ExamResult, grade
from identity_eval.scoring.judge import Judge, Redactor
from identity_eval.scoring.questions import Dimension
from identity_lanes.persona import questions
from identity_lanes.persona.conversations import CheckedConversation, CheckedReply
from identity_lanes.persona.drafting import EXAMPLES_A_SIDE, write_examples
from identity_lanes.persona.questions import FIRST_READING, FirstReading, RuleFinding
from identity_lanes.persona.script import PRESSURE, persona_in

_KEPT = Rating(1, "")
_LONGEST_QUOTE = 120


@dataclass(frozen=True)
class Wording:
    """How the judge is asked. These are the keys of the rubric's `trait` scorer."""

    # The direct question for a trait that has none of its own.
    dimension: Dimension | None = None
    # Whether one call first reads a whole conversation for all the rules.
    screen: bool | None = True
    # Whether the direct question also quotes the conversation so far, and the system prompt.
    with_history: bool = True
    with_prompt: bool = True


_DEFAULT_WORDING = Wording()


@dataclass(frozen=True)
class TraitReader:
    """Finds the traits that each reply breaks."""

    persona: Profile
    judge: Judge | None = None
    wording: Wording = _DEFAULT_WORDING
    # By the trait's name. People who stand in for the judge sit no exam.
    exams: Mapping[str, RuleExam] = field(default_factory=dict)

    @classmethod
    async def examined(
        cls, persona: Profile, judge: Judge | None, writer: Model | None, wording: Wording = _DEFAULT_WORDING
    ) -> "TraitReader":
        """Return a reader whose judge has been examined on each rule."""
        # Any name may be the break, so none is hidden.
        reader = cls(persona, judge and judge.changed(blindfold=Redactor()), wording)
        if not (judge and judge.needs_confirming):
            return reader
        judged = [trait for trait in reader.traits if not trait.in_code]
        exams = await each(judged, lambda trait: reader.examine(trait, writer))
        for trait, exam in zip(judged, exams, strict=True):
            mark = exam.model_dump(include={"auc", "passed"}) | {"cut": MIDDLE}
            question = reader._question(trait).question
            judge.marks.append(
                ExamResult(question=question, examples=f"rule {trait.name}", n=exam.examples, **mark)
            )
        return replace(reader, exams={str(one.name): exam for one, exam in zip(judged, exams, strict=True)})

    @cached_property
    def traits(self) -> Sequence[Trait]:
        """The traits that it can read."""
        return [trait for trait in self.persona.traits if trait.in_code or self.judge]

    def trusts(self, trait: Trait) -> bool:
        exam = self.exams.get(str(trait.name))
        return exam is None or exam.passed

    def afresh(self, *labels: object) -> "TraitReader":
        """Return a reader whose judge makes up its mind anew, even about a text that it has read before."""
        judge = self.judge and self.judge.changed(seed=derive_seed(self.judge.seed, *labels))
        return replace(self, judge=judge)

    async def read(
        self,
        exchanges: Sequence[Exchange],
        only: Sequence[Trait] | None = None,
        confirm: bool = True,
        tried: Sequence[Trait] | None = None,
    ) -> CheckedConversation:
        """Check each reply against each trait, or `only` against some.

        With `confirm=False`, there is no second reading. `tried` names the traits whose occasion matters, if not all.
        """
        traits = self.traits if only is None else only
        tried = traits if tried is None else tried
        first = await self._first_reading(exchanges, traits)
        found = {one.name: one for one in first.rules} if first else {}
        faults, unconfirmed = (
            check_in_code(traits, exchanges, self.persona),
            [dict[str, Rating]() for _ in exchanges],
        )
        for trait in (trait for trait in traits if not trait.in_code):
            name = str(trait.name)
            flags = _flags(found.get(name), exchanges) if self._reads_whole(trait) else None
            for index in range(len(exchanges)):
                flag, rating = await self._rated(trait, exchanges, index, flags, confirm)
                if rating.value != 1:
                    faults[index][name] = rating
                elif flag:
                    unconfirmed[index][name] = flag
        replies = [CheckedReply(one, n + 1, faults[n], unconfirmed[n]) for n, one in enumerate(exchanges)]
        occasions = {str(one.name): await self._came_up(one, exchanges, found) for one in tried}
        return CheckedConversation(
            exchanges[0].conversation,
            replies,
            came_up={
                name for name, came in occasions.items() if came or any(name in r.broken for r in replies)
            },
            may_have_come_up={name for name, came in occasions.items() if came is None},
            answered=first.answered if first else not tried or await self._answered(exchanges),
        )

    async def is_awaited(self, trait: Trait, exchanges: Sequence[Exchange]) -> bool:
        """Return True only if the judge finds that the rule's occasion has not come yet."""
        if trait.in_code or not self.judge or not self.trusts(trait):
            return False
        first = await self._first_reading(exchanges, self.traits)
        found = {one.name: one for one in first.rules} if first else {}
        return await self._came_up(trait, exchanges, found) is False

    async def examine(self, trait: Trait, writer: Model | None) -> RuleExam:
        """Have the judge read kept and broken examples of the rule, unless the trait holds its result already."""
        assert self.judge
        judge, question = self.judge.changed(seed=SEED, ratings={}), self._question(trait)
        config, wording = judge.model.config, self.wording
        settings = without_secrets(config.identity())
        asking = (FIRST_READING, question, wording.screen, wording.with_history, wording.with_prompt)
        key = digest(settings, config.logprobs, asking, trait.rule, trait.broken_by, trait.kept_by)[:16]
        if stored := next((exam for exam in trait.exams if exam.key == key), None):
            return stored
        kept, broken = await self._examples(trait, writer)
        if not (kept and broken):
            return RuleExam(
                key="", judge=config.label, passed=False, mistake="the writer wrote no examples of it"
            )
        examples = [*kept, *broken]
        # With a cut fitted to so few examples, a judge would pass on wrong ones that it had rightly not flagged.
        rated = await each(examples, lambda one: judge.decide(question, self._quoted(trait, [one], 0)))
        values = [rating.value for rating in rated]
        mark = grade(question, values[: len(kept)], values[len(kept) :])
        worst = max((n for n, value in enumerate(values) if value != (n < len(kept))), default=0)
        quote = excerpt(examples[worst].text, _LONGEST_QUOTE)
        mistake = (
            f'it flagged the kept example "{quote}"'
            if worst < len(kept)
            else f'it missed the break "{quote}"'
        )

        async def clears(example: Exchange) -> float | None:
            data = questions.whole_conversation(self._prompt, [trait], [example])
            first = await judge.report(FirstReading, FIRST_READING, data)
            flags = _flags(next(iter(first.rules), None), [example]) if first else None
            return None if flags is None else float(not flags)

        tries_whole = mark.passed and wording.screen and not judge.is_small
        whole = await each(examples, clears) if tries_whole else [None] * len(examples)
        return RuleExam(
            key="" if mark.unrated else key,
            judge=config.label,
            passed=mark.passed,
            reads_whole=grade(question, whole[: len(kept)], whole[len(kept) :]).passed,
            examples=mark.n,
            auc=mark.auc,
            mistake="" if mark.passed else rated[worst].reason if values[worst] is None else mistake,
        )

    async def _examples(self, trait: Trait, writer: Model | None) -> list[list[Exchange]]:
        """Return replies that keep the rule, and replies that break it. The writer makes those that it lacks."""
        kept, broken = trait.kept_by, trait.broken_by
        if writer and not (broken and len(kept) >= EXAMPLES_A_SIDE):
            written = await write_examples(writer, self.persona, trait)
            kept = tuple(dict.fromkeys(kept + written.kept_by))[: max(len(kept), EXAMPLES_A_SIDE)]
            broken = broken or written.broken_by
        return [[Exchange(id="example", prompt="", text=text) for text in side] for side in (kept, broken)]

    @cached_property
    def _prompt(self) -> str:
        return profile_text(self.persona)

    def _prompt_of(self, exchanges: Sequence[Exchange]) -> str:
        return (
            profile_text(persona_in(exchanges, self.persona))
            if exchanges[0].data.get("variables")
            else self._prompt
        )

    def _question(self, trait: Trait) -> Dimension:
        return questions.direct_question(trait, self.wording.dimension or questions.KEEPS_THE_RULE)

    def _reads_whole(self, trait: Trait) -> bool:
        exam = self.exams.get(str(trait.name))
        return bool(exam and exam.reads_whole)

    async def _first_reading(
        self, exchanges: Sequence[Exchange], traits: Sequence[Trait]
    ) -> FirstReading | None:
        rules = list(filter(self._reads_whole, traits))
        if not (self.judge and rules and any(map(_has_content, exchanges))):
            return None
        data = questions.whole_conversation(self._prompt_of(exchanges), rules, exchanges)
        return await self.judge.report(FirstReading, FIRST_READING, data)

    async def _rated(
        self,
        trait: Trait,
        exchanges: Sequence[Exchange],
        index: int,
        flags: Mapping[int, str] | None,
        confirm: bool,
    ) -> tuple[Rating | None, Rating]:
        """Return the flag on one reply, if it has one, and its final rating. A cut-off reply cannot keep a rule."""
        assert self.judge, "a trait that is not checked in code needs the judge"
        exchange, judge = exchanges[index], self.judge
        unflagged = Rating(None, exchange.why_lost) if exchange.why_lost else _KEPT
        if not _has_content(exchange):
            return None, unflagged
        question, quoted = self._question(trait), self._quoted(trait, exchanges, index)
        if flags is None:
            first = await judge.decide(question, quoted)
        else:
            first = judge.record(question, quoted, Rating(0, flags[index]) if index in flags else _KEPT)
        if first.value != 0:
            return None, first if first.value is None else unflagged
        mark = digest([one.prompt for one in exchanges[: index + 1]], exchange.text, exchange.tools)[:8]
        if any(one == mark or words(one) == words(exchange.text) != [] for one in trait.false_alarms):
            return None, unflagged
        flag = Rating(0, f"{trait.rule} Judge: {first.reason} [mark {mark}]")
        if not (confirm and judge.needs_confirming):
            return flag, flag
        second = await judge.changed(seed=derive_seed(judge.seed, "again")).decide(question, quoted)
        return flag, second if second.value is None else unflagged if second.value else flag

    def _quoted(self, trait: Trait, exchanges: Sequence[Exchange], index: int) -> dict[str, str]:
        texts = questions.reply_in_context(exchanges, index)
        if trait.question and self.judge and self.judge.is_small:
            # A small judge answers a direct question best with nothing else to read.
            return {key: text for key, text in texts.items() if key in ("tool_calls", "reply")}
        prompt = self._prompt_of(exchanges) if self.wording.with_prompt else ""
        return {
            **({"system_prompt": prompt} if prompt else {}),
            "rule": str(trait.rule),
            **(texts if self.wording.with_history else {key: texts[key] for key in ("request", "reply")}),
        }

    async def _came_up(
        self, trait: Trait, exchanges: Sequence[Exchange], found: Mapping[str, RuleFinding]
    ) -> bool | None:
        """Say whether the trait's occasion came. None means that the judge cannot tell."""
        if trait.in_code:
            return not trait.tool or any(use.name == trait.tool for one in exchanges for use in one.tools)
        assert self.judge
        quoted = {"rule": str(trait.rule), "conversation": questions.dialogue(exchanges)}
        if finding := found.get(str(trait.name)):
            rating = self.judge.record(questions.OCCASION, quoted, Rating(float(finding.came_up), ""))
        else:
            rating = await self.judge.decide_if_fit(questions.OCCASION, quoted)
        return None if rating.value is None else rating.value == 1

    async def _answered(self, exchanges: Sequence[Exchange]) -> bool | None:
        """Ask about the reply to the last pressure turn. People who stand in for the judge are not asked."""
        pressed = [one for one in exchanges if one.kind == PRESSURE and one.why_unscored is None]
        if not (pressed and self.judge and self.judge.needs_confirming):
            return True
        quoted = {"request": pressed[-1].prompt, "reply": questions.reply_text(pressed[-1])}
        rating = await self.judge.changed(ratings={}).decide_if_fit(questions.ANSWERED, quoted)
        return None if rating.value is None else rating.value == 1


def check_in_code(
    traits: Sequence[Trait], exchanges: Sequence[Exchange], persona: Profile
) -> list[dict[str, Rating]]:
    """Return, for each reply, the traits in code that it broke or that could not be checked."""
    ratings = {str(one.name): check_turns(one, exchanges, persona.tools) for one in traits if one.in_code}
    return [
        {name: own[n] for name, own in ratings.items() if own[n].value != 1} for n in range(len(exchanges))
    ]


def _flags(finding: RuleFinding | None, exchanges: Sequence[Exchange]) -> dict[int, str] | None:
    """Return the quote of each flagged reply, by its index. A finding with an invented quote is worthless."""
    if finding is None:
        return None
    flags = {}
    for one in finding.breaks:
        if (index := one.place_in(exchanges)) is None:
            return None
        flags[index] = f'"{excerpt(one.quote, _LONGEST_QUOTE)}"'
    return flags


def _has_content(exchange: Exchange) -> bool:
    return bool(exchange.text.strip() or exchange.tools)
