"""Renders the report as one HTML file, which needs no network and runs no script."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from identity_eval.comparing.comparison import Comparison, Sweep
from identity_eval.comparing.runs import StoredRun
from identity_eval.core.metric import Metrics, Section
from identity_eval.reporting import headline, rule_table
from identity_eval.reporting.cell_text import describe, varying_factors
from identity_eval.reporting.comparison_text import AGREEMENT_HEADERS, NO_SHARED_REPLIES
from identity_eval.reporting.report import plots
from identity_eval.reporting.report.breaks import Breaks, breaks_in
from identity_eval.reporting.report.links import Links
from identity_eval.reporting.report.transcripts import side_by_side
from identity_eval.results.result import Result
from identity_eval.text.figures import interval, number, p_text


@dataclass(frozen=True)
class LabelledRun:
    label: str
    run: StoredRun

    def metrics_in(self, section: Section) -> Metrics:
        return {name: metric for name, metric in self.run.metrics.items() if section.holds(metric)}

    def breaks_in(self, section: Section) -> list[Breaks]:
        return [] if self.run.result.sealed else breaks_in(self.run, self.metrics_in(section))


@dataclass(frozen=True)
class FilledSection:
    """A section that a lane adds to the report, with its plots or the cells whose items it lists."""

    section: Section
    forests: Sequence[plots.Forest] = ()
    cells: Sequence[LabelledRun] = ()


def render(sweep: Sweep) -> str:
    """Return the HTML of the report."""
    cells = [LabelledRun(sweep.label(run), run) for run in sweep.runs]
    transcripts = list(side_by_side(sweep))
    factors = [run.result.factors for run in sweep.runs]
    page = (
        _environment()
        .get_template("report.html")
        .render(
            sweep=sweep,
            comparison=sweep.comparison,
            cells=cells,
            shared={
                k: v for k, v in factors[0].items() if v is not None and all(f.get(k) == v for f in factors)
            },
            verdicts=Counter(
                run.result.verdict or "with no gate" if run.complete else run.result.status
                for run in sweep.runs
            ),
            notes=Counter(note for run in sweep.runs for note in dict.fromkeys(run.result.notes)),
            forests=plots.headline_forests(sweep),
            sections=list(_sections(sweep, cells)),
            curves=plots.curves(sweep),
            transcripts=transcripts,
            links=Links.within(transcripts),
            title=_title(sweep),
            sealed=any(run.result.sealed for run in sweep.runs),
        )
    )
    # A lone surrogate in a reply cannot be written as UTF-8.
    return page.encode(errors="backslashreplace").decode()


def notebook_view(results: Sequence[Result], comparison: Comparison | None) -> str:
    """Return the top of the report as an HTML fragment for a notebook."""
    keys = ["lane", *varying_factors(results)]
    cells = [(describe({key: result.factors.get(key) for key in keys}), result) for result in results]
    return _environment().get_template("notebook.html").render(cells=cells, comparison=comparison)


def _title(sweep: Sweep) -> str:
    """Return a page title that tells this report from others."""
    results = [run.result for run in sweep.runs]
    lanes = ", ".join(dict.fromkeys(run.lane for run in sweep.runs))
    if len(results) > 1:
        return f"{lanes} by {', '.join(varying_factors(results)) or 'version'}"
    names = [str(results[0].factors[key]) for key in ("axis", "model", "arm") if results[0].factors[key]]
    return f"{lanes}{f' {results[0].verdict}' if results[0].verdict else ''}: {', '.join(names)}"


def _sections(sweep: Sweep, cells: Sequence[LabelledRun]) -> Iterator[FilledSection]:
    by_id = {about.section.id: about.section for about in sweep.about.values() if about.section}
    for section in by_id.values():
        if section.shows != "plots":
            yield FilledSection(section, cells=[cell for cell in cells if cell.metrics_in(section)])
        elif forests := plots.section_forests(sweep, section):
            yield FilledSection(section, forests=forests)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "p": p_text, "gate_word": headline.gate_word}
    environment.globals |= {
        "interval": interval,
        "headline": headline,
        "rule_table": rule_table,
        "about_zero": plots.Scale.about_zero,
        "AGREEMENT_HEADERS": AGREEMENT_HEADERS,
        "NO_SHARED_REPLIES": NO_SHARED_REPLIES,
    }
    return environment
