"""Results as the terminal shows them."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tabulate import tabulate
from tqdm import tqdm

from identity_eval.core.gate import GateResult
from identity_eval.core.metric import Metric
from identity_eval.results.result import Result
from identity_eval.text.figures import interval, number

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH = 110
_DOMAIN = "/domain/"


def say(text: str = "", error: bool = False) -> None:
    """Text from models and files can hold terminal escapes, which are shown and not obeyed."""
    shown = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    tqdm.write(shown, file=sys.stderr if error else sys.stdout)


def table(rows: Sequence[Sequence[Any]], headers: Sequence[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True)


def gate_word(gate: GateResult) -> str:
    if not gate.applicable:
        return "n/a"
    return {True: "pass", False: "fail", None: "inconclusive"}[gate.passed]


def describe(factors: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in factors.items() if value is not None)


def bullet(text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent="- ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def cell_report(result: Result) -> str:
    lines = [textwrap.fill(describe(result.factors), _WIDTH, break_on_hyphens=False), ""]
    if result.status != "complete":
        return "\n".join([*lines, f"Status: {result.status}"])
    gated_first = sorted(result.metrics, key=lambda name: name not in result.gates)
    listed = [name for name in gated_first if _DOMAIN not in name or name in result.gates]
    rows = [_row(name, result.metrics[name], result.gates.get(name)) for name in listed]
    lines += [table(rows, ["metric", "value", "95% interval", "n", "threshold", "gate"]), ""]
    lines += _domain_table(result.metrics)
    lines += [bullet(note) for note in cell_notes(result)]
    unverified = " (unverified)" if result.unverified else ""
    return "\n".join([*lines, f"Verdict: {result.verdict or 'none, as no gate is set'}{unverified}"])


def cell_notes(result: Result) -> list[str]:
    notes = list(result.notes)
    if result.sealed:
        notes.append(
            f"Sealed set: only aggregates are shown. Openings from this output folder: {result.openings}."
        )
    by_note: dict[str, list[str]] = {}
    for name, metric in result.metrics.items():
        if metric.note:
            by_note.setdefault(metric.note, []).append(name)
    for note, names in by_note.items():
        notes.append(f"{names[0]}{f' and {len(names) - 1} more' if len(names) > 1 else ''}: {note}")
    # A plain miss is already in the table.
    notes += [
        f"Gate {name}: {gate.reason}."
        for name, gate in result.gates.items()
        if gate.reason
        and gate.applicable
        and (";" in gate.reason or not gate.reason.startswith(f"{name} is "))
    ]
    if any(gate.straddles for gate in result.gates.values()):
        notes.append("* The interval straddles the threshold.")
    return notes


def status_table(names: Sequence[str], results: Sequence[Result]) -> str:
    keys = dict.fromkeys(key for result in results for key in result.factors)
    varying = [key for key in keys if len({str(result.factors.get(key)) for result in results}) > 1]
    rows = [
        [
            *(str(result.factors.get(key, "-")).replace("None", "-") for key in varying),
            result.status,
            result.verdict or "-",
            name,
        ]
        for name, result in zip(names, results, strict=True)
    ]
    return table(rows, [*varying, "status", "verdict", "folder"])


@contextmanager
def progress(expected_calls: int | None) -> Iterator[Callable[[], None]]:
    """One bar for all cells. In a log file it prints a line now and then."""
    interval_seconds = 0.2 if sys.stderr.isatty() else 30
    with tqdm(
        total=expected_calls,
        unit="call",
        delay=2,
        mininterval=interval_seconds,
        maxinterval=60,
        leave=False,
        smoothing=0.05,
    ) as bar:

        def advance() -> None:
            if bar.total is not None:
                bar.total = max(bar.total, bar.n + 1)
            bar.update()

        yield advance


def _row(name: str, metric: Metric, gate: GateResult | None) -> list[str]:
    return [
        name,
        number(metric.value) if metric.applicable else "n/a",
        interval(metric.low, metric.high),
        f"{metric.n} (+{metric.unscored} unscored)" if metric.unscored else str(metric.n),
        f"{gate.op} {gate.threshold:g}" if gate else "",
        gate_word(gate) + ("*" if gate.straddles else "") if gate else "",
    ]


def _domain_table(metrics: dict[str, Metric]) -> list[str]:
    """A row a domain, since a row a figure would bury the verdict. The intervals are in result.json."""
    cells = {tuple(name.split(_DOMAIN, 1)): metric for name, metric in metrics.items() if _DOMAIN in name}
    columns, domains = (list(dict.fromkeys(key[part] for key in cells)) for part in (0, 1))
    rows = [
        [
            domain,
            *(f"{number(m.value)} ({m.n})" if (m := cells.get((name, domain))) else "" for name in columns),
        ]
        for domain in domains
    ]
    return [table(rows, ["domain: value (n)", *columns]), ""] if rows else []
