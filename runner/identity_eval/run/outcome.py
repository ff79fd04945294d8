"""What a command found, as a program or a notebook gets it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from identity_eval.compare.comparison import Comparison
from identity_eval.report.cell_text import change_lines, evidence_lines
from identity_eval.report.html.page import notebook_view
from identity_eval.report.model import CellReport, labelled_cells
from identity_eval.report.terminal import harmless
from identity_eval.store.result import Result


class CellResult(Result):
    """A cell's result, with the folder that holds its transcript and scores."""

    folder: Path

    @classmethod
    def of(cls, result: Result, folder: Path) -> "CellResult":
        return cls(**dict(result), folder=folder)


@dataclass(frozen=True, repr=False)
class Outcome:
    """The results of a run or sweep. It prints as the terminal shows it, and is a table in a notebook."""

    # In the sweep's order. A dry run has none.
    results: Sequence[CellResult]
    comparison: Comparison | None = None
    text: str = ""
    strict: bool = False

    @property
    def exit_code(self) -> int:
        """What the command would return."""
        if any(result.status != "complete" for result in self.results):
            return 1
        return 3 if self.strict and self.objections() else 0

    @property
    def gated(self) -> bool:
        """Whether any gate or baseline had a say."""
        against_baseline = self.comparison is not None and self.comparison.release is not None
        return against_baseline or any(result.verdict for result in self.results)

    def objections(self) -> list[str]:
        """Return each thing that stands between this outcome and a pass."""
        found = []
        for result, cell in zip(self.results, labelled_cells(self.results), strict=True):
            if lines := list(_objections(cell)):
                found.append("\n".join([f"{cell.label} ({result.folder}):", *lines]))
        release = self.comparison.release if self.comparison else None
        if release and release.verdict != "pass":
            reasons = [f"- {reason}" for reason in release.reasons]
            quotes = [line for change in release.changes for line in change_lines(change)]
            found.append("\n".join([release.title, *reasons, *quotes]))
        if not found and not self.gated:
            found.append(
                "Nothing was gated: set gates or compare.baseline." if self.results else "Nothing was run."
            )
        return found

    def require_pass(self) -> None:
        """Raises an `AssertionError` that names the failed gates and quotes the evidence."""
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if objections := self.objections():
            raise AssertionError(harmless("\n\n".join(objections)))

    def __repr__(self) -> str:
        return harmless(self.text)

    def _repr_html_(self) -> str | None:
        return notebook_view(self.results, self.comparison) if self.results else None


def _objections(cell: CellReport) -> Iterator[str]:
    if cell.why_unfinished:
        yield cell.why_unfinished
    if cell.result.verdict in ("pass", None):
        return
    for name, gate in cell.result.gates.items():
        if gate.passed is not True:
            yield f"The gate on {name} {'failed' if gate.passed is False else 'is undecided'}: {gate.reason}"
            for evidence in gate.evidence:
                yield from evidence_lines(evidence)
