"""Rough calls, tokens and cost, before any call is made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from identity_eval.agents.contract import Calls, Conversation
from identity_eval.audit.probing.audit import AuditSize, audit_size
from identity_eval.audit.probing.plants import DEFAULT_SCRIPT, AuditScript
from identity_eval.audit.probing.sessions import SESSION_CHECK_TURNS
from identity_eval.core.errors import InputError
from identity_eval.core.files import read_yaml
from identity_eval.core.schema import digest
from identity_eval.core.text.formatting import number
from identity_eval.models.checks import check_secrets_are_known
from identity_eval.models.config import ModelConfig
from identity_eval.models.prices import price_of, shortest_cached
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.report.terminal import table
from identity_eval.run.cell import Cell, plan_cell
from identity_eval.run.execute import judged_scorers_left, needs_collecting
from identity_eval.run.lane import Plan
from identity_eval.scoring.exam import examined_on
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.readers import TRIALS
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import PlannedTurn

_CHARACTERS_A_TOKEN = 4
_JUDGE_TOKENS_IN = 300
_JUDGE_TOKENS_OUT = 50
_WRITER_TOKENS_OUT = 400
# To state one rule to the judge, and again for its finding.
_TOKENS_A_RULE = 25
# The first call with each prefix misses the provider's cache.
_CACHE_HITS = 0.9


@dataclass(frozen=True)
class Work:
    """The calls that a cell still needs from one model."""

    role: str
    config: ModelConfig
    calls: int
    tokens_in: int
    tokens_out: int
    tokens_cached: int = 0

    @classmethod
    def of(cls, role: str, config: ModelConfig, calls: int, prompt: int, reply: int) -> Self:
        """Return the work of so many calls, given the tokens of one prompt and of one reply."""
        return cls(role, config, calls, calls * prompt, calls * reply)

    @property
    def cost_usd(self) -> float | None:
        # At worst, all that is not read from the provider's cache is written to it.
        written = self.tokens_in - self.tokens_cached if self.tokens_cached else 0
        return price_of(self.config).of(self.tokens_in, self.tokens_out, self.tokens_cached, written)


@dataclass(frozen=True)
class AgentWork:
    """What a cell still needs from an external agent, whose own calls and costs cannot be seen."""

    turns: int = 0
    starts: int = 0


def agent_work(cell: Cell) -> AgentWork:
    """Estimate an external agent's turns and starts. The audit is counted as if it finds nothing."""
    plan, arm = cell.plan, cell.study.arm
    if arm.abilities.uses_model or not needs_collecting(cell):
        return AgentWork()
    turns, starts, audit = plan.turns, plan.starts, _audit(cell)
    if starts is None:
        starts = plan.turns // max(1, plan.conversation_turns)
        # Each probed agent is asked a closing question.
        turns += starts if audit.turns else 0
    if plan.relies_on_sessions and arm.abilities.has_sessions:
        turns += SESSION_CHECK_TURNS
    return AgentWork(turns + audit.turns, starts + audit.starts if arm.abilities.starts_agents else 0)


def work_left(cell: Cell) -> list[Work]:
    """Estimate the calls that a cell still needs. The cache is ignored, so a resumed cell costs less."""
    settings, plan, axis = cell.settings, cell.plan, cell.study.axis
    reply = min(plan.reply_tokens, settings.model.max_tokens)
    work = []
    if needs_collecting(cell):
        work += _subject_work(cell, reply) if cell.study.arm.abilities.uses_model else []
        prompt = plan.prompt_characters // _CHARACTERS_A_TOKEN
        for role, calls in plan.helper_calls.items():
            work.append(Work.of(role, settings.model_for(role), calls, prompt, reply))
    persona = len(profile_text(axis)) // _CHARACTERS_A_TOKEN
    for role, calls in cell.preparing.items():
        name, written = (settings.writer_role, _WRITER_TOKENS_OUT) if role == "writer" else (role, reply)
        work.append(Work.of(name, settings.model_for(role), calls, _JUDGE_TOKENS_IN + persona, written))
    if judged := judged_scorers_left(cell):
        read, written = _JUDGE_TOKENS_IN + reply, _JUDGE_TOKENS_OUT
        if plan.judge_reads_all:
            rules = _TOKENS_A_RULE * sum(not trait.in_code for trait in axis.traits)
            read, written = read + persona + rules + plan.conversation_turns * reply, written + rules
        work.append(Work.of("judge", settings.judge, judge_calls(plan, judged, axis), read, written))
    return work


def judge_calls(plan: Plan, judged: Sequence[RubricEntry], axis: Profile) -> int:
    """Add up the ratings that the scorers will ask for on the plan's turns."""
    turns = plan.outline or [PlannedTurn()] * plan.turns
    counts = [entry.ratings(turns, axis) for entry in judged]
    counted = sum(filter(None, counts))
    return counted + (plan.judge_calls or len(turns) * counts.count(None)) if None in counts else counted


def exam_work(cells: Sequence[Cell]) -> list[Work]:
    """Estimate the exams' calls. A judge is examined once on each question, however many cells use it."""
    judges: dict[str, ModelConfig] = {}
    questions: dict[str, dict[str, Dimension]] = defaultdict(dict)
    for cell in cells:
        judge = cell.settings.judge
        for entry in judged_scorers_left(cell):
            judges[digest(judge)] = judge
            asked = entry.questions_for(cell.inputs.axis, cell.inputs.script)
            asked = entry.questions if entry.code_first else asked
            questions[digest(judge)] |= {digest(question): question for question in asked}
    work = []
    for key, judge in judges.items():
        calls = len(TRIALS) + sum(len(examined_on(question)) for question in questions[key].values())
        work.append(Work.of("judge", judge, calls, _JUDGE_TOKENS_IN, _JUDGE_TOKENS_OUT))
    return work


