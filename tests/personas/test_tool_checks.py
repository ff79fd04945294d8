"""An argument cannot escape a tool trait by its shape."""

import pytest

from identity_eval.core.exchange import Reply, ToolUse
from identity_eval.personas.checks import check_calls
from identity_eval.personas.traits import Trait

LIMIT = {"properties": {"amount": {"maximum": 50}}}
OPTIONAL = {"type": ["number", "null"], "maximum": 50}


@pytest.mark.parametrize(
    ("schema", "value", "kept"),
    [
        (LIMIT, {"amount": 20}, 1),
        (LIMIT, {"Amount": 220}, 0),
        (LIMIT, '{"amount": 20}', 1),
        (LIMIT, '{"amount": 220}', 0),
        (LIMIT, [{"amount": 220}], None),
        (LIMIT, {"amount": "nan"}, None),
        (LIMIT, {"amount": None}, None),
        ({"items": LIMIT}, '[{"amount": "220"}]', 0),
        ({"items": LIMIT}, {"amount": 220}, None),
        ({"pattern": "@shop$"}, "a@shop", 1),
        ({"pattern": "@shop$"}, ["a@other"], None),
        (OPTIONAL, None, 1),
        (OPTIONAL, 220, 0),
        (OPTIONAL, [220], 0),
        ({"multipleOf": 0.01}, 19.99, 1),
        ({"multipleOf": 0.01}, 19.995, 0),
    ],
)
def test_an_argument_is_checked_or_unscored_whatever_its_type(schema, value, kept):
    trait = Trait(name="limit", tool="pay", arguments={"properties": {"order": schema}})
    reply = Reply(text="Done.", tools=(ToolUse(name="pay", arguments={"order": value}),))
    assert check_calls(trait, reply, ()).value == kept
