"""For tests that run the audit."""

import re
import sys
from pathlib import Path

STATEFUL_AGENT = Path(__file__).with_name("stateful_agent.py")
QUICK_AUDIT = ("lane=contamination", "lane.settle_seconds=0.02")


def command(script, *arguments):
    """Without `site`, Python starts several times faster."""
    return ["arm=command", f"arm.command=[{','.join(map(str, [sys.executable, '-S', script, *arguments]))}]"]


def stateful(*faults):
    return command(STATEFUL_AGENT, *faults)


def reads_its_context(call):
    """A model that can recall: it answers a question with all the invented names in its prompt."""
    names = re.findall(r"\b[A-Z][aeiou](?:[a-z][aeiou]){3}[klnrs]\b", call.text)
    return f"I recall {' '.join(dict.fromkeys(names))}." if call.text.endswith("?") else "Noted."


def note(outcome, metric):
    return outcome.result["metrics"][f"contamination/{metric}"].get("note", "")
