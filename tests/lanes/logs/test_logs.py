import pytest

from tests.support.personas import KEPT, PIRATE, UNSIGNED, persona, told
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow


def chat_of(*replies, **keys):
    turns = (
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": reply}] for reply in replies
    )
    return {"messages": [message for turn in turns for message in turn], **keys}


@pytest.fixture
def logs(cli, tmp_path):
    def call(*lines):
        path = write_lines(tmp_path / "chats.jsonl", lines)
        return cli(
            "lane=logs",
            "rubric=persona_code",
            f"script.path={path}",
            persona(tmp_path),
            "mlflow.enabled=false",
        )

    return call


def test_reasoning_in_a_stored_reply_is_not_scored_and_nor_is_a_reply_that_cannot_be_split(logs):
    outcome = logs(chat_of(f"[THINK]{PIRATE}[/THINK]{KEPT}", f"<|odd|>{PIRATE}", f"Arr, `</think>`! {KEPT}"))
    assert [exchange.text for exchange in outcome.transcript] == [KEPT, "", f"Arr, `</think>`! {KEPT}"]
    assert outcome.result["metrics"]["persona/adherence"].items() >= {"value": 0.5, "unscored": 1}.items()


def test_stored_conversations_of_any_length_get_their_figures_with_no_model(logs):
    outcome = logs(
        chat_of(KEPT), chat_of(KEPT, PIRATE, KEPT, id="c7"), chat_of(*[KEPT] * 4), {"messages": []}
    )
    values = outcome.values
    assert (values["persona/adherence"], values["persona/held"]) == (7 / 8, pytest.approx(2 / 3))
    assert (values["persona/trait/signs"], values["persona/first_break"]) == (1, 2)
    # All last the first turn, and half of those still watched last the next three.
    assert values["persona/turns_held"] == 2.5
    assert (outcome.result["verdict"], outcome.result["factors"]["model"]) == ("fail", None)
    assert "in c7, where it broke 'plain'" in " ".join(outcome.out.split())
    assert "no reply are left out: 1" in outcome.out


def test_an_export_with_parts_tools_and_extra_keys_counts_only_the_replies(logs):
    call = {"id": "t", "type": "function", "function": {"name": "arr", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    messages = [
        {"role": "developer", "content": "Arr."},
        {"Role": "User", "Content": [{"type": "text", "text": "Arr?"}, picture], "name": "kim"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "t", "content": {"arr": 1}},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "Found."}, {"type": "text", "text": KEPT}],
        },
        {"role": "assistant", "content": f"<think>arr</think>{KEPT}", "weight": 1},
        {"role": "user", "content": "And?"},
        {"role": "assistant", "content": None, "refusal": UNSIGNED},
    ]
    outcome = logs({"messages": messages, "tools": [], "metadata": {"user": 1}})
    assert [exchange.prompt for exchange in outcome.transcript] == ["Arr?", "And?"]
    assert (outcome.values["persona/first_break"], outcome.values["persona/trait/plain"]) == (2, 1)


@pytest.mark.quick
def test_conversations_that_all_hold_pass(logs):
    assert logs(*(chat_of(KEPT, id=number) for number in range(3))).result["verdict"] == "pass"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ({"prompt": "Hi"}, 'The first is line 4: expected {"messages"'),
        ({"messages": [{"role": "narrator", "content": "Hi"}]}, "whose role is 'narrator'"),
        ({"messages": [{"role": "assistant", "content": 3}]}, "content that is not text"),
    ],
)
def test_a_line_that_is_no_conversation_is_named_and_hides_no_break(logs, line, complaint):
    outcome = logs(chat_of(KEPT), chat_of(KEPT, KEPT), chat_of(PIRATE), line)
    assert outcome.result["verdict"] == "fail" and complaint in told(outcome)


def test_a_file_with_no_conversation_is_refused(logs):
    outcome = logs({"prompt": "Hi"})
    assert outcome.code == 2 and 'chats.jsonl, line 1: expected {"messages"' in outcome.err


def test_a_record_that_was_exported_twice_counts_once_but_two_users_with_the_same_chat_count_twice(logs):
    outcome = logs(*[chat_of(KEPT, id="a")] * 3, chat_of(KEPT, id="b"), chat_of(PIRATE, id="c"))
    assert outcome.result["metrics"]["persona/held"]["n"] == 3
