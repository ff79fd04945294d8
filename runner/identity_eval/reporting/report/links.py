"""Builds the links from a number in the report to the replies behind it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from identity_eval.comparing.runs import StoredRun
from identity_eval.core.metric import Item
from identity_eval.reporting.report.scores import reply_anchor
from identity_eval.reporting.report.transcripts import SideBySide

_MAX_LINKS = 24


@dataclass(frozen=True)
class Link:
    label: str
    anchor: str


@dataclass(frozen=True)
class Links:
    """Builds links only to replies that are in the page. A sealed set's replies, for example, are not."""

    anchors: frozenset[str]

    @classmethod
    def within(cls, transcripts: Iterable[SideBySide]) -> "Links":
        columns = [column for group in transcripts for turn in group.turns for column in turn.columns]
        replies = [reply for column in columns for reply in column.replies]
        return cls(frozenset([*(column.anchor for column in columns), *(reply.anchor for reply in replies)]))

    def to_failures(self, run: StoredRun, metric: str) -> list[Link]:
        """Return links to the cases that failed this metric."""
        return self._to(run, (item for item in _items(run, metric) if item.failed))

    def to_cases(self, runs: Sequence[StoredRun], metric: str) -> list[Link]:
        """Return links for the first run that has any: to its failures, or else to all its cases."""
        for run in runs:
            if links := self.to_failures(run, metric) or self._to(run, _items(run, metric)):
                return links
        return []

    def to_turn(self, run: StoredRun, metric: str, step: int) -> Link | None:
        """Return a link to the first reply that this metric scored at this step."""
        return next(iter(self._to(run, (item for item in _items(run, metric) if item.step == step))), None)

    def _to(self, run: StoredRun, items: Iterable[Item]) -> list[Link]:
        links: dict[str, Link] = {}
        for item in items:
            if (anchor := reply_anchor(run, item.turn_id, item.condition)) in self.anchors:
                links[anchor] = Link(item.turn_id, anchor)
            if len(links) == _MAX_LINKS:
                break
        return list(links.values())


def _items(run: StoredRun, metric: str) -> Sequence[Item]:
    return run.metrics[metric].items if metric in run.metrics else ()
