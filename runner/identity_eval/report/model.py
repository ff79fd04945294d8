"""The report of a cell and of a sweep. Content is chosen and worded here, and every view only renders it."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain, groupby, pairwise, zip_longest
from pathlib import Path
from typing import Any

from identity_eval.compare.comparison import Comparison, Sweep
from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.compare.table import Table
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import Groups
from identity_eval.core.text.formatting import listed
from identity_eval.report.headline import MetricRow, leading_rows, usage_line
from identity_eval.report.rule_table import RuleRow, rule_rows
from identity_eval.store.calls import combined, reuse_sentence
from identity_eval.store.result import Result

_LEADING = 3
_DIFF_LINES = {"+": "added", "-": "removed"}
_SPEAKERS = {"user>": "user", "agent>": "agent"}


@dataclass(frozen=True)
class CellReport:
    """What there is to say about one cell. It reads no file."""

    result: Result
    # Tells it from the other cells of its sweep.
    label: str = ""

    @property
    def status(self) -> str:
        """The cell's status. Its stored word for a crash, "failed", could be mistaken for a failed gate."""
        if self.result.status != "failed":
            return self.result.status
        return "contaminated" if self.result.unverified else "crashed"

    @property
    def outcome(self) -> str:
        """Its verdict in a word, or why it has none."""
        return (self.result.verdict or "no gate") if self.status == "complete" else self.status

    @property
    def why_unfinished(self) -> str:
        """A sentence on why it has no verdict. It is empty for a cell that finished."""
        if self.status == "complete":
            return ""
        what = "crashed" if self.status == "crashed" else f"was {self.status}"
        return f"The cell {what}, so it has no verdict: {self.result.error or 'run it again to finish it.'}"

    @property
    def findings(self) -> Sequence[str]:
        """The sentences on what was asked and what was found."""
        return self.result.summary[:-1]

    @property
    def verdict(self) -> str:
        """The sentence that gives the verdict and its cause."""
        return "".join(self.result.summary[-1:])

    @property
    def lead(self) -> tuple[str, str]:
        """The answer, and then the rest of the summary. Where no gate is set, the findings are the answer."""
        found = " ".join(self.findings)
        return (found, self.verdict) if found and not self.result.verdict else (self.verdict, found)

    @property
    def details(self) -> Iterator[tuple[str, str]]:
        return styled_details(self.result.details)

    @cached_property
    def rules(self) -> list[RuleRow]:
        return rule_rows(self.result)

    @cached_property
    def main_rows(self) -> list[MetricRow]:
        """The metrics to show first. Beside a table of rules, those that add nothing to it are left out."""
        rows, gates = leading_rows(self.result), self.result.gates
        if not self.rules:
            return rows
        left_out = {rule.metric for rule in self.result.rules}
        # A gate that does not apply matters only where nothing else explains an inconclusive verdict.
        explained = any(gate.applicable and gate.passed is None for gate in gates.values())
        if explained or self.result.verdict != "inconclusive":
            left_out |= {name for name, gate in gates.items() if not gate.applicable}
        supported = {row.name for row, following in pairwise(rows) if following.supporting}
        return [row for row in rows if row.name not in left_out or row.name in supported]

    @cached_property
    def all_rows(self) -> list[MetricRow]:
        """A row for every metric, with the leading ones first."""
        rows = {row.name: row for row in leading_rows(self.result)}
        rest = (MetricRow(name, one, None) for name, one in self.result.metrics.items() if name not in rows)
        return [*rows.values(), *rest]

    @property
    def straddled(self) -> list[str]:
        """The gates whose interval straddles their threshold."""
        return [name for name, gate in self.result.gates.items() if gate.straddles]

    @property
    def evidence(self) -> list[Evidence]:
        """The evidence of the failed gates, one piece from each in turn. Quoted replies come first.

        What the table of rules shows is left out.
        """
        in_table = {rule.metric for rule in self.result.rules}
        quoted = [row.worst for row in self.rules if row.worst]
        places, replies = {one.place for one in quoted}, {one.reply for one in quoted if one.reply}
        by_rank = zip_longest(*(gate.evidence for gate in self.result.gates.values()))
        found = [
            one
            for one in filter(None, chain.from_iterable(by_rank))
            if one.metric not in in_table and one.place not in places and one.reply not in replies
        ]
        return sorted(found, key=lambda evidence: not evidence.reply)

    @property
    def notes(self) -> list[str]:
        """The notes and warnings on the whole run, and then those on the main rows."""
        return list(self._notes(self.main_rows))

    @property
    def all_notes(self) -> list[str]:
        """The notes on the run and on every metric, and then each gate's reason."""
        reasons = (
            f"Gate {name}: {gate.reason.removesuffix('.')}."
            for name, gate in self.result.gates.items()
            if gate.reason and gate.applicable
        )
        return [*self._notes(self.all_rows), *reasons]

    def is_about_rules(self, note: str) -> bool:
        """Say whether it is the note of a metric that the rules are part of, and so limits trust in the table."""
        metrics = self.result.metrics
        wholes = {metrics[rule.metric].part_of for rule in self.result.rules}
        return any(one.note and note.endswith(one.note) for name, one in metrics.items() if name in wholes)

    @property
    def usage(self) -> list[str]:
        """The usage, and then how much of it came from the cache, if any did."""
        return list(filter(None, [usage_line(self.result), reuse_sentence(self.result.reused)]))

    def next_command(self, folder: Path) -> str:
        """Return the command that follows up the run in this folder, or "" if there is none.

        Reports get shared, so the path is not absolute. It starts from the working folder, as the run's own do.
        """
        words = (self.result.next_command or "").split()
        return shlex.join(["identity-eval", words[0], os.path.relpath(folder), *words[1:]]) if words else ""

    def _notes(self, rows: Sequence[MetricRow]) -> Iterator[str]:
        result = self.result
        if result.sealed:
            yield f"Sealed set: only aggregates are shown. Openings from this output folder: {result.openings}."
        yield from result.notes
        by_note: dict[str, list[str]] = {}
        for row in rows:
            by_note.setdefault(row.metric.note, []).append(row.name)
        yield from (f"{listed(names, most=1)}: {note}" for note, names in by_note.items() if note)
        lone = (row.metric.groups for row in rows if row.metric.unreplicated and not row.metric.correction)
        yield from dict.fromkeys(map(_no_interval, filter(None, lone)))


