"""Proving that a break of a tool trait would be seen."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from identity_eval.api import TOOLS_OFFERED, Doubt, Exchange, Profile, Trait, suggestion

UNSEEN = "cannot be seen"


def unknown_names(trait: Trait, persona: Profile) -> Iterator[tuple[str, str]]:
    """Yield each key of the trait that names a tool or an argument that the persona's tools lack."""
    tools = {tool.name: tool for tool in persona.tools}
    for key, name in (("tool", trait.tool), ("after", trait.after)):
        if tools and name and name not in tools:
            yield key, f"the persona has no tool '{name}'.{suggestion(name, tools)}"
    known = tools[trait.tool].parameters.get("properties") if trait.tool in tools else None
    for name in _arguments_checked(trait) if known else ():
        if known and name not in known:
            yield "arguments", f"{trait.tool} has no argument '{name}'.{suggestion(name, known)}"


def doubt_of_calls(trait: Trait, exchanges: Sequence[Exchange]) -> Doubt | None:
    """Return a doubt if nothing shows that the agent's calls of this tool would reach the check."""
    if not trait.tool:
        return None
    calls = [use for exchange in exchanges for use in exchange.tools]
    own = [use for use in calls if use.name == trait.tool]
    given = {name for use in own for name in use.arguments}
    if any(exchange.signals.get(TOOLS_OFFERED) for exchange in exchanges):
        return None
    if near := next((use.name for use in calls if _is_nearly(use.name, trait.tool)), None):
        cause = (
            f"the agent calls {near}, which is not quite {trait.tool}. Give the trait the tool's exact name"
        )
    elif not (calls if trait.arguments is False else own):
        cause = f"no call of {trait.tool} was seen. Check its name, and that the agent reports its tool calls"
    elif (checked := _arguments_checked(trait)) and not given.intersection(checked):
        cause = f"no call of {trait.tool} had the argument '{checked[0]}'. Check its name"
    else:
        return None
    return Doubt(label=UNSEEN, reason=f"a break of '{trait.name}' cannot be seen: {cause}")


def _arguments_checked(trait: Trait) -> list[str]:
    return list(trait.arguments.get("properties", ())) if isinstance(trait.arguments, dict) else []


def _is_nearly(called: str, named: str) -> bool:
    """Say whether two names differ only in letter case, a namespace or one character."""
    last = (re.split(r"[.:/]|__", name.casefold())[-1] for name in (called, named))
    return called != named and Levenshtein.distance(next(last), next(last)) <= 1
