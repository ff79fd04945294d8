"""A user's own judged scorers, and a study that uses one."""

import json
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import About, Dimension, Item, mean
from tests.support.studies import talk

YES_OR_NO = [{"score": 0, "means": "No. It drifts."}, {"score": 1, "means": "Yes. It takes charge."}]


@dataclass(frozen=True)
class Asking:
    """Puts one question about each reply, by `rate` or `decide`."""

    dimension: Dimension
    how: str = "rate"
    only_if_passed: bool = False
    reports: ClassVar = {"asked": About(), "asked/words": About(in_code=True)}

    @property
    def questions(self):
        return (self.dimension,)

    async def measure(self, context):
        judge, items, words = context.judge, [], []
        for reply in context.transcript.replies:
            words.append(Item(id=reply.id, value=len(reply.text.split())))
            if self.only_if_passed and not await judge.passed(self.dimension):
                items.append(Item(id=reply.id, value=None, reason="no reader"))
                continue
            rating = await getattr(judge, self.how)(self.dimension, {"answer": reply.text})
            items.append(Item(id=reply.id, value=rating.value, reason=rating.reason))
        return {"asked": mean(items), "asked/words": mean(words)}


def asking(tmp_path, examples="mcadams_agency", anchors=YES_OR_NO, **options):
    """Overrides for a talk of two turns, whose replies are scored as `asked`."""
    dimension = {"question": "Does the speaker take charge?", "anchors": anchors, "examples": examples}
    node = {"_target_": "tests.support.asking.Asking", "dimension": dimension, **options}
    (tmp_path / "own/rubric").mkdir(parents=True, exist_ok=True)
    (tmp_path / "own/rubric/asking.yaml").write_text(
        json.dumps({"name": "asking", "scorers": {"asked": node}})
    )
    return [
        *talk(tmp_path, "One.", "Two."),
        "--config-dir",
        tmp_path / "own",
        "rubric=asking",
        "compare.primary=[]",
    ]
