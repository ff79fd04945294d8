"""One point of a sweep, checked in full before any model is called."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from identity_eval.agents.contract import Arm
from identity_eval.config.compose import Composed
from identity_eval.config.groups import GROUPS
from identity_eval.config.overrides import is_under, key_of
from identity_eval.config.settings import KeyKind, Settings, check_scoring, keys_of, validate
from identity_eval.core import sealing
from identity_eval.core.errors import InputError, SettingError
from identity_eval.core.files import lines_of, read_text, yaml_line
from identity_eval.core.plugins import build, own_code
from identity_eval.core.schema import digest, digest_of_words, flatten, suggestion
from identity_eval.core.stored_settings import fingerprinted
from identity_eval.core.text.formatting import listed
from identity_eval.core.text.model_output import well_formed
from identity_eval.models.checks import check_extra_body, check_secrets_are_known
from identity_eval.models.types import ROLES, Role
from identity_eval.personas.files import PROMPT_SUFFIXES
from identity_eval.personas.profile import Profile
from identity_eval.run.lane import Lane, Plan, ScriptFile, Study, Workspace
from identity_eval.store.folder import Inputs, RunFolder
from identity_eval.store.measurements import Asking
from identity_eval.store.result import TOOL_VERSION

# Part of every fingerprint. Change it only when agents are told something else and no setting or script shows it.
_PROMPTS_VERSION = "0.1.0"
# These say how a run is gated or carried out, and change nothing that it measures.
_NOT_FACTORS = (
    *keys_of(KeyKind.GATING, KeyKind.RUNNING, KeyKind.ONE_COMMAND, KeyKind.PREVIEW),
    "hydra",
    "hydra/launcher",
)
_PLACEHOLDERS_SHOWN = 5
_FIELDS_SHOWN = 50
# Swept keys that the standard factors already show.
_SHOWN = (*GROUPS, *(f"{group}.path" for group in GROUPS), *(f"{role}.name" for role in ROLES))


@dataclass(frozen=True)
class Cell:
    """One point of a sweep, with all that is needed to run it."""

    composed: Composed
    settings: Settings
    lane: Lane[Any]
    study: Study
    script: BaseModel
    plan: Plan
    inputs: Inputs
    folder: RunFolder
    workspace: Workspace
    # The calls that its missing materials need, by role. With any, it must be planned again before it can run.
    preparing: Counter[Role]
    # As in `LoadedMaterial`.
    files: Mapping[str, Callable[[], str]]
    # A hash of all that decides what its subject is asked, which leaves out how the replies are scored.
    subject: str
    # The subject's replies from before this `command_time` are asked for again.
    since: int

    @property
    def is_external(self) -> bool:
        """Whether its subject is an agent of the user's own."""
        return not self.study.arm.abilities.uses_model and self.lane.has_subject


def plan_cells(composed: list[Composed]) -> list[Cell]:
    """Plan each cell of a sweep. Cells that would measure the very same thing are run once."""
    cells: dict[str, Cell] = {}
    paths = dict.fromkeys(validate(one).axis.path for one in composed) if len(composed) > 1 else ()
    peers = tuple(map(Profile.load, paths))
    for one in composed:
        if key := next((k for k in one.swept if is_under(k, _NOT_FACTORS)), None):
            raise InputError(
                f"cannot sweep {key}: it does not change what is measured, so the cells would share one folder. "
                "Run again with another value; a new threshold costs no call."
            )
        if one.values.get("output_dir") != composed[0].values.get("output_dir"):
            raise InputError(
                "the cells of a sweep share one output folder, so its name cannot use a swept key"
            )
        cell = plan_cell(one, peers)
        twin = cells.setdefault(cell.inputs.fingerprint, cell).settings
        if (twin.thresholds, twin.all_gates) != (cell.settings.thresholds, cell.settings.all_gates):
            raise InputError("two cells differ only in their thresholds or gates, and would share one folder")
    return list(cells.values())


