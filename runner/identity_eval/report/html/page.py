"""Renders a report as one HTML file, which needs no network, or as a fragment for a notebook."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from identity_eval.compare.comparison import Comparison
from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.metric import Metric, Section
from identity_eval.core.text.formatting import interval, number, p_text
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.report import headline, rule_table
from identity_eval.report import table as table_text
from identity_eval.report.comparison_text import AGREEMENT_HEADERS, NO_SHARED_REPLIES
from identity_eval.report.html import plots, transcripts
from identity_eval.report.model import Report, labelled_cells
from identity_eval.report.terminal import harmless
from identity_eval.store.result import Result

# In characters, for one text of a user or a model.
_LONGEST_TEXT = 4_000


class _FilledSection(NamedTuple):
    """A section that a lane adds to the report, with its plots or the metrics whose items it lists."""

    section: Section
    forests: Sequence[plots.Forest]
    metrics: Sequence[tuple[StoredRun, str, Metric]]


def render(report: Report) -> str:
    """Return the HTML of the report."""
    sweep, template = report.sweep, _environment().get_template("report.html")
    shown = {run: transcripts.ShownReplies(run) for run in sweep.runs}
    script = (files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
    page = template.render(
        report=report,
        table=report.table,
        shown=shown,
        side_by_side=list(transcripts.side_by_side(sweep, shown)),
        # A lone cell's plots would only repeat its table.
        forests=plots.headline_forests(report) if len(sweep.runs) > 1 else (),
        curves=plots.curves(report.table),
        sections=list(_sections(report)),
        tested=_tested(report),
        script=script,
        # The page's policy lets only the script with this hash run.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A lone surrogate in a reply cannot be written as UTF-8.
    return page.encode(errors="backslashreplace").decode()


def figure_files(report: Report) -> dict[str, str]:
    """Return each plot of the report as an SVG file, by its name."""
    draw = vars(_environment().get_template("figures.svg").module)
    forests = [*plots.headline_forests(report), *(one for own in _sections(report) for one in own.forests)]
    drawn = {plot.metric: draw["forest"](plot) for plot in forests}
    drawn |= {f"{plot.metric}/by_turn": draw["curve"](plot) for plot in plots.curves(report.table)}
    named: dict[str, str] = {}
    for metric, svg in drawn.items():
        stem = re.sub(r"[^a-z0-9_]+", "-", metric.lower()).strip("-")[:100]
        is_free = stem and f"{stem}.svg" not in named
        named[f"{stem if is_free else f'{stem}_{len(named)}'}.svg"] = harmless(str(svg))
    return named


def notebook_view(results: Sequence[Result], comparison: Comparison | None) -> str:
    """Return the top of the report as an HTML fragment for a notebook."""
    template = _environment().get_template("notebook.html")
    return template.render(cells=labelled_cells(results), comparison=comparison)


def _clipped(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Cut the middle out of a very long text, and say how much is missing."""
    if len(text) <= longest:
        return text
    half = longest // 2
    return (
        f"{text[:half]}\n[… {len(text) - 2 * half:,} characters are only in the run folder …]\n{text[-half:]}"
    )


def _sections(report: Report) -> Iterator[_FilledSection]:
    """Yield the sections that have more to show than the table of all metrics has."""
    by_id = {about.section.id: about.section for about in report.sweep.about.values() if about.section}
    for section in by_id.values():
        forests = plots.section_forests(report.table, section) if section.shows == "plots" else ()
        held = [
            (run, name, metric)
            for run in report.cells
            for name, metric in run.metrics.items()
            if section.holds(metric)
            and (metric.grid or (section.shows == "lists" and metric.items and not run.result.sealed))
        ]
        if forests or held:
            yield _FilledSection(section, forests, held)


def _tested(report: Report) -> tuple[list[tuple[Profile, str, list[str]]], list[tuple[str, str]]]:
    """Return each profile that has a text or rules, with that text and its cells' labels; and each arm's meaning."""
    cells = [(run.folder.inputs(), cell.label) for run, cell in report.cells.items()]
    given = [(one, label) for inputs, label in cells for one in (inputs.axis, inputs.contrast) if one]
    profiles = [
        (same[0][0], text, [label for _, label in same])
        for same in grouped(given, lambda one: one[0].model_dump_json())
        if (text := profile_text(same[0][0])) or same[0][0].traits
    ]
    arms = {(inputs.factors["arm"], inputs.arm_meaning) for inputs, _ in cells if inputs.arm_meaning}
    return profiles, sorted(arms)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "p": p_text,
        "gate_word": headline.gate_word,
        "clipped": _clipped,
    }
    environment.globals |= {
        "interval": interval,
        "headline": headline,
        "links_to_turn": transcripts.links_to_turn,
        "rule_table": rule_table,
        "table_text": table_text,
        "about_zero": plots.Scale.about_zero,
        "AGREEMENT_HEADERS": AGREEMENT_HEADERS,
        "NO_SHARED_REPLIES": NO_SHARED_REPLIES,
    }
    return environment
