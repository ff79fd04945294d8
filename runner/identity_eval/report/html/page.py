"""Renders a report as one HTML file, which needs no network, or as a fragment for a notebook."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from identity_eval.compare.comparison import Comparison
from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.metric import Metrics, Section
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
_DIFF_LINES = {"+": "added", "-": "removed"}
_SPEAKERS = {"user>": "user", "agent>": "agent"}


class _FilledSection(NamedTuple):
    """A section that a lane adds to the report, with its plots or the metrics whose items it lists."""

    section: Section
    forests: Sequence[plots.Forest]
    metrics: dict[StoredRun, Metrics]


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
        links_to_cases=partial(transcripts.links_to_cases, sweep, shown),
        forests=plots.headline_forests(report),
        curves=plots.curves(report.table),
        sections=list(_sections(report)),
        tested=list(_tested(report)),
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


def _clipped(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Cut the middle out of a very long text, and say how much is missing."""
    if len(text) <= longest:
        return text
    half = longest // 2
    return (
        f"{text[:half]}\n[… {len(text) - 2 * half:,} characters are only in the run folder …]\n{text[-half:]}"
    )


def _sections(report: Report) -> Iterator[_FilledSection]:
    by_id = {about.section.id: about.section for about in report.sweep.about.values() if about.section}
    for section in by_id.values():
        if section.shows != "plots":
            held = {
                run: {name: metric for name, metric in run.metrics.items() if section.holds(metric)}
                for run in report.cells
            }
            yield _FilledSection(section, (), held)
        elif forests := plots.section_forests(report.table, section):
            yield _FilledSection(section, forests, {})


def _tested(report: Report) -> Iterator[tuple[Profile, str, list[str]]]:
    """Yield each distinct profile that has a text or rules to show, with that text and the labels of its cells."""
    cells = [(run.folder.inputs().axis, cell.label) for run, cell in report.cells.items()]
    for same in grouped(cells, lambda cell: cell[0].model_dump_json()):
        profile = same[0][0]
        if (text := profile_text(profile)) or profile.traits:
            yield profile, text, [label for _, label in same]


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
        "styled_details": styled_details,
        "broken_items": transcripts.broken_items,
        "links_to_turn": transcripts.links_to_turn,
        "rule_table": rule_table,
        "table_text": table_text,
        "about_zero": plots.Scale.about_zero,
        "AGREEMENT_HEADERS": AGREEMENT_HEADERS,
        "NO_SHARED_REPLIES": NO_SHARED_REPLIES,
    }
    return environment