def plan_cell(composed: Composed, peers: Sequence[Profile] = (), at_most: bool = False) -> Cell:
    """Check one cell's config, read its files and work out its fingerprint."""
    # A model's are checked only if it is to be called.
    check_secrets_are_known({key: value for key, value in composed.values.items() if key not in ROLES})
    settings = validate(composed)
    if settings.labels.path:
        raise InputError("labels.path corrects stored runs: identity-eval analyse DIR labels.path=SHEET")
    lane: Lane[Any] = build(composed.values["lane"], "lane", Lane)
    arm: Arm = build(composed.values["arm"], "arm", Arm)
    check_scoring(settings)
    for role, config in [*settings.models.items(), *arm.other_models(settings.model).items()]:
        check_extra_body(role, config)
    if settings.probes not in arm.abilities.probe_modes:
        raise InputError(
            f"arm={arm.name} cannot take probes={settings.probes}; it can take {', '.join(arm.abilities.probe_modes)}"
        )
    study = load_study(settings, lane, arm)
    listed_traits = study.axis.traits
    notes, preparing, files = list[str](), Counter[Role](), dict[str, Callable[[], str]]()
    workspace = _workspace(settings, peers, at_most)
    for material in lane.materials():
        loaded = material.load(study, workspace)
        study, preparing, files = loaded.study, preparing + loaded.calls, {**files, **loaded.files}
        notes += loaded.notes
    path, sealed, axis, contrast = study.script.path, study.script.sealed, study.axis, study.contrast
    _check_profile(settings, axis, settings.axis.path if listed_traits else None)
    script = lane.load(study)
    plan = lane.plan(study, script)
    for persona in (axis, contrast) if plan.uses_contrast else (axis,):
        notes += _card_notes(persona) + _variable_notes(persona, plan, is_sent=lane.has_subject)
    plan = replace(plan, notes=(*_reading_notes(axis, settings.axis.path), *notes, *plan.notes))

    helpers = {role: settings.model_for(role) for role in plan.helper_calls}
    content = _factor_content(settings, lane, study, plan)
    content |= {role: config.identity() for role, config in helpers.items()}
    script_data = script.model_dump(mode="json")
    # The script counts as the lane read it, so that saving its file another way makes no new cell.
    as_read, code = {"script": [path.stem, sealed, script_data]}, own_code(lane, arm)
    fingerprint = digest(_PROMPTS_VERSION, fingerprinted(content) | as_read, *code)
    factors = {
        "lane": lane.name,
        "model": settings.model.label if arm.abilities.uses_model else None,
        "arm": arm.name,
        "axis": axis.name,
        "contrast": contrast.name if plan.uses_contrast else None,
        "script": path.stem,
        "rubric": settings.rubric.name,
        "judge": settings.judge.label if settings.judged else None,
        **{str(role): config.label for role, config in helpers.items()},
        "probes": settings.probes,
        "seed": settings.seed,
    }
    flat = flatten(composed.values)
    factors |= {key: flat.get(key, _values_under(flat, key)) for key in composed.swept if key not in _SHOWN}
    if fingerprinted(content) != content:
        # Releases up to 0.3.0 hashed private values as they are. A run of theirs keeps its folder.
        earlier = digest(_PROMPTS_VERSION, content | as_read, *code)
        if (settings.output_dir / _folder_name(factors, earlier)).exists():
            fingerprint = earlier
    inputs = Inputs(
        fingerprint=fingerprint,
        factors=factors,
        factor_content=content,
        axis=axis,
        contrast=contrast if plan.uses_contrast else None,
        arm_meaning=arm.describe(),
        script=script_data,
        notes=plan.notes,
        sealed=sealed,
        tool_names=arm.abilities.tool_names,
        gate_sources=composed.gate_sources,
        file_names=arm.file_names(),
        overridden=tuple(sorted({key for key in map(key_of, composed.overrides) if _is_setting(key)})),
    )
    folder = RunFolder(settings.output_dir / _folder_name(factors, fingerprint))
    asked = {key: value for key, value in content.items() if key not in keys_of(KeyKind.SCORING)}
    # An upgrade may bring other scorers and gates, which must not look like a user's change to them.
    subject = digest(TOOL_VERSION, fingerprinted(asked), script_data, *code)
    since = Asking.of(folder).since
    return Cell(
        composed,
        settings,
        lane,
        study,
        script,
        plan,
        inputs,
        folder,
        workspace,
        preparing,
        files,
        subject,
        since,
    )


def load_study(settings: Settings, lane: Lane[Any], arm: Arm) -> Study:
    """Read the cell's files, before any material is filled in."""
    path = settings.script.path
    text = read_text(path, lane.max_script_bytes)
    sealed = sealing.is_sealed(text)
    script = ScriptFile(path, sealing.unseal(text, path) if sealed else text, sealed=sealed)
    axis, contrast = _persona(settings.axis.path, path), Profile.load(settings.contrast.path)
    return Study(script, axis, contrast, arm, settings.probes, settings.seed, tuple(settings.models))


def _persona(path: Path, script: Path) -> Profile:
    """Load a persona. A log may hold its own, which one of the lane's materials then fills in."""
    return Profile(name=path.stem) if path == script else Profile.load(path)


