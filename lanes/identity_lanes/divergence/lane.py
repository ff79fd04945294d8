"""Runs the divergence lane: every case goes to a fresh agent under each profile and each control."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product
from pathlib import Path

from pydantic import Field, PositiveInt

from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Reply, Turn
from identity_eval.core.files import read_jsonl
from identity_eval.core.paths import DATA_ROOT, user_path
from identity_eval.core.schema import Text
from identity_eval.core.text.formatting import number
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.run.lane import Lane, Plan, Study
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.result import Result
from identity_lanes.divergence.script import AXIS, CONTRAST, STRIPPED, Case, Script, TeachingEvent

MAX_TEACHING_EVENTS = 5_000

_TEACHING = DATA_ROOT / "curricula/divergence/teaching.jsonl"
_STRIPPED = DATA_ROOT / "axes/neutral.yaml"
_PLACEBOS = DATA_ROOT / "axes/placebos"
_ENOUGH_PLACEBOS = 3
# With fewer, a sign-flip test cannot reach p = 0.05 whatever the replies.
_FEWEST_CASES = 5


class DivergenceLane(Lane[Script]):
    """Tests whether an identity changes how an agent says things, and whether the agent keeps to it."""

    # The first so many cases of the script, or all of them.
    cases: PositiveInt | None = None
    # Shipped names, or paths of profiles.
    placebos: tuple[Text, ...] = Field(min_length=1)
    # A curriculum in place of the shipped one.
    teaching_path: Path | None = None

    def load(self, study: Study) -> Script:
        if study.probes != "inline":
            raise InputError(f"probes={study.probes} has no use in lane={self.name}, which asks no probes")
        cases = study.script.records(Case)
        path = user_path(self.teaching_path or _TEACHING)
        teaching = read_jsonl(path, TeachingEvent)
        if len(teaching) > MAX_TEACHING_EVENTS:
            raise InputError(f"{path}: more than the limit of {MAX_TEACHING_EVENTS:,} teaching events")
        placebos = [_placebo(name) for name in self.placebos]
        names = [placebo.name for placebo in placebos]
        if len(set(names)) < len(names):
            raise InputError(f"lane.placebos: two placebos are named '{max(names, key=names.count)}'")
        return Script(
            teaching=tuple(teaching),
            cases=tuple(cases[: self.cases]),
            cases_in_file=len(cases),
            axis=study.axis,
            contrast=study.contrast,
            stripped=Profile.load(_STRIPPED),
            placebos=tuple(placebos),
        )

    def plan(self, study: Study, script: Script) -> Plan:
        teaching = sum(len(event.text) + 1 for event in script.teaching)
        outline = [PlannedTurn("case", condition) for condition in script.conditions] * len(script.cases)
        # An agent of the user's own is taught in a turn of its own.
        is_told = bool(script.teaching) and study.arm.abilities.starts_agents
        return Plan(
            turns=len(outline) * (2 if is_told else 1),
            outline=outline,
            starts=len(outline),
            prompt_characters=teaching + sum(len(case.prompt) for case in script.cases) // len(script.cases),
            reply_tokens=25,
            uses_contrast=True,
            materials=(script.teaching, script.stripped, script.placebos),
            notes=tuple(_warnings(script)),
        )

    async def collect(self, run: Run, script: Script) -> None:
        teaching = [event.text for event in script.teaching]
        profiles = script.conditions

        async def ask(job: tuple[str, Case]) -> list[tuple[Turn, Reply]]:
            condition, case = job
            async with run.agent(profiles[condition], condition, case.id, teaching=teaching) as agent:
                reply = await agent.send(case.prompt)
            truth = {"domain": case.domain, "certainty": case.certainty}
            return [
                (Turn(id=case.id, prompt=case.prompt, condition=condition, kind="case", data=truth), reply)
            ]

        await run.record_each(_in_cache_order(script), ask)

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result)


def _in_cache_order(script: Script) -> Iterator[tuple[str, Case]]:
    """Yield the jobs profile by profile, so that consecutive calls share a prompt prefix that a server can cache."""
    profiles = script.conditions
    for _, alike in groupby(profiles, profiles.get):
        yield from ((condition, case) for case, condition in product(script.cases, list(alike)))


def _placebo(name: str) -> Profile:
    shipped = {path.stem: path for path in sorted(_PLACEBOS.glob("*.yaml"))}
    path = shipped.get(name, user_path(name))
    if not path.is_file():
        raise InputError(f"lane.placebos: '{name}' is not a file or a shipped placebo ({', '.join(shipped)})")
    return Profile.load(path)


def _warnings(script: Script) -> Iterator[str]:
    cases, placebos = len(script.cases), len(script.placebos)
    if cases < script.cases_in_file or placebos < _ENOUGH_PLACEBOS:
        yield (
            f"A first look: {cases} of {script.cases_in_file} cases and {placebos} "
            f"placebo{'s' * (placebos > 1)}. Quote only a run on every case with {_ENOUGH_PLACEBOS} placebos."
        )
    if cases < _FEWEST_CASES:
        yield f"With fewer than {_FEWEST_CASES} cases, causal_check/p cannot reach 0.05."
    longest_placebo = max(len(profile_text(placebo)) for placebo in script.placebos)
    if script.axis.in_prose and len(profile_text(script.axis)) > 2 * longest_placebo:
        yield (
            f"'{script.axis.name}' is over twice as long as any placebo, so the causal check cannot tell its "
            "content from its length. Name placebos as long in lane.placebos."
        )
    if script.axis == script.contrast:
        yield "axis and contrast are the same profile, so divergence measures only noise."


def summary(result: Result) -> list[str]:
    """Return one sentence on what was asked and, if the rubric measured anything, one on what was found."""
    axis, contrast = result.factors["axis"], result.factors["contrast"]
    asked = (
        f"The agent was asked to put the same facts into words as '{axis}', as '{contrast}' "
        "and with no identity."
    )
    values = {name: metric.value for name, metric in result.metrics.items() if metric.value is not None}
    speakers = {AXIS: f"as '{axis}'", CONTRAST: f"as '{contrast}'", STRIPPED: "with no identity"}
    clauses = [_wording(values), _cause(values, axis), _faithfulness(values, speakers)]
    found = "; ".join(filter(None, clauses))
    return [asked, f"{found[0].upper()}{found[1:]}."] if found else [asked]


def _wording(values: dict[str, float]) -> str:
    if "divergence" not in values:
        return ""
    floor = values.get("divergence/noise_floor")
    by_chance = "" if floor is None else f" ({floor:.0%} by chance)"
    return f"the two profiles worded {values['divergence']:.0%} of cases differently{by_chance}"


def _cause(values: dict[str, float], axis: str) -> str:
    """Describe the causal check.

    It does not call the lead significant, because the user sets that threshold in the gate.
    """
    if "causal_check" not in values:
        return ""
    if values["causal_check"] <= 0:
        return f"'{axis}' changed replies no more than chance or unrelated text did"
    p = number(values.get("causal_check/p"))
    return f"'{axis}' changed replies {values['causal_check']:.2f} more than any control (p = {p})"


def _faithfulness(values: dict[str, float], speakers: dict[str, str]) -> str:
    shares = [
        f"{values[name]:.0%} {speaker}"
        for condition, speaker in speakers.items()
        if (name := f"coherence/{condition}") in values
    ]
    return f"replies kept to the facts and the tone {', '.join(shares)}" if shares else ""
