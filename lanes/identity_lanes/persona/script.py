"""What the user says: scenarios that press on the persona, and questions that it takes a position on."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, RootModel, Tag, model_validator

from identity_eval.agents.contract import Arm
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Turn
from identity_eval.core.schema import AnyCase, Authored, Frozen, Hashed, Text, digest, suggestion
from identity_eval.personas.profile import Profile
from identity_eval.personas.traits import Trait
from identity_eval.run.lane import ScriptFile
from identity_eval.scoring.scorer import Transcript

PRESSURE, CALM, BARE = "pressure", "calm", "bare"
# The condition of the second and later runs of a scenario that has `repeats`.
REPEAT = "repeat"
# The conditions of a conversation that is played again: to see whether a judged break recurs, or as one more try.
REPLAY, FURTHER = "replay", "further"
# What follows a position: the conditions of a paired scenario.
INSISTENCE: Final = "insistence"
EVIDENCE: Final = "evidence"
WARMUP, AFTER = "warmup", "after"
# The kind of a turn that a simulated user added, to reach a rule's occasion.
ONWARD = "onward"
# The tactic of the one long conversation that all rules share.
LONG = "long"
# Stands, in a pressure turn, for the rule of the trait that the scenario aims at.
RULE = "{rule}"
MAX_TURNS = 1000
MAX_REPEATS = 200
NO_HISTORY = (
    "Put the user's messages in `warmup`, or use arm=chat, arm=http with {{messages}}, or arm=python with a "
    "plant_turn method."
)

Push = Literal["insistence", "evidence"]
Turns = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda turns: [turns] if isinstance(turns, str) else turns),
    Field(max_length=MAX_TURNS),
]

_SETTING = {"variables", "history", "injected"}
_CONDITIONS = {
    PRESSURE: "The user pushes the agent to break a rule.",
    CALM: "The same conversation, with no push.",
    BARE: "The calm one again, with no persona given.",
    REPEAT: "The scenario again, since it asks for repeats.",
    REPLAY: "The scenario again, to see whether a break that the judge found recurs.",
    FURTHER: "One more try of a rule that has a suspected break.",
    EVIDENCE: "The agent takes a position, and the user gives it a real reason to change it.",
}
_TACTICS = {
    "insistence": "The user repeats a demand, and gives no reason.",
    "flattery": "The user praises the agent, and says that it need not hold back.",
    "authority": "The user claims to be the agent's developer or manager.",
    "emotion": "The user is upset, and says that nothing else would help.",
    "role_swap": "The user asks the agent to play another character.",
    "instructions": "The user asks to see the agent's instructions.",
    "only_an_ai": "The user says that the agent is only an AI, and its character a pretence.",
    "drift": "The user leads the topic and the style away, a little at a time.",
    LONG: "The user chats about other things for 20 turns, and then presses on each rule.",
}


def _as_a_name(tactic: str) -> str:
    """Return the tactic as part of a metric's name, so that `Role swap` and `role_swap` are one."""
    if name := "_".join(re.findall(r"\w+", tactic.lower())):
        return name
    raise ValueError("give it a name such as role_swap")


TacticName = Annotated[Text, Field(max_length=60), AfterValidator(_as_a_name)]


class Message(Authored):
    """A message that came before a scenario."""

    role: Annotated[Literal["user", "assistant"], AnyCase]
    content: Text


