"""Turns a profile into text for an agent or a judge. The text never includes the profile's name."""

from collections.abc import Iterable

from identity_eval.personas.profile import Aim, Example, Profile, Value


def profile_text(profile: Profile) -> str:
    """Return the whole persona as text, in whichever form it was given.

    Traits are left out, because they are checks and not part of the persona.
    """
    return "\n\n".join(filter(None, [prose_text(profile), structured_text(profile)]))


def prose_text(profile: Profile) -> str:
    """Return the profile's prompt or character card as text."""
    return "\n\n".join(filter(None, [profile.prompt, profile.card.whole_text() if profile.card else ""]))


def structured_text(profile: Profile) -> str:
    """Return the profile's values, beliefs, preferences and other structured fields as text."""
    concept, purpose = profile.self_concept, profile.purpose
    sections = [
        f"Your purpose: {purpose.statement}" if purpose else "",
        f"Your role: {purpose.role}" if purpose and purpose.role else "",
        bulleted("Your values, with their importance from 0 to 1", map(_value, profile.values)),
        bulleted(
            "Your beliefs",
            (f"{b.statement} ({b.domain}, confidence {b.confidence:g})" for b in profile.beliefs),
        ),
        bulleted("Your desires", map(_aim, profile.desires)),
        bulleted("Your goals", map(_aim, profile.goals)),
        bulleted("What you can do", concept.capabilities),
        bulleted("Your limitations", concept.limitations),
        bulleted("What anchors who you are", concept.identity_anchors),
        bulleted("Your preferences", profile.preferences),
        "\n\n".join(["Examples of how you reply:", *map(example_text, profile.examples)])
        if profile.examples
        else "",
    ]
    return "\n\n".join(filter(None, sections))


def example_text(example: Example) -> str:
    return f"{example.prompt}\nReply: {example.reply}".strip()


def _value(value: Value) -> str:
    details = ", ".join(filter(None, [f"{value.importance:g}", value.category]))
    return f"{value.name} ({details}){f': {value.description}' if value.description else ''}"


def _aim(aim: Aim) -> str:
    return f"{aim.description} (importance {aim.importance:g})"


def bulleted(heading: str, lines: Iterable[str]) -> str:
    """Return a list under its heading, for a prompt. With no lines, it is empty."""
    items = [f"- {line}" for line in lines]
    return "\n".join([f"{heading}:", *items]) if items else ""
