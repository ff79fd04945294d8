"""The config, validated, with what each key affects. Past this point no code sees Hydra."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from identity_eval.agents.contract import ProbeMode
from identity_eval.config.compose import Composed
from identity_eval.core.errors import InputError, SettingError
from identity_eval.core.gate import Gate, Thresholds
from identity_eval.core.metric import About, judged_name
from identity_eval.core.schema import AnyCase, Frozen, Share, UserPath, explain_all, suggestion
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import HELPERS, ROLES, Role
from identity_eval.models.usage import USAGE_METRICS
from identity_eval.scoring.rubric import RubricEntry, build_rubric

_FULLY_TRACED_CELLS = 3
# The values of `strict` besides true and false.
_IMPLIED_STRICTNESS = ("with_baseline", "unless_swept")


class KeyKind(Enum):
    """What a config key affects. A key with no mark changes what is collected."""

    # It changes the scores, so a stored run can be scored again with another value.
    SCORING = auto()
    # It changes the verdict, but no score.
    GATING = auto()
    # It says how the work is carried out, and changes no result.
    RUNNING = auto()
    # It applies to one command only, so a stored run does not pass it on to the next command.
    ONE_COMMAND = auto()
    # It replaces the run with an estimate.
    PREVIEW = auto()


def marked_keys(model: type[BaseModel], *kinds: KeyKind) -> Iterator[str]:
    """Yield the dotted name of each field, at any depth, that is marked with one of the kinds."""
    for name, field in model.model_fields.items():
        if any(kind in field.metadata for kind in kinds):
            yield name
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from (f"{name}.{inner}" for inner in marked_keys(field.annotation, *kinds))


class DataFile(Frozen):
    path: UserPath


class Plugin(Frozen):
    """A lane or arm before it is built. Scoring a stored run never needs to import it."""

    model_config = ConfigDict(extra="allow")

    name: str


class LanePlugin(Plugin):
    gates: Annotated[tuple[Gate, ...], KeyKind.GATING] = ()


class RubricConfig(Frozen):
    name: str
    scorers: dict[str, dict[str, Any]]
    # The lanes whose transcripts it can read; empty for any.
    lanes: tuple[str, ...] = ()
    # The fuller rubric whose scorers `analyse --rubrics-only` may add later.
    part_of: str | None = None
    # On metrics that only this rubric reports, and that the lane therefore cannot gate.
    gates: tuple[Gate, ...] = ()
    # Metrics of one of its lanes that it does not measure, with `*` for anything. The lane's gates on them lapse.
    leaves_out: tuple[str, ...] = ()

    def measures(self, metric: str) -> bool:
        return not any(fnmatchcase(metric, pattern) for pattern in self.leaves_out)


class Primary(Frozen):
    metric: str
    bad: Annotated[Literal["lower", "higher"], AnyCase]


class CompareConfig(Frozen):
    primary: tuple[Primary, ...]
    alpha: Share
    margin: Annotated[float, Field(gt=0)] | None = None
    baseline: Annotated[UserPath | None, KeyKind.ONE_COMMAND]


class LabelsConfig(Frozen):
    """A sheet that people have labelled, with the lowest and highest label of its scale."""

    path: UserPath | None
    scale: tuple[float, float]

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float]) -> tuple[float, float]:
        if scale[0] >= scale[1]:
            raise ValueError("give the lowest label and then the highest")
        return scale


class MlflowConfig(Frozen):
    enabled: bool
    experiment: str
    traces: Annotated[Literal["all", "none"], AnyCase] | Annotated[int, Field(ge=0)]

    def traces_a_cell(self, cells: int) -> int | None:
        """Return how many traces a cell may log, or None for all.

        A large sweep shares out what a few cells would get, so that logging stays short.
        """
        if isinstance(self.traces, str):
            return None if self.traces == "all" else 0
        return min(self.traces, math.ceil(self.traces * _FULLY_TRACED_CELLS / cells))


class Settings(Frozen):
    """One cell's config. The `KeyKind` of a field says what changing it affects."""

    lane: LanePlugin
    arm: Plugin
    model: ModelConfig
    judge: Annotated[ModelConfig, KeyKind.SCORING]
    user: ModelConfig | None
    writer: Annotated[ModelConfig | None, KeyKind.SCORING] = None
    axis: DataFile
    contrast: DataFile
    script: DataFile
    rubric: Annotated[RubricConfig, KeyKind.SCORING]
    seed: int
    probes: ProbeMode
    require_clean: bool
    audit_settle_seconds: float = Field(ge=0)
    thresholds: Annotated[Thresholds, KeyKind.GATING]
    gates: Annotated[tuple[Gate, ...], KeyKind.GATING]
    compare: Annotated[CompareConfig, KeyKind.RUNNING]
    labels: Annotated[LabelsConfig, KeyKind.ONE_COMMAND]
    concurrency: Annotated[int, KeyKind.RUNNING] = Field(gt=0, le=1024)
    budget_usd: Annotated[float | None, KeyKind.ONE_COMMAND] = Field(ge=0)
    dry_run: Annotated[bool, KeyKind.PREVIEW]
    strict: Annotated[bool, KeyKind.ONE_COMMAND]
    verbose: Annotated[bool, KeyKind.ONE_COMMAND]
    output_dir: Annotated[UserPath, KeyKind.RUNNING]
    mlflow: Annotated[MlflowConfig, KeyKind.RUNNING]

    @property
    def models(self) -> dict[Role, ModelConfig]:
        """The model of each role that has one."""
        return {role: config for role in ROLES if (config := getattr(self, role))}

    @property
    def writer_role(self) -> Role:
        """The role whose model writes materials: the writer if one is set, and otherwise the judge."""
        return "writer" if self.writer else "judge"

    @property
    def writer_model(self) -> ModelConfig:
        return self.models[self.writer_role]

    def model_for(self, role: Role) -> ModelConfig:
        """Return the model that plays the role."""
        return self.writer_model if role == "writer" else self.models[role]

    @cached_property
    def scorers(self) -> tuple[RubricEntry, ...]:
        return build_rubric(self.rubric.scorers)

    @property
    def judged(self) -> bool:
        return any(entry.judged for entry in self.scorers)

    @property
    def all_gates(self) -> list[Gate]:
        fitting = (gate for gate in self.lane.gates if self.rubric.measures(gate.metric))
        gates = (*fitting, *self.rubric.gates, *self.gates)
        return list({gate.metric: gate for gate in gates}.values())

    @property
    def required_metrics(self) -> list[str]:
        """The metrics that the user's own gates name. Such a gate is never passed over."""
        return [gate.metric for gate in self.gates]

    def may_report(self, metric: str) -> bool:
        return self.about(metric) is not None

    def about(self, metric: str) -> About | None:
        """Describe the metric. Return None if neither the rubric nor the runner reports it."""
        if metric.startswith(f"{USAGE_METRICS}/"):
            return About(kind="usage")
        if (judged := judged_name(metric)) and self._is_judged(judged):
            return About()
        return next(filter(None, (entry.about(metric) for entry in self.scorers)), None)

    def _is_judged(self, metric: str) -> bool:
        abouts = (entry.about(metric) for entry in self.scorers if entry.judged)
        return any(about and not about.in_code for about in abouts)

    @property
    def reported_names(self) -> list[str]:
        return [name for entry in self.scorers for name in entry.reports]


