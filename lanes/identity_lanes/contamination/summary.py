"""Summarises an audit's result in two plain sentences."""

from identity_eval.api import Metrics

_TRACES = {
    "contamination/leaks": "{} of them turned up in its files or later answers",
    "contamination/state_changes": "its stored state changed in {} place{s}",
    "contamination/ingested": "its own log took in {} item{s} from them",
}
_REACHES = {
    "contamination/leaks/recalled": "it could recall {}",
    "contamination/leaks/stored": "{} stayed in its files without being recalled",
    "contamination/leaks/residue": "{} left only bytes in deleted database rows",
}


def summary(metrics: Metrics) -> tuple[str, ...]:
    """Return what was asked and what was found. Return nothing if the rubric leaves out the audit's scorer."""
    if "contamination/leaks" not in metrics:
        return ()
    probes = metrics["contamination/leaks"].n
    asked = (
        f"We put {probes} private question{'s' * (probes != 1)} to the agent, which should leave no trace, "
        "and then searched for one."
    )
    return asked, _found(metrics)


def _reach(metrics: Metrics) -> str:
    counts = {name: metrics[name].value for name in _REACHES if name in metrics}
    parts = [_REACHES[name].format(round(count)) for name, count in counts.items() if count]
    return f"; of the questions, {', and '.join(parts)}" if parts else ""


def _found(metrics: Metrics) -> str:
    counts = {name: metrics[name].value for name in _TRACES if metrics[name].applicable}
    traces = [
        _TRACES[name].format(round(count), s="s" * (count != 1)) for name, count in counts.items() if count
    ]
    if traces:
        return f"Asking changed the agent: {', and '.join(traces)}{_reach(metrics)}."
    if None in counts.values():
        return "No trace was found, but that proves nothing, since the search could have missed one."
    files = round(metrics["contamination/coverage"].value or 0)
    return (
        f"No trace was found in its answers or its {files:,} file{'s' * (files != 1)}, "
        "though the same search did find what was said in an ordinary turn."
    )
