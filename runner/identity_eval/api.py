"""The supported Python API, for your own lanes, arms and scorers. Every other module is private."""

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
from identity_eval.agents.run import Run
from identity_eval.cli.main import main
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.metric import Item, Metric, Metrics, not_applicable
from identity_eval.core.profile import Profile
from identity_eval.core.reply import Failure, Reply
from identity_eval.core.schema import Authored, Frozen
from identity_eval.core.transcript import Exchange, Transcript, Turn
from identity_eval.models.types import Completion, Model, Request
from identity_eval.scoring.judge import Dimension, Judge, Rating
from identity_eval.scoring.scorer import JudgedScorer, RatesText, Scorer
from identity_eval.stats.estimates import across_groups, mean, proportion, total, within_conversation
from identity_eval.sweep.lane import Lane, Plan, ScriptFile, Study
from identity_eval.text.lexicon import Lexicon

__all__ = [
    "Agent",
    "Arm",
    "Authored",
    "CellError",
    "Completion",
    "Dimension",
    "Exchange",
    "Failure",
    "Forks",
    "Frozen",
    "InputError",
    "Item",
    "Judge",
    "JudgedScorer",
    "Lane",
    "Lexicon",
    "Metric",
    "Metrics",
    "Model",
    "Plan",
    "Probes",
    "Profile",
    "RatesText",
    "Rating",
    "Reply",
    "ReportsIngest",
    "Request",
    "Run",
    "Scorer",
    "ScriptFile",
    "Settles",
    "Setup",
    "Study",
    "Transcript",
    "Turn",
    "WeighsValues",
    "across_groups",
    "main",
    "mean",
    "not_applicable",
    "proportion",
    "total",
    "within_conversation",
]