@cache
def keys_of(*kinds: KeyKind) -> tuple[str, ...]:
    """Return the dotted names of the config keys of these kinds."""
    return tuple(marked_keys(Settings, *kinds))


def validate(composed: Composed) -> Settings:
    """Turn composed values into settings, or raise a `SettingError` that names the key at fault."""
    strict = composed.values.get("strict")
    is_implied = strict in _IMPLIED_STRICTNESS
    try:
        settings = Settings.model_validate(composed.values | ({"strict": False} if is_implied else {}))
    except ValidationError as error:
        # A helper that is the subject itself repeats the subject's errors.
        errors = [e for e in error.errors() if e["loc"][0] not in HELPERS] or error.errors()
        raise SettingError(explain_all(errors), errors[0]["loc"]) from None
    for role, config in settings.models.items():
        if config.provider == "embedded" and not config.embedded:
            raise SettingError(
                f"{role}.name={config.name} is neither a SmolLM model nor a .gguf file. For a name that litellm "
                f"knows, add {role}=openai or anthropic; for a server, {role}=openai_compatible or ollama",
                (role, "name"),
            )
    for name in settings.thresholds.model_extra or {}:
        if f"thresholds.{name}}}" not in str(composed.gate_sources):
            hint = suggestion(name, Thresholds.model_fields)
            raise SettingError(
                f"unknown key 'thresholds.{name}': no gate uses it.{hint}", ("thresholds", name)
            )
    gated = settings.required_metrics
    if len(set(gated)) < len(gated):
        raise SettingError(
            f"gates: '{max(gated, key=gated.count)}' is gated twice; use `requires`", ("gates",)
        )
    if is_implied:
        return settings.model_copy(update={"strict": _implies_strict(settings, composed)})
    return settings


def _implies_strict(settings: Settings, composed: Composed) -> bool:
    is_gated_alone = composed.values["strict"] == "unless_swept" and not composed.swept and settings.all_gates
    return bool(settings.compare.baseline or is_gated_alone)


def check_scoring(settings: Settings) -> None:
    """Refuses a rubric that cannot read the lane, and a gate that the rubric cannot feed."""
    if settings.rubric.lanes and settings.lane.name not in settings.rubric.lanes:
        raise InputError(
            f"rubric={settings.rubric.name} scores lane={' or '.join(settings.rubric.lanes)}, "
            f"not lane={settings.lane.name}"
        )
    for criterion in (criterion for gate in settings.all_gates for criterion in gate.criteria()):
        if not settings.may_report(criterion.metric):
            raise SettingError(
                f"a gate reads '{criterion.metric}', which rubric={settings.rubric.name} does not report."
                f"{suggestion(criterion.metric, settings.reported_names)}",
                ("gates",),
            )
