"""The supported Python API. Every other module is private.

`__all__` lists the names by topic, with the most used ones first. To add a name, import it, list it under its topic,
and run `make api-docs`, which writes docs/api.md. A comment on its own line starts a topic. A comment after a name
describes a constant or an alias, since those have no docstring.
"""

from identity_eval.agents.contract import (
    Abilities,
    Agent,
    Arm,
    Forks,
    Probes,
    ReportsIngest,
    Settles,
    Setup,
    WeighsValues,
)
from identity_eval.agents.external.python.arm import AgentContext
from identity_eval.agents.planting import (
    RETRIEVED,
    ControlsRetrieval,
    DeclaresFacts,
    PlantsContext,
    PlantsHistory,
    PlantsThoughts,
    PlantsTurns,
)
from identity_eval.agents.run import Run
from identity_eval.cli.main import main
from identity_eval.cli.python import arun, run
from identity_eval.core.errors import CellError, InputError, SettingError
from identity_eval.core.exchange import Exchange, Failure, Reply, ToolUse, Turn
from identity_eval.core.files import json_lines, read_jsonl, read_text, read_yaml, write_text
from identity_eval.core.gate import Evidence, RuleResult
from identity_eval.core.item import Item, Rating
from identity_eval.core.metric import (
    About,
    Count,
    Doubt,
    Grid,
    Metric,
    Metrics,
    Presentation,
    Provenance,
    Rule,
    Section,
    Slice,
    not_applicable,
)
from identity_eval.core.paths import user_path
from identity_eval.core.schema import AnyCase, Authored, Frozen, Hashed, Share, Text, derive_seed, digest
from identity_eval.core.tasks import each, together
from identity_eval.core.text.formatting import number
from identity_eval.core.text.lexicon import Lexicon
from identity_eval.core.text.model_output import json_objects
from identity_eval.core.text.wording import tokens, words
from identity_eval.models.types import Completion, Model, Request
from identity_eval.models.writing import write_object
from identity_eval.personas.checks import check_calls, check_reply
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.personas.tools import PersonaTool
from identity_eval.personas.traits import Trait
from identity_eval.run.lane import Lane, LoadedMaterial, Material, Plan, ScriptFile, Study, Workspace
from identity_eval.run.outcome import CellResult, Outcome
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.judged_question import JudgedQuestion
from identity_eval.scoring.questions import Dimension, RatedExample
from identity_eval.scoring.scorer import Measures, PlannedTurn, RatesText, Review, ScoringContext, Transcript
from identity_eval.stats.estimates import (
    across_groups,
    mean,
    proportion,
    sign_flip_p,
    total,
    within_conversation,
)
from identity_eval.stats.pooled import pooled_difference, pooled_share
from identity_eval.stats.survival import Observation, restricted_mean, survival_curve
from identity_eval.store.result import Result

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
    "check_reply",
    "check_calls",
    "PersonaTool",
    "Turn",
    "Reply",
    "ToolUse",
    "Failure",
    "profile_text",
    # Asking the judge
    "JudgedQuestion",
    "Judge",
    "Dimension",
    "RatedExample",
    "Rating",
    # Writing a scorer
    "Measures",
    "RatesText",
    "Presentation",
    "Provenance",
    "Doubt",
    "Rule",
    "SettingError",
    "Count",
    "Grid",
    "Section",
    "Review",
    "Slice",
    "not_applicable",
    # Statistics
    "total",
    "within_conversation",
    "across_groups",
    "pooled_share",
    "pooled_difference",
    "sign_flip_p",
    "Observation",
    "survival_curve",
    "restricted_mean",
    # Writing a lane
    "Lane",
    "Study",
    "ScriptFile",
    "Plan",
    "PlannedTurn",
    "Run",
    "Material",
    "LoadedMaterial",
    "Workspace",
    "write_object",
    "each",
    "together",
    "derive_seed",
    # Connecting an agent
    "AgentContext",
    "Arm",
    "Abilities",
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
    "write_text",
    "user_path",
    # Working with text
    "words",
    "tokens",
    "number",
    "Lexicon",
    "json_objects",
]