def _workspace(settings: Settings, peers: Sequence[Profile], at_most: bool) -> Workspace:
    return Workspace(
        settings.output_dir,
        settings.axis.path,
        settings.lane.name,
        settings.rubric.name,
        settings.judged,
        settings.compare.baseline,
        settings.rubric.measures,
        settings.models | {"writer": settings.writer_model},
        peers,
        at_most,
        scorers=[entry.scorer for entry in settings.scorers],
    )


def _check_profile(settings: Settings, profile: Profile, path: Path | None) -> None:
    """Let each scorer refuse the profile. `path` is the file that lists its traits, if it lists them itself."""
    try:
        for entry in settings.scorers:
            if check := getattr(entry.scorer, "check_profile", None):
                check(profile)
    except SettingError as error:
        place = f"{path}, line {yaml_line(read_text(path), error.key)}" if path else f"'{profile.name}'"
        raise InputError(f"{place}: {error}") from None


def _reading_notes(profile: Profile, path: Path) -> list[str]:
    if profile.in_prose or path.suffix.lower() not in PROMPT_SUFFIXES:
        return []
    return [
        f"{path.name} has only a profile's keys, so it was read as a profile. To send it as written, name it "
        "in a profile's prompt_path."
    ]


def _card_notes(profile: Profile) -> list[str]:
    if not (profile.card and profile.card.unplayed):
        return []
    names = (well_formed(" ".join(name.split()))[:60] for name in profile.card.unplayed)
    return [f"Not played from the card '{profile.name}': {listed(names, _FIELDS_SHOWN)}."]


def _variable_notes(profile: Profile, plan: Plan, is_sent: bool) -> list[str]:
    """Warn of placeholders that will reach the subject unfilled, and of variables that filled nothing."""
    left, notes = profile.placeholders, []
    unfilled = listed((left[name] for name in left if name not in plan.variables), _PLACEHOLDERS_SHOWN)
    if unfilled and is_sent:
        notes.append(
            f"The persona '{profile.name}' is sent with {unfilled} unfilled. To fill a placeholder, give it a "
            "value under `variables` in a profile."
        )
    return notes + [
        f"The variable '{name}' is never used: the prompt or card has no {{{name}}}.{suggestion(name, left)}"
        for name in profile.variables
    ]


def _is_setting(key: str) -> bool:
    """Say whether the key can change what is measured, and no standard factor shows it."""
    return key not in _SHOWN and not is_under(key, _NOT_FACTORS)


def _values_under(flat: dict[str, Any], key: str) -> dict[str, Any]:
    return {name.removeprefix(f"{key}."): value for name, value in flat.items() if name.startswith(f"{key}.")}


def _factor_content(settings: Settings, lane: Lane[Any], study: Study, plan: Plan) -> dict[str, Any]:
    """Return what each factor stands for, since two runs can give one name to different things."""
    audited = plan.relies_on_probes and study.probes != "inline"
    audited |= plan.relies_on_sessions and study.arm.abilities.has_sessions
    return {
        "lane": lane.model_dump(mode="json", exclude={"gates"})
        | ({"materials": digest(plan.materials)[:8]} if plan.materials else {}),
        "model": settings.model.identity() if study.arm.abilities.uses_model else None,
        "arm": study.arm.identity(),
        # A trait's exams belong to the judge.
        "axis": digest(study.axis.model_dump(mode="json", exclude={"traits": {"__all__": {"exams"}}})),
        "contrast": digest(study.contrast) if plan.uses_contrast else None,
        "script": study.script.identity or digest_of_words(lines_of(study.script.text)),
        **scoring_content(settings),
        "probes": [
            study.probes,
            *([settings.require_clean, settings.audit_settle_seconds] if audited else []),
            # Runs whose probes had no tag were never checked, so they must not be reused.
            *(["tagged"] if study.probes != "inline" else []),
        ],
        "seed": settings.seed,
    }


def scoring_content(settings: Settings) -> dict[str, Any]:
    return {
        "rubric": {"name": settings.rubric.name} | {entry.name: entry.version for entry in settings.scorers},
        "judge": settings.judge.identity() if settings.judged else None,
    }


def _folder_name(factors: dict[str, Any], fingerprint: str) -> str:
    names = [str(factors[key]).rsplit("/", 1)[-1] for key in ("lane", "model", "arm", "axis") if factors[key]]
    slugs = [re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip("-.")[:32] for name in names]
    return "_".join([*filter(None, slugs), f"seed{factors['seed']}", fingerprint[:10]])
