"""A question to the judge, the examples that it is examined on, and its answer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from identity_eval.core.errors import InputError
from identity_eval.core.files import read_jsonl
from identity_eval.core.paths import DATA_ROOT, user_path
from identity_eval.core.schema import Authored, Frozen, Share, Text, digest, suggestion

SHIPPED_EXAMPLES = DATA_ROOT / "curricula" / "calibration"
# With fewer, a judge that guesses passes too often.
FEWEST_ON_A_SIDE = 4
MOST_EXAMPLES = 1000


class Anchor(Frozen):
    """One point of a scale."""

    score: Share
    means: Text


class RatedExample(Authored):
    """Texts as a scorer would quote them, with the rating that they deserve."""

    id: Text | None = None
    quoted: Annotated[dict[str, str], Field(min_length=1)]
    label: Share
    labelled_by: str = ""
    note: str = ""


class Dimension(Frozen):
    """The wording of one question to the judge."""

    question: Text
    anchors: Annotated[tuple[Anchor, ...], Field(min_length=2)]
    # The name of a shipped set, a file's path, or the examples themselves.
    examples: Text | tuple[RatedExample, ...] = ()

    @property
    def examples_name(self) -> str:
        return (
            Path(self.examples).stem
            if isinstance(self.examples, str)
            else f"inline_{digest(self.question)[:6]}"
        )

    def load_examples(self) -> tuple[RatedExample, ...]:
        """Return the rated examples. Refuse a set that could not tell a good judge from a lucky one."""
        if not self.examples:
            return ()
        if isinstance(self.examples, str):
            path = _examples_path(self.examples)
            where, examples = str(path), tuple(read_jsonl(path, RatedExample))
        else:
            where, examples = f"the examples of '{self.question}'", self.examples
        high = sum(example.label > 0.5 for example in examples)
        low = sum(example.label < 0.5 for example in examples)
        if min(high, low) < FEWEST_ON_A_SIDE:
            raise InputError(
                f"{where}: an exam needs at least {FEWEST_ON_A_SIDE} examples labelled above 0.5 and as many "
                f"below, not {high} and {low}"
            )
        if len(examples) > MOST_EXAMPLES:
            raise InputError(f"{where}: more than the limit of {MOST_EXAMPLES:,} examples")
        return examples


def rating_key(dimension: Dimension, quoted: Mapping[str, str]) -> str:
    """Return the key of this question about these texts, under which ratings and labels are stored."""
    scale = [(anchor.score, anchor.means) for anchor in dimension.anchors]
    return digest(dimension.question, scale, dict(quoted))[:16]


def _examples_path(name: str) -> Path:
    shipped = {path.stem: path for path in SHIPPED_EXAMPLES.glob("*.jsonl")}
    path = shipped.get(name) or user_path(name)
    if not path.suffix and not path.exists():
        raise InputError(
            f"examples: '{name}' is neither a shipped set nor a file.{suggestion(name, shipped)}"
        )
    return path