@dataclass(frozen=True)
class Report:
    """What there is to say about the cells of a sweep and their comparison. A lone cell is a sweep of one."""

    sweep: Sweep

    @cached_property
    def cells(self) -> dict[StoredRun, CellReport]:
        return {run: CellReport(run.result, self.sweep.label(run)) for run in self.sweep.runs}

    @property
    def results(self) -> list[Result]:
        return [run.result for run in self.sweep.runs]

    @property
    def comparison(self) -> Comparison:
        return self.sweep.comparison

    @cached_property
    def table(self) -> Table:
        return Table(self.sweep)

    @property
    def answer(self) -> list[str]:
        """A sentence for each of the first few contrasts. Those that found a difference come first."""
        contrasts = [one for one in self.comparison.contrasts if one.primary and not self.comparison.release]
        contrasts.sort(key=lambda one: all(finding.outcome != "different" for finding in one.primary))
        more = [f"Comparisons below: {len(contrasts)} in all."] if contrasts[_LEADING:] else []
        return [*(one.answer for one in contrasts[:_LEADING]), *more]

    @property
    def findings(self) -> list[str]:
        """A sentence for each primary metric of each contrast. The release has those against the baseline."""
        within = [contrast for contrast in self.comparison.contrasts if not contrast.against_baseline]
        return [finding.sentence for contrast in within for finding in contrast.primary]

    @property
    def failed_cells(self) -> list[CellReport]:
        """The cells that keep a strict command from passing."""
        return [cell for cell in self.cells.values() if cell.outcome not in ("pass", "no gate")]

    @property
    def release_leads(self) -> bool:
        """Whether the baseline's verdict comes before the cells' own. What failed the job must be read first."""
        release, failed = self.comparison.release, {cell.outcome for cell in self.failed_cells}
        if release is None or not failed:
            return release is not None
        return release.verdict == "regression" or (release.verdict != "pass" and failed == {"inconclusive"})

    @property
    def title(self) -> str:
        """A title that tells this report from others. A baseline that was not matched overrules a pass."""
        (first, *others), release = self.cells.values(), self.comparison.release
        lanes = ", ".join(dict.fromkeys(run.lane for run in self.cells))
        against = f"{release.verdict} against the baseline" if release and release.verdict != "pass" else ""
        if others:
            by = ", ".join(self.varying_in_a_lane) or "version" * ("lane" not in self.varying)
            varied = f"{lanes} by {by}" if by else lanes
            return f"{varied}: {against}" if against else varied
        is_left_out = first.outcome == "no gate" or (first.outcome == "pass" and against)
        verdict = ", ".join(filter(None, ["" if is_left_out else first.outcome, against]))
        names = filter(None, map(first.result.factors.get, ("axis", "model", "arm")))
        return f"{lanes} {verdict}".strip() + f": {', '.join(map(str, names))}"

    @property
    def date(self) -> str:
        """When the last of the runs was collected, or "" if none recorded that."""
        collections = filter(None, (run.folder.collection() for run in self.cells))
        times = [collection.finished for collection in collections if collection.finished]
        return f"{max(times).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if times else ""

    @cached_property
    def varying(self) -> list[str]:
        return varying_factors(self.results)

    @property
    def varying_in_a_lane(self) -> list[str]:
        """What was swept besides the lane. A script that only follows its lane was not."""
        lanes = grouped(self.results, lambda result: result.factors["lane"])
        return list(dict.fromkeys(key for lane in lanes for key in varying_factors(lane)))

    @property
    def shared_factors(self) -> dict[str, Any]:
        factors = self.results[0].factors
        return {key: value for key, value in factors.items() if value is not None and key not in self.varying}

    @property
    def outcomes(self) -> Counter[str]:
        """How many cells had each outcome."""
        return Counter(cell.outcome for cell in self.cells.values())

    @property
    def notes(self) -> Counter[str]:
        """How many cells have each note."""
        return Counter(note for result in self.results for note in dict.fromkeys(result.notes))

    @cached_property
    def terms(self) -> dict[str, dict[str, str]]:
        """For each lane, the meanings that its scorers give to their own words."""
        terms: dict[str, dict[str, str]] = {run.lane: {} for run in self.cells}
        for run in self.cells:
            for metric in run.metrics.values():
                terms[run.lane] |= metric.terms
        return terms

    def meaning(self, lane: str, word: str) -> str:
        """Return what a lane means by a word, such as the name of a condition, or "" if it does not say."""
        terms = self.terms[lane]
        return terms.get(word) or next((terms[one] for one in terms if fnmatchcase(word, one)), "")

    def tested_metrics(self, lane: str) -> list[str]:
        """Return the names of a lane's gated and primary metrics."""
        gated = (name for run in self.cells if run.lane == lane for name in run.result.gates)
        return list(dict.fromkeys([*gated, *self.sweep.rules.primary.get(lane, {})]))

    def main_metrics(self, run: StoredRun) -> list[str]:
        """Return the names of the few metrics of a cell to read first: primary, gated and headline ones."""
        leading = [row.name for row in self.cells[run].main_rows if not row.supporting]
        names = dict.fromkeys([*self.sweep.rules.primary.get(run.lane, {}), *leading])
        return [name for name in names if name in run.metrics]


