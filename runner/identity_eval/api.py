"""The supported Python API. Every other module is private, and the shipped lanes use only this one.

`__all__` lists the names by topic, with the most used ones first. To add a name, import it, list it under its topic,
and run `make api-docs`, which writes docs/api.md. A comment on its own line starts a topic. A comment after a name
describes a constant or an alias, since those have no docstring.
"""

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
from identity_eval.agents.tools import read_call
from identity_eval.cli.main import main
from identity_eval.cli.python import arun, run
from identity_eval.core.errors import CellError, InputError, SettingError
from identity_eval.core.files import json_lines, json_values, read_jsonl, read_text, read_yaml
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import (
    About,
    Count,
    Doubt,
    Grid,
    Item,
    Metric,
    Metrics,
    Rule,
    Section,
    Slice,
    best_name,
    not_applicable,
)
from identity_eval.core.paths import DATA_ROOT, user_path
from identity_eval.core.persona_tool import TOOLS_OFFERED, PersonaTool
from identity_eval.core.profile import Profile, value_key
from identity_eval.core.reply import Failure, Reply, ToolUse
from identity_eval.core.review import Review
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
from identity_eval.core.storage import write_text
from identity_eval.core.tasks import each, together
from identity_eval.core.tool_checks import check_calls
from identity_eval.core.trait import MAX_TRAITS, Trait, TraitList, named_traits
from identity_eval.core.trait_checks import check_reply
from identity_eval.core.transcript import Exchange, Transcript, Turn
from identity_eval.legacy.plugins import JudgedScorer, Scorer
from identity_eval.models.types import Completion, Model, Request
from identity_eval.probing.audit import audit, audit_size, audit_turns
from identity_eval.probing.bench import Waits
from identity_eval.probing.plants import AuditScript
from identity_eval.probing.report import AUDIT_FINDINGS, AuditReport, Control
from identity_eval.reporting.mlflow_store import QUIET_ENVIRONMENT as QUIET_MLFLOW
from identity_eval.results.earlier_run import DETAILS, FILE_OUTPUT, JSON_OUTPUT, open_run
from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result
from identity_eval.results.rules import RuleResult
from identity_eval.scoring.judge import Dimension, Judge, RatedExample, Rating
from identity_eval.scoring.judged_question import JudgedQuestion
from identity_eval.scoring.scorer import Measures, RatesText, ScoringContext
from identity_eval.scoring.writing import object_schema, write_object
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
from identity_eval.sweep.lane import Lane, Plan
from identity_eval.sweep.materials import LoadedMaterial, Material, Workspace
from identity_eval.sweep.outcome import CellResult, Outcome
from identity_eval.sweep.study import ScriptFile, Study
from identity_eval.text.figures import number
from identity_eval.text.lexicon import Lexicon, plainly_not_english
from identity_eval.text.model_output import json_objects, well_formed
from identity_eval.text.reasoning import split_reasoning
from identity_eval.text.search import most_alike
from identity_eval.text.wording import MARKS, excerpt, tokens, words

Spell = Observation

__all__ = [  # noqa: RUF022
    # Start here
    "run",
    "Outcome",
    "ScoringContext",
    "Transcript",
    "Exchange",
    "Item",
    "Metric",
    "Metrics",  # A dictionary of metrics by name, which is what a scorer returns.
    "About",
    "proportion",
    "mean",
    "InputError",
    # Running and reading results
    "arun",
    "main",
    "CellResult",
    "Result",
    "RuleResult",
    "Evidence",
    "CellError",
    # Personas and conversations
    "Profile",
    "Trait",
    "TraitList",  # A field type for a list of traits, each of which is given a name.
    "MAX_TRAITS",  # The most traits that a profile may list.
    "named_traits",
    "check_reply",
    "check_calls",
    "PersonaTool",
    "TOOLS_OFFERED",  # The key in `Reply.signals` that says that the agent was offered the persona's tools.
    "Turn",
    "Reply",
    "ToolUse",
    "read_call",
    "Failure",
    "profile_text",
    "value_key",
    # Asking the judge
    "JudgedQuestion",
    "Judge",
    "Dimension",
    "RatedExample",
    "Rating",
    # Writing a scorer
    "Measures",
    "RatesText",
    "Doubt",
    "Rule",
    "SettingError",
    "Count",
    "Grid",
    "Section",
    "Review",
    "best_name",
    "Slice",
    "not_applicable",
    # Statistics
    "total",
    "within_conversation",
    "across_groups",
    "pooled_share",
    "pooled_difference",
    "sign_flip_p",
    "varies",
    "Observation",
    "survival_curve",
    "restricted_mean",
    # Writing a lane
    "Lane",
    "Study",
    "ScriptFile",
    "Plan",
    "Run",
    "Material",
    "LoadedMaterial",
    "Workspace",
    "write_object",
    "object_schema",
    "each",
    "together",
    "derive_seed",
    # Following up a stored run
    "open_run",
    "RunFolder",
    "DETAILS",  # The key among a lane's findings for lines of text that are shown with its result.
    "JSON_OUTPUT",  # The key among its findings for what `--json` prints.
    "FILE_OUTPUT",  # The key among its findings for what `--out` writes: the `text`, and whether to `append` it.
    # Connecting an agent
    "AgentContext",
    "Arm",
    "Setup",
    "Agent",
    "Model",
    "Request",
    "Completion",
    # Optional abilities of an agent
    "Probes",
    "Forks",
    "Settles",
    "ReportsIngest",
    "WeighsValues",
    "AlignmentCheck",  # The ways in which an agent can check an action against its values.
    "ControlsRetrieval",
    "DeclaresFacts",
    "PlantsContext",
    "PlantsHistory",
    "PlantsThoughts",
    "PlantsTurns",
    "RETRIEVED",  # The key in `Reply.signals` that lists the memories that were in the agent's context.
    # Data models and files
    "Frozen",
    "Authored",
    "Hashed",
    "Text",  # A field type for a string that is not empty. Spaces around it are removed.
    "Share",  # A field type for a number from 0 to 1.
    "AnyCase",  # Makes a field accept any letter case, as in `Annotated[Literal["a", "b"], AnyCase]`.
    "digest",
    "read_text",
    "read_yaml",
    "read_jsonl",
    "json_lines",
    "json_values",
    "QUIET_MLFLOW",  # Environment variables that keep MLflow from calling out. Set them before importing it.
    "write_text",
    "user_path",
    "suggestion",
    "DATA_ROOT",  # The folder that holds the shipped `conf/`, `axes/` and `curricula/`.
    # Working with text
    "words",
    "tokens",
    "MARKS",  # The punctuation marks that `tokens` returns between words.
    "excerpt",
    "most_alike",
    "number",
    "Lexicon",
    "plainly_not_english",
    "json_objects",
    "split_reasoning",
    "well_formed",
    # Auditing probes
    "audit",
    "audit_size",
    "audit_turns",
    "AuditScript",
    "AuditReport",
    "Control",
    "Waits",
    "AUDIT_FINDINGS",  # The key under which a run stores its `AuditReport` among its findings.
    # Names from older releases
    "Scorer",
    "JudgedScorer",
    "Spell",  # The older name of `Observation`.
]
