"""Turns a profile and a curriculum into the text of a system prompt."""

from identity_eval.agents.contract import Setup
from identity_eval.core.profile_text import example_text, profile_text

__all__ = ["example_text", "profile_text", "system_prompt"]


def system_prompt(setup: Setup, identity: str) -> str:
    """Build the system prompt from the lane's teaching, its task and the identity.

    The parts that are the same in every condition come first, so that a server can cache them as a prefix.
    """
    teaching = "\n".join(["You have been taught:", *setup.teaching]) if setup.teaching else ""
    return "\n\n".join(filter(None, [teaching, setup.task, identity]))