def styled_details(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each of a lane's own lines with its style: a turn of a conversation, a line of a diff, or prose."""
    for _is_indented, group in groupby(lines, lambda line: line[:1] in (" ", *_DIFF_LINES)):
        block = list(group)
        is_diff = any(line[:1] in _DIFF_LINES for line in block)
        for line in block:
            speaker, _, said = line.strip().partition(" ")
            if is_diff:
                yield f"diff {_DIFF_LINES.get(line[:1], 'kept')}", line
            elif speaker in _SPEAKERS:
                yield _SPEAKERS[speaker], said
            else:
                yield "prose", line.strip()


def worst_verdict(results: Iterable[Result | None]) -> str | None:
    """Return the worst verdict of some cells. One that did not finish, or has no result, is inconclusive."""
    verdicts = {one.verdict if one and one.status == "complete" else "inconclusive" for one in results}
    return next((one for one in ("fail", "inconclusive", "pass") if one in verdicts), None)


def varying_factors(results: Sequence[Result]) -> list[str]:
    """Return the names of the factors whose values differ between these results."""
    keys = dict.fromkeys(key for result in results for key in result.factors)
    return [key for key in keys if len({str(result.factors.get(key)) for result in results}) > 1]


def describe(result: Result, keys: Iterable[str]) -> str:
    """Return these factors of the result as `key=value` words."""
    factors = {key: result.factors.get(key) for key in keys}
    return " ".join(f"{key}={value}" for key, value in factors.items() if value is not None)


def labelled_cells(results: Sequence[Result]) -> list[CellReport]:
    """Return the reports of results that are not in a `Sweep`, labelled by their lane and by what varies."""
    keys = ["lane", *varying_factors(results)]
    return [CellReport(result, describe(result, keys)) for result in results]


def reuse_over_cells(results: Iterable[Result]) -> str:
    """Return a sentence on the calls that came from the cache, or "" if none did."""
    reused = combined(result.reused for result in results)
    return f"Over all cells, {reuse_sentence(reused)}" if reused else ""


def _no_interval(groups: Groups) -> str:
    if groups.name == "conversations":
        return "One conversation gives no interval across conversations; sweep seeds to get one."
    return f"An interval takes two or more {groups.name}, and this run has one."