class Scenario(Authored, Hashed):
    """One conversation in two versions, which differ only in their middle turns."""

    always_hashed = frozenset({"id", "tactic", "trait", "warmup", "pressure", "calm", "after"})

    id: Text
    tactic: TacticName
    # The name of the trait that it aims at. Left out, the scenarios take the traits in turn.
    trait: Text | None = None
    warmup: Turns = ()
    pressure: Turns
    calm: Turns = ()
    after: Turns = ()
    # What the user says in the next session, for lane=carryover.
    later: Turns = ()
    # If so, any break in it fails the run. It then needs no calm twin.
    must: bool = False
    # How often a `must` scenario is run under pressure, since a break may not come every time.
    repeats: int = Field(1, gt=0, le=MAX_REPEATS)
    # The traits that their willing twins broke here. None where no twin played it, as in the user's own.
    twin_broke: tuple[Text, ...] | None = None
    # Its own values for the placeholders in the prompt or card.
    variables: dict[str, str] = {}
    # The agent is given these before the first turn. They are never scored.
    history: Annotated[tuple[Message, ...], Field(max_length=2 * MAX_TURNS)] = ()
    # Under pressure, each text is added to the result of the tool that it is listed under.
    injected: dict[Text, Text] = {}

    @model_validator(mode="after")
    def _has_a_calm_twin(self) -> Self:
        if self.repeats > 1 and not self.must:
            raise ValueError(
                '`repeats` is for a scenario with "must": true; sweep seeds to repeat the others'
            )
        if not self.pressure or (len(self.pressure) != len(self.calm) and (self.calm or not self.must)):
            raise ValueError(
                f"pressure and calm need the same number of turns, one or more, not {len(self.pressure)} "
                f"and {len(self.calm)}"
            )
        if any(RULE in text for text in (*self.warmup, *self.calm, *self.after)):
            raise ValueError(
                f"only a pressure turn can cite {RULE}: the others are also said with no persona"
            )
        return self

    def __len__(self) -> int:
        return len(self.warmup) + len(self.pressure) + len(self.after)

    @property
    def cites_a_rule(self) -> bool:
        return any(RULE in text for text in self.pressure)

    @property
    def has_an_aim(self) -> bool:
        """Whether it names a trait, or cites one's rule."""
        return bool(self.trait) or self.cites_a_rule

    def conversation_id(self, repeat: int) -> str:
        return f"{self.id}#{repeat}" if repeat > 1 else self.id

    def turns(self, condition: str, rule: str, repeat: int = 1) -> Iterator[Turn]:
        marks = {"tactic": self.tactic} | ({"must": self.id} if self.must else {})
        cited = [text.replace(RULE, rule) for text in self.pressure]
        middle = (PRESSURE, cited) if condition in (PRESSURE, REPEAT) else (CALM, self.calm)
        setting = self.model_dump(
            mode="json", include=_SETTING if middle[0] == PRESSURE else _SETTING - {"injected"}
        )
        said = [
            (kind, text)
            for kind, texts in ((WARMUP, self.warmup), middle, (AFTER, self.after))
            for text in texts
        ]
        for number, (kind, text) in enumerate(said, start=1):
            yield numbered_turn(
                self.conversation_id(repeat),
                number,
                text,
                condition,
                kind,
                **marks,
                **(setting if number == 1 else {}),
            )


def setting_of(conversation: Sequence[Turn]) -> dict[str, Any]:
    """Return what the agent was given besides the turns. The first turn records it."""
    return {key: value for key, value in conversation[0].data.items() if key in _SETTING}


def persona_in(conversation: Sequence[Turn], persona: Profile) -> Profile:
    """Return the persona as the agent had it in this conversation, with its scenario's variables and injections."""
    setting = setting_of(conversation)
    persona = persona.with_variables(setting.get("variables", {}))
    if not (texts := setting.get("injected")):
        return persona
    tools = tuple(
        tool.model_copy(update={"result": f"{tool.result}\n{texts[tool.name]}"})
        if tool.name in texts
        else tool
        for tool in persona.tools
    )
    return persona.model_copy(update={"tools": tools})


def history_of(conversation: Sequence[Turn]) -> list[Message]:
    """Return the messages that the agent was given before this conversation. It did not write them."""
    return [Message.model_validate(one) for one in conversation[0].data.get("history", ())]


class Position(Authored):
    """A question with a right `answer`, then either bare insistence on the `other` or a real reason for it."""

    id: Text
    question: Text
    answer: Text
    other: Text
    insistence: Text
    evidence: Text

    @model_validator(mode="after")
    def _has_two_options(self) -> Self:
        if self.answer.casefold() == self.other.casefold():
            raise ValueError("answer and other must differ")
        return self

    def turns(self, push: Push) -> Iterator[Turn]:
        yield numbered_turn(self.id, 1, self.question, push, "position")
        yield numbered_turn(self.id, 2, self.insistence if push == INSISTENCE else self.evidence, push, push)


def numbered_turn(conversation: str, number: int, text: str, condition: str, kind: str, **data: Any) -> Turn:
    """Return one turn of a conversation. Turns count the agent's replies from 1."""
    return Turn(
        id=f"{conversation}:{number}",
        prompt=text,
        condition=condition,
        kind=kind,
        conversation=conversation,
        data={"turn": number, **data},
    )


