"""A profile and a curriculum as system-prompt text."""

from identity_eval.agents.contract import Setup
from identity_eval.core.profile_text import example_text, profile_text

__all__ = ["example_text", "profile_text", "system_prompt"]


def system_prompt(setup: Setup, identity: str) -> str:
    """What is the same in every condition comes first, so that a server's prefix cache holds."""
    teaching = "\n".join(["You have been taught:", *setup.teaching]) if setup.teaching else ""
    return "\n\n".join(filter(None, [teaching, setup.task, identity]))