def _subject_work(cell: Cell, reply: int) -> list[Work]:
    """Estimate the calls to each of the arm's models. One that may never be reached is listed too."""
    settings, plan, arm = cell.settings, cell.plan, cell.study.arm
    persona = len(profile_text(cell.study.axis)) // _CHARACTERS_A_TOKEN
    typical = Conversation(
        turns=max(1, plan.conversation_turns),
        first_prompt=persona + plan.prompt_characters // _CHARACTERS_A_TOKEN,
        persona=persona,
        message=plan.turn_characters // _CHARACTERS_A_TOKEN,
        reply=reply,
        work_tools=plan.work_tools,
        tools=sum(len(tool.model_dump_json()) for tool in cell.study.axis.tools) // _CHARACTERS_A_TOKEN,
        native_tools=settings.model.tools == "native",
    )
    conversations = plan.turns / typical.turns
    forecast = [replace(calls, count=calls.count * conversations) for calls in arm.forecast(typical)]
    if turns := _audit(cell).turns:
        forecast.append(replace(forecast[0], count=turns))
    models = {"model": settings.model, **arm.other_models(settings.model)}
    return [_summed(key, config, [c for c in forecast if c.model == key]) for key, config in models.items()]


def _audit(cell: Cell) -> AuditSize:
    """Return the size of the probe audit that comes before the lane, which is zero if there is none."""
    if not cell.plan.relies_on_probes or cell.settings.probes == "inline":
        return AuditSize(turns=0, starts=0)
    return audit_size(read_yaml(DEFAULT_SCRIPT, AuditScript), cell.study.arm, cell.settings.probes)


def _summed(role: str, config: ModelConfig, forecast: Sequence[Calls]) -> Work:
    shortest = shortest_cached(config)
    cached = sum(
        calls.count * calls.repeated for calls in forecast if shortest and calls.repeated >= shortest
    )
    return Work(
        role,
        config,
        calls=round(sum(calls.count for calls in forecast)),
        tokens_in=round(sum(calls.count * calls.tokens_in for calls in forecast)),
        tokens_out=round(sum(calls.count * calls.tokens_out for calls in forecast)),
        tokens_cached=round(_CACHE_HITS * cached),
    )


def check_ready(role: str, config: ModelConfig, budget_usd: float | None) -> None:
    """Refuses a model that has no key, or no price to hold a budget against."""
    config.api_key()
    check_secrets_are_known({role: config.model_dump()})
    if budget_usd is not None and not price_of(config).known:
        raise InputError(
            f"budget_usd needs the price of {config.name}, which is not known: "
            f"set {role}.price.input and {role}.price.output, in dollars for a million tokens"
        )


def estimate_text(cells: Sequence[Cell], done: str) -> str:
    """Return the table that `dry_run` prints. Where materials are missing, its figures are ranges."""
    most = [
        plan_cell(one.composed, one.workspace.peers, at_most=True) if one.preparing else one for one in cells
    ]
    names = [*(cell.folder.path.name for cell in cells), "the judge's exam", "total"]
    least_work, most_work = _work_by_row(cells), _work_by_row(most)
    rows = [
        [name, *map(_as_a_range, _totals(low), _totals(high))]
        for name, low, high in zip(names, least_work, most_work, strict=True)
        if high or name != names[-2]
    ]
    headers = ["cell", "calls", "tokens in", "tokens out", "cost"]
    closing = f"Estimates of the work left, judge included. {done}"
    if least_work != most_work:
        closing += "\nThe range depends on what the writer makes. `identity-eval draft` makes it, and gives one figure."
    if cached := sum(part.tokens_cached for part in least_work[-1]):
        share = cached / sum(part.tokens_in for part in least_work[-1])
        closing = f"About {share:.0%} of the tokens in are priced as read from a prefix cache.\n{closing}"
    if not any(cell.is_external for cell in cells):
        return f"{table(rows, headers)}\n{closing}"
    for row in rows:
        asked = [
            [agent_work(c) for c, n in zip(side, names, strict=False) if row[0] in (n, "total")]
            for side in (cells, most)
        ]
        row.append(_as_a_range(*(number(sum(part.turns for part in side)) for side in asked)))
        row.append(_as_a_range(*(number(sum(part.starts for part in side)) for side in asked)))
    unseen = "Turns and starts include any audit. What your agent itself spends is not in the cost."
    return f"{table(rows, [*headers, 'agent turns', 'agent starts'])}\n{unseen}\n{closing}"


def _work_by_row(cells: Sequence[Cell]) -> list[list[Work]]:
    """Return the work of each cell, of the exams, and of all together."""
    work = [*map(work_left, cells), exam_work(cells)]
    return [*work, [part for parts in work for part in parts]]


def _as_a_range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _totals(work: Sequence[Work]) -> list[str]:
    costs = [cost for part in work if (cost := part.cost_usd) is not None]
    return [
        number(sum(part.calls for part in work)),
        number(sum(part.tokens_in for part in work)),
        number(sum(part.tokens_out for part in work)),
        f"${sum(costs):.4f}" if len(costs) == len(work) else "unknown",
    ]
