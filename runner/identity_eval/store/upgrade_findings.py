"""Upgrades the findings of release 0.3.0, which stored a lane's outputs and not the result behind them."""

from collections.abc import Mapping
from typing import Any

from identity_eval.store.earlier_run import Outputs


def stored_outputs(findings: Mapping[str, Any]) -> Outputs:
    """Return the outputs that are among the findings as finished text. A later run has none."""
    lines = findings.get("details")
    if not isinstance(lines, list):
        return Outputs()
    data, file = (one if isinstance(one, dict) else {} for one in map(findings.get, ("json", "file")))
    return Outputs(
        details=tuple(map(str, lines)), data=data, text=file.get("text", ""), append=file.get("append", False)
    )