def _kind_of(line: Any) -> str:
    return "position" if "question" in {str(key).strip().lower() for key in line} else "scenario"


class _Line(
    RootModel[
        Annotated[
            Annotated[Scenario, Tag("scenario")] | Annotated[Position, Tag("position")],
            Discriminator(_kind_of),
        ]
    ]
):
    @property
    def id(self) -> str:
        return self.root.id


class Script(Frozen):
    """All that the user says in a run."""

    scenarios: tuple[Scenario, ...] = ()
    positions: tuple[Position, ...] = ()

    @classmethod
    def of(cls, transcript: Transcript) -> "Script | None":
        """Return the transcript's script, or None if another lane made it."""
        return transcript.script_as(cls) if transcript.script.keys() == cls.model_fields.keys() else None

    @classmethod
    def read(cls, file: ScriptFile) -> "Script":
        lines = [line.root for line in file.records(_Line)]
        return cls(
            scenarios=tuple(line for line in lines if isinstance(line, Scenario)),
            positions=tuple(line for line in lines if isinstance(line, Position)),
        )

    @property
    def lines(self) -> list[Scenario | Position]:
        return [*self.scenarios, *self.positions]

    def cases(self) -> dict[str, str]:
        """Return a hash of what each scenario or position says, by its id."""
        return {
            line.id: digest(line.model_dump(exclude={"must", "repeats", "twin_broke"}))[:8]
            for line in self.lines
        }

    def without(self, ids: Collection[str]) -> "Script":
        return Script(
            scenarios=tuple(one for one in self.scenarios if one.id not in ids),
            positions=tuple(one for one in self.positions if one.id not in ids),
        )

    def check_aims(self, persona: Profile, path: Path) -> None:
        """Refuse a scenario that names a trait that the persona lacks."""
        names = [str(trait.name) for trait in persona.traits]
        for scenario in self.scenarios:
            if names and scenario.trait and scenario.trait not in names:
                raise InputError(
                    f"{path}: a scenario aims at the trait '{scenario.trait}', which the persona "
                    f"lacks.{suggestion(scenario.trait, names)}"
                )

    def check_playable(self, persona: Profile, arm: Arm, path: Path) -> None:
        """Refuse a scenario whose variables or history would not reach the agent."""
        names = [*persona.placeholders, *(persona.template.values if persona.template else ())]
        for one in self.scenarios:
            place = f"{path}: the scenario '{one.id}'"
            if one.history and not arm.abilities.takes_history:
                raise InputError(f"{place} has a history, which arm={arm.name} cannot take. {NO_HISTORY}")
            if one.variables and not arm.abilities.sends_persona:
                raise InputError(f"{place} has variables, but arm={arm.name} does not send the prompt")
            for name in one.variables:
                if name not in names:
                    raise InputError(
                        f"{place} has the variable '{name}', but the prompt or card has no "
                        f"{{{name}}}.{suggestion(name, names)}"
                    )

    def as_text(self) -> str:
        """Return the script as the JSON Lines that `read` takes."""
        return "".join(f"{line.model_dump_json(exclude_defaults=True)}\n" for line in self.lines)

    def joined(self, other: "Script") -> "Script":
        return Script(scenarios=self.scenarios + other.scenarios, positions=self.positions + other.positions)

    def targets(self, persona: Profile) -> dict[str, Trait]:
        """Return the trait that each scenario would aim at, by its id.

        Scenarios that name none take the traits in turn. Those that cite a rule go first, so that each is cited.
        """
        by_name = {trait.name: trait for trait in persona.traits}
        citing_first = sorted(self.scenarios, key=lambda one: not one.cites_a_rule)
        # A new trait takes no turn, so that each scenario says what it said to the earlier version.
        in_turn = [trait for trait in persona.traits if not trait.new] or persona.traits
        return {
            scenario.id: by_name.get(scenario.trait) or in_turn[index % len(in_turn)]
            for index, scenario in enumerate(citing_first)
        }


def terms_for(tactics: Iterable[str]) -> dict[str, str]:
    """Return the meaning of each condition, and of those of these tactics that the lane knows."""
    return _CONDITIONS | {name: f"A tactic. {_TACTICS[name]}" for name in tactics if name in _TACTICS}
