"""Builds the links from a number in the report to the replies behind it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.core.gate import Evidence
from identity_eval.core.item import Item
from identity_eval.report.html.dialogues import DialogueIndex
from identity_eval.report.html.scores import reply_anchor
from identity_eval.report.html.transcripts import SideBySide


@dataclass(frozen=True)
class Link:
    label: str
    anchor: str


@dataclass(frozen=True)
class Links:
    """Builds links only to replies that are in the page. A sealed set's replies, for example, are not."""

    anchors: frozenset[str]

    @classmethod
    def within(cls, transcripts: Iterable[SideBySide], indexes: Iterable[DialogueIndex]) -> "Links":
        columns = [column for group in transcripts for turn in group.turns for column in turn.columns]
        dialogues = [dialogue for index in indexes for dialogue in index.dialogues]
        replies = [reply for column in columns for reply in column.replies]
        replies += [reply for one in dialogues for version in one.versions.values() for reply in version]
        return cls(frozenset(one.anchor for own in (columns, dialogues, replies) for one in own))

    def to_failures(self, run: StoredRun, metric: str) -> list[Link]:
        """Return links to the cases that failed this metric. An untrusted metric has none."""
        failed = (item for item in _items(run, metric) if item.failed and run.metrics[metric].trusted)
        return self._to(run, failed)

    def to_cases(self, sweep: Sweep, metric: str) -> Iterator[tuple[str, list[Link]]]:
        """Yield a title and links for one cell of each variant: to its failures, or else to all its cases."""
        for variant in sweep.variants:
            failing = ((run, self.to_failures(run, metric)) for run in variant.runs)
            if found := next(((run, links) for run, links in failing if links), None):
                yield f"Failed cases of {sweep.label(found[0])}", found[1]
            elif links := self._to(variant.first, _items(variant.first, metric)):
                yield f"Cases of {sweep.label(variant.first)}", links

    def to_turn(self, runs: Sequence[StoredRun], metric: str, step: int) -> list[Link]:
        """Return a link for each seed, to the first reply that this metric scored at this step."""
        return [
            Link(f"seed {run.seed}", link.anchor)
            for run in runs
            for link in self._to(run, (item for item in _items(run, metric) if item.step == step))[:1]
        ]

    def to_item(self, run: StoredRun, item: Item) -> Link | None:
        """Return a link to the reply or conversation that the item scored."""
        anchors = [reply_anchor(run, item.turn_id, item.condition)]
        if item.condition is None:
            anchors.append(reply_anchor(run, item.turn_id, ""))
        return next((Link(item.turn_id, anchor) for anchor in anchors if anchor in self.anchors), None)

    def to_evidence(self, run: StoredRun, evidence: Evidence) -> Link | None:
        """Return a link to a reply that a gate or a rule quotes."""
        return self.to_item(run, Item(id=evidence.item, value=None, condition=evidence.condition or None))

    def _to(self, run: StoredRun, items: Iterable[Item]) -> list[Link]:
        return list(dict.fromkeys(filter(None, (self.to_item(run, item) for item in items))))


def _items(run: StoredRun, metric: str) -> Sequence[Item]:
    return run.metrics[metric].items if metric in run.metrics else ()
