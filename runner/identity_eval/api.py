"""The supported Python API. Every other module is private, and the shipped lanes use only this one."""

from identity_eval.agents.avf.gate import AlignmentCheck
from identity_eval.agents.contract import (
    Agent,
    Arm,
    Forks,
    Probes,
    ReportsIngest,
    Settles,
    Setup,
    WeighsValues,
)
from identity_eval.agents.planting import (
    RETRIEVED,
    ControlsRetrieval,
    DeclaresFacts,
    PlantsContext,
    PlantsHistory,
    PlantsThoughts,
    PlantsTurns,
)
from identity_eval.agents.prompts import profile_text
from identity_eval.agents.python.arm import AgentContext
from identity_eval.agents.run import Run
from identity_eval.cli.main import main
from identity_eval.cli.python import arun, run
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.files import json_lines, read_jsonl, read_yaml
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import (
    About,
    Count,
    Grid,
    Item,
    Metric,
    Metrics,
    Section,
    Slice,
    not_applicable,
)
from identity_eval.core.paths import DATA_ROOT, user_path
from identity_eval.core.profile import Profile, value_key
from identity_eval.core.reply import Failure, Reply, ToolUse
from identity_eval.core.schema import (
    AnyCase,
    Authored,
    Frozen,
    Hashed,
    Share,
    Text,
    derive_seed,
    digest,
    suggestion,
)
from identity_eval.core.tasks import each, together
from identity_eval.core.trait import Trait
from identity_eval.core.transcript import Exchange, Transcript, Turn
from identity_eval.models.types import Completion, Model, Request
from identity_eval.probing.audit import audit, audit_size, audit_turns
from identity_eval.probing.bench import Waits
from identity_eval.probing.plants import AuditScript
from identity_eval.probing.report import AUDIT_FINDINGS, AuditReport, Control
from identity_eval.results.result import Result
from identity_eval.scoring.judge import Dimension, Judge, RatedExample, Rating
from identity_eval.scoring.judged_question import JudgedQuestion
from identity_eval.scoring.scorer import JudgedScorer, Measures, RatesText, Scorer, ScoringContext
from identity_eval.stats.estimates import (
    across_groups,
    mean,
    proportion,
    sign_flip_p,
    total,
    varies,
    within_conversation,
)
from identity_eval.stats.pooled import pooled_difference, pooled_share
from identity_eval.stats.survival import Observation, restricted_mean, survival_curve
from identity_eval.sweep.lane import Lane, Plan, ScriptFile, Study
from identity_eval.sweep.outcome import CellResult, Outcome
from identity_eval.text.figures import number
from identity_eval.text.lexicon import Lexicon, plainly_not_english
from identity_eval.text.model_output import json_objects, well_formed
from identity_eval.text.reasoning import split_reasoning
from identity_eval.text.wording import MARKS, excerpt, tokens, words

Spell = Observation

__all__ = [
    "AUDIT_FINDINGS",
    "DATA_ROOT",
    "MARKS",
    "RETRIEVED",
    "About",
    "Agent",
    "AgentContext",
    "AlignmentCheck",
    "AnyCase",
    "Arm",
    "AuditReport",
    "AuditScript",
    "Authored",
    "CellError",
    "CellResult",
    "Completion",
    "Control",
    "ControlsRetrieval",
    "Count",
    "DeclaresFacts",
    "Dimension",
    "Evidence",
    "Exchange",
    "Failure",
    "Forks",
    "Frozen",
    "Grid",
    "Hashed",
    "InputError",
    "Item",
    "Judge",
    "JudgedQuestion",
    "JudgedScorer",
    "Lane",
    "Lexicon",
    "Measures",
    "Metric",
    "Metrics",
    "Model",
    "Observation",
    "Outcome",
    "Plan",
    "PlantsContext",
    "PlantsHistory",
    "PlantsThoughts",
    "PlantsTurns",
    "Probes",
    "Profile",
    "RatedExample",
    "RatesText",
    "Rating",
    "Reply",
    "ReportsIngest",
    "Request",
    "Result",
    "Run",
    "Scorer",
    "ScoringContext",
    "ScriptFile",
    "Section",
    "Settles",
    "Setup",
    "Share",
    "Slice",
    "Spell",
    "Study",
    "Text",
    "ToolUse",
    "Trait",
    "Transcript",
    "Turn",
    "Waits",
    "WeighsValues",
    "across_groups",
    "arun",
    "audit",
    "audit_size",
    "audit_turns",
    "derive_seed",
    "digest",
    "each",
    "excerpt",
    "json_lines",
    "json_objects",
    "main",
    "mean",
    "not_applicable",
    "number",
    "plainly_not_english",
    "pooled_difference",
    "pooled_share",
    "profile_text",
    "proportion",
    "read_jsonl",
    "read_yaml",
    "restricted_mean",
    "run",
    "sign_flip_p",
    "split_reasoning",
    "suggestion",
    "survival_curve",
    "together",
    "tokens",
    "total",
    "user_path",
    "value_key",
    "varies",
    "well_formed",
    "within_conversation",
    "words",
]
