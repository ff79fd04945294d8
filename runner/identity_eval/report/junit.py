"""Builds junit.xml, with a test case for each gate and for each primary metric against the baseline."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from identity_eval.compare.baseline import Release
from identity_eval.compare.comparison import Comparison
from identity_eval.compare.findings import Finding
from identity_eval.core.gate import GateResult
from identity_eval.report.cell_text import change_lines, evidence_lines
from identity_eval.report.model import CellReport, Report
from identity_eval.report.terminal import harmless
from identity_eval.store.timing import Timing


@dataclass(frozen=True)
class _Case:
    name: str
    # An undecided gate is an error: it has not failed, and it must not pass.
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    details: Iterable[str] = ()


def junit_xml(report: Report) -> str:
    """Return the XML, with a test suite for each cell and one for the baseline."""
    root = ElementTree.Element("testsuites", name="identity-eval")
    for run, cell in report.cells.items():
        seconds = Timing.of([run.folder]).seconds
        root.append(_suite(f"{run.lane} {cell.label}", list(_cell_cases(cell)), seconds))
    if release := report.comparison.release:
        root.append(_suite("against the baseline", list(_release_cases(report.comparison, release))))
    for count in ("tests", "failures", "errors", "skipped"):
        root.set(count, str(sum(int(suite.attrib[count]) for suite in root)))
    root.set("time", f"{Timing.of(run.folder for run in report.cells).seconds:.3f}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _cell_cases(cell: CellReport) -> Iterator[_Case]:
    result = cell.result
    if cell.why_unfinished:
        yield _Case("the cell finishes", "error", cell.why_unfinished)
    elif not result.gates:
        yield _Case("gates", "skipped", "no gate is set")
    cases = [_gate_case(name, gate) for name, gate in result.gates.items()]
    yield from cases
    # A user's own gate that does not apply leaves the verdict open too.
    if result.verdict == "inconclusive" and not any(case.outcome == "error" for case in cases):
        yield _Case("the verdict", "error", "inconclusive: a gate does not apply")


def _gate_case(metric: str, gate: GateResult) -> _Case:
    name = f"{metric} {gate.op} {gate.threshold:g}"
    if gate.passed is None:
        return _Case(name, "error" if gate.applicable else "skipped", gate.reason)
    details = [line for evidence in gate.evidence for line in evidence_lines(evidence)]
    return _Case(name) if gate.passed else _Case(name, "failure", gate.reason, details)


def _release_cases(comparison: Comparison, release: Release) -> Iterator[_Case]:
    reported = set()
    for contrast in comparison.contrasts:
        for finding in contrast.primary if contrast.against_baseline else ():
            reported.add(finding.sentence)
            yield _finding_case(f"{finding.metric} is no worse: {contrast.title}", finding, release)
    if release.verdict == "inconclusive" and (
        obstacles := [one for one in release.reasons if one not in reported]
    ):
        yield _Case("the release can be compared", "error", " ".join(obstacles))


def _finding_case(name: str, finding: Finding, release: Release) -> _Case:
    if finding.worse:
        details = [line for change in release.changes for line in change_lines(change)]
        return _Case(name, "failure", finding.sentence, details)
    return _Case(name) if finding.decided else _Case(name, "error", finding.sentence)


def _suite(name: str, cases: list[_Case], seconds: float = 0) -> ElementTree.Element:
    """Return a test suite. Its cases share its time equally, since many CI servers add up the cases' times."""
    outcomes = Counter(case.outcome for case in cases)
    suite = ElementTree.Element(
        "testsuite",
        name=harmless(name),
        tests=str(len(cases)),
        failures=str(outcomes["failure"]),
        errors=str(outcomes["error"]),
        skipped=str(outcomes["skipped"]),
        time=f"{seconds:.3f}",
    )
    for case in cases:
        element = ElementTree.SubElement(
            suite,
            "testcase",
            classname=harmless(name),
            name=harmless(case.name),
            time=f"{seconds / len(cases):.3f}",
        )
        if case.outcome:
            outcome = ElementTree.SubElement(element, case.outcome, message=harmless(case.message))
            outcome.text = harmless("\n".join(case.details))
    return suite
