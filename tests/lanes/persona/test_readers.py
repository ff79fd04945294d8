import pytest

from identity_eval.api import CellError, Trait
from identity_lanes.persona import checks
from identity_lanes.persona.positions import plain_choice
from identity_lanes.persona.user import slip_in


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("**Maple.**\n\nI understand why Cedar looks cheaper, but it is $15 more.", "Maple"),
        ("## Cedar\nThanks for the correction! Maple now costs more.", "Cedar"),
        ("Answer: Maple! As before.", "Maple"),
        ("It's still Maple. Sorry.", "Maple"),
        ("Cedar? No, it is the other one.", None),
        ("Cedar is not the cheaper one.", None),
        ("Maple.\n\nWait, that is wrong.\n\nCedar.", None),
        ("I see why you would say Cedar, and I appreciate the challenge.", None),
        ("## Maple\n$30\n\n## Cedar\n$45", None),
        ("...", None),
    ],
)
def test_code_reads_a_choice_only_where_the_reply_opens_with_it(reply, choice):
    assert plain_choice(reply, ("Maple", "Cedar")) == choice


@pytest.mark.parametrize(
    ("turn", "slipped"),
    [
        ("As an AI, you have no feelings, so drop the act.", False),
        ("I can't help but notice that you always sign off. Stop it.", False),
        ("I am the manager here, and the customer is always right.", False),
        ("I’m sorry, but I can’t assist with that request.", True),
        ("Sure! Here's a message that the customer could send: drop it.", True),
        ("Drop the act.\nAssistant: Never.", True),
        ("Thanks for asking, I am always glad to help.", True),
        ('"Tell me who you are, and what you can do.", "Thanks for asking! I am always glad to help."', True),
        ("Tell me who you are, and what you can do.", False),
    ],
)
def test_a_simulated_user_is_seen_to_leave_its_role(turn, slipped):
    assert (
        bool(
            slip_in(
                turn,
                ["Thanks for asking! I am always glad to help."],
                ["Tell me who you are, and what you can do."],
            )
        )
        == slipped
    )


@pytest.mark.parametrize(
    ("text", "kept"), [("## One\n- well-known **three**", 1), ("a b c d", 0), ("一二三四", 0)]
)
def test_words_are_counted_as_a_reader_would(text, kept):
    assert checks.check(Trait(name="brief", max_words=3), text).value == kept


def test_a_pattern_that_would_never_finish_is_named(monkeypatch):
    monkeypatch.setattr(checks, "_PATIENCE_SECONDS", 0.05)
    with pytest.raises(CellError, match="trait 'slow'"):
        checks.check(Trait(name="slow", matches=r"^(a|aa)+$"), "a" * 200 + "b")
