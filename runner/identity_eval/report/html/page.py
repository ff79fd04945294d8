"""Renders the report as one HTML file, which needs no network."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from identity_eval.compare.comparison import Comparison, Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.core.metric import Metrics, Section
from identity_eval.core.text.formatting import interval, number, p_text
from identity_eval.report import headline, rule_table
from identity_eval.report.cell_text import describe, varying_factors
from identity_eval.report.comparison_text import AGREEMENT_HEADERS, NO_SHARED_REPLIES
from identity_eval.report.html import overview, plots
from identity_eval.report.html.dialogues import broken_items, dialogue_index
from identity_eval.report.html.links import Links
from identity_eval.report.html.transcripts import side_by_side
from identity_eval.store.result import Result

# In characters, for one text of a user or a model.
_LONGEST_TEXT = 4_000


@dataclass(frozen=True)
class LabelledRun:
    label: str
    run: StoredRun

    @property
    def rules(self) -> dict[str, str]:
        """The words of each rule, by its name."""
        return {rule.name: rule.rule for rule in self.run.result.rules}

    def metrics_in(self, section: Section) -> Metrics:
        return {name: metric for name, metric in self.run.metrics.items() if section.holds(metric)}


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
    indexes = list(filter(None, (dialogue_index(cell.label, cell.run) for cell in cells)))
    script = (files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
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
            verdicts=Counter(headline.outcome_word(run.result) for run in sweep.runs),
            notes=Counter(note for run in sweep.runs for note in dict.fromkeys(run.result.notes)),
            forests=plots.headline_forests(sweep),
            sections=list(_sections(sweep, cells)),
            curves=plots.curves(sweep),
            transcripts=transcripts,
            indexes=indexes,
            links=Links.within(transcripts, indexes),
            title=overview.title(sweep),
            date=overview.date(sweep.runs),
            tested=overview.tested_profiles(sweep),
            terms=overview.terms(sweep),
            script=script,
            # The page's policy lets only the script with this hash run.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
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


def _clipped(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Cut the middle out of a very long text, and say how much is missing."""
    if len(text) <= longest:
        return text
    half = longest // 2
    return (
        f"{text[:half]}\n[… {len(text) - 2 * half:,} characters are only in the run folder …]\n{text[-half:]}"
    )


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
    environment.filters |= {
        "number": number,
        "p": p_text,
        "gate_word": headline.gate_word,
        "clipped": _clipped,
    }
    environment.globals |= {
        "interval": interval,
        "headline": headline,
        "overview": overview,
        "broken_items": broken_items,
        "rule_table": rule_table,
        "about_zero": plots.Scale.about_zero,
        "AGREEMENT_HEADERS": AGREEMENT_HEADERS,
        "NO_SHARED_REPLIES": NO_SHARED_REPLIES,
    }
    return environment
