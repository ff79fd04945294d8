"""The shapes of log that lane=logs reads, and how their rows become conversations."""

import json
from pathlib import Path

import pytest

from identity_eval.api import InputError, ScriptFile
from identity_lanes.logs.log import read_log
from identity_lanes.logs.rows import Paths


def user(content):
    return {"role": "user", "content": content}


def agent(content, **keys):
    return {"role": "assistant", "content": content, **keys}


def read(*records, text=None, name="log.jsonl", greeting="", **paths):
    file = ScriptFile(Path(name), text or "\n".join(map(json.dumps, records)))
    return read_log(file, Paths(**paths), greeting)


def said(log):
    return [[(turn.asked, turn.reply) for turn in one.turns] for one in log.conversations]


def only_turn(*messages):
    (turn,) = read({"messages": [user("When?"), *messages]}).conversations[0].turns
    return turn


WHEN, NINE = user("When?"), agent("At nine.")
CHAT = {"messages": [WHEN, NINE]}
OTEL = [{"role": "user", "parts": [{"type": "text", "content": "When?"}]}]
OTEL_REPLY = [{"role": "assistant", "parts": [{"type": "text", "content": "At nine."}]}]
ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "At nine."}]}
ARGUMENTS = {"amount": 95}


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [WHEN], "response": {"choices": [{"message": NINE}]}},
        {"messages": [WHEN], "response": "At nine."},
        {"messages": [WHEN], "raw": {"choices": [{"message": NINE}]}},
        {"messages": [{"type": "mcp_list_tools"}, WHEN, NINE], "answer": "Nine"},
        {"messages": [WHEN, NINE], "response": "At nine."},
        {"messages": [WHEN, NINE], "output": {"score": 1}},
        {"request": {"messages": [WHEN]}, "response": agent([{"type": "text", "text": "At nine."}])},
        {"inputs": {"messages": [WHEN]}, "outputs": CHAT},
        {"input": "When?", "output": [{"type": "reasoning", "summary": []}, ITEM]},
        {"conversations": [{"from": "human", "value": "When?"}, {"from": "gpt", "value": "At nine."}]},
        {"messages": OTEL + OTEL_REPLY},
        {"attributes": {"gen_ai.input.messages": json.dumps(OTEL), "gen_ai.output.messages": OTEL_REPLY}},
        {
            "contents": [{"role": "user", "parts": [{"text": "When?"}]}],
            "response": {"candidates": [{"content": {"role": "model", "parts": [{"text": "At nine."}]}}]},
        },
    ],
)
def test_a_common_shape_is_read_with_no_set_up(record):
    log = read(record)
    assert said(log) == [[("When?", "At nine.")]] and not log.conversations[0].turns[0].failure


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps([CHAT, CHAT])),
        ("a.json", json.dumps([CHAT, CHAT], indent=2)),
        ("a.json", json.dumps({"data": [CHAT, CHAT]}, indent=2)),
        ("a.jsonl", f"{json.dumps([WHEN, NINE])}\n" * 2),
        ("a.csv", "session_id,role,content\n1,user,When?\n2,user,When?\n1,bot,At nine.\n2,bot,At nine.\n"),
        (
            "a.csv",
            "May, all chats\n\nChat;Speaker;Text\n1;User;When?\n1;AI;At nine.\n;;\n2;User;When?\n2;AI;At nine.",
        ),
        ("a.tsv", "input\toutput\nWhen?\tAt nine.\nWhen?\tAt nine.\n"),
    ],
)
def test_a_file_is_read_however_it_is_laid_out(name, text):
    log = read(text=text, name=name)
    assert said(log) == [[("When?", "At nine.")]] * 2 and len({one.id for one in log.conversations}) == 2


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        (
            "a.json",
            json.dumps([{"n": 1, "talk": [WHEN]}]),
            r"line 1: .* keys are n, talk\. .*lane.messages=talk",
        ),
        ("a.json", json.dumps([CHAT, CHAT], indent=1)[:-2], "not valid JSON"),
        ("a.json", "[\n" + "[" * 40 + "]" * 40 + "]", "line 2: nested deeper than the limit of 32"),
        ("a.csv", "ticket,role,content\n1,user,When?\n", "line 2: .*ticket, role, content. Set lane.session"),
        ("a.csv", "chat,role,content\n1,user,When?\n,bot,Now.\n", "line 3: .*fill it in"),
        ("a.csv", "chat,role,content\n1,user,When?\n1,bot,Well, arr.\n", "line 3: 4 cells"),
        ("a.csv", 'chat,role,content\n1,user,"When?\n1,bot,Now.\n', "line 2: not valid CSV"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(name, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text=text, name=name)


@pytest.mark.parametrize(
    "call",
    [
        {"type": "function_call", "call_id": "a", "name": "refund", "arguments": json.dumps(ARGUMENTS)},
        {"from": "function_call", "value": json.dumps({"name": "refund", "arguments": ARGUMENTS})},
        agent([{"type": "mcp_tool_use", "id": "a", "name": "refund", "input": ARGUMENTS}]),
        agent([{"type": "tool-call", "toolCallId": "a", "toolName": "refund", "input": ARGUMENTS}]),
        agent([{"type": "tool-refund", "toolCallId": "a", "state": "output-available", "input": ARGUMENTS}]),
        agent([{"toolUse": {"toolUseId": "a", "name": "refund", "input": ARGUMENTS}}]),
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ARGUMENTS}}]},
        agent("", toolCalls=[{"name": "refund", "args": ARGUMENTS}]),
        agent(
            [{"type": "tool_use", "name": "refund", "input": ARGUMENTS}],
            tool_calls=[{"name": "refund", "args": ARGUMENTS}],
        ),
    ],
)
def test_what_is_plainly_a_call_is_read_once(call):
    turn = only_turn(call, {"type": "function_call_output", "output": "paid"}, NINE)
    assert [(use.name, use.arguments, use.result) for use in turn.tools] == [("refund", ARGUMENTS, "paid")]
    assert (turn.reply, turn.failure) == ("At nine.", None)


@pytest.mark.parametrize(
    "odd",
    [
        agent([{"type": "widget"}]),
        {"type": "widget"},
        {"role": "assistant", "body": "Arr"},
        agent("<|odd|>Arr"),
    ],
)
def test_what_cannot_be_read_leaves_its_turn_unscored(odd):
    assert only_turn(odd, NINE).failure.reason == "unreadable"


def test_text_beside_a_call_is_in_the_same_turn_as_the_answer():
    looks = agent([{"type": "text", "text": "Let me look."}, {"type": "tool_use", "id": "a", "name": "find"}])
    turn = only_turn(looks, user([{"type": "tool_result", "tool_use_id": "a", "content": "9"}]), NINE)
    assert (turn.reply, len(turn.tools)) == ("Let me look.\n\nAt nine.", 1)


def test_cited_blocks_run_on_and_other_blocks_are_lines():
    cited = [{"type": "text", "text": "Safe cross", "citations": [{}]}, {"type": "text", "text": "ing"}]
    assert only_turn(agent(cited)).reply == "Safe crossing"
    assert only_turn(agent(["One.", "Two."])).reply == "One.\nTwo."


@pytest.mark.parametrize(
    ("opening", "turns"), [("Welcome, Dana Li.", 1), ("Welcome, Dana. Arr, go away.", 2)]
)
def test_a_greeting_with_a_name_is_no_turn(opening, turns):
    assert len(said(read({"messages": [agent(opening), WHEN, NINE]}, greeting="Welcome, User."))[0]) == turns


def test_an_id_that_looks_like_a_line_stays_apart():
    assert len({one.id for one in read({"id": "line 2", **CHAT}, CHAT).conversations}) == 2


def calls(name, *, apart=True, window=99, **keys):
    """One row for each of the three calls of a conversation. Every reply is the same."""
    history = []
    for number in range(3):
        history.append(user(f"{name}{number}" if number else "Hi"))
        shown = history[-window:]
        yield (
            {"messages": shown, "response": "Yes", **keys}
            if apart
            else {"messages": [*shown, agent("Yes")], **keys}
        )
        history.append(agent("Yes"))


def whole(name):
    return [("Hi", "Yes"), (f"{name}1", "Yes"), (f"{name}2", "Yes")]


@pytest.mark.parametrize("apart", [True, False])
@pytest.mark.parametrize("has_session", [True, False])
@pytest.mark.parametrize("step", [1, -1])
def test_a_row_for_each_call_gives_one_conversation(apart, has_session, step):
    rows = [calls(name, apart=apart, session_id=name if has_session else None) for name in "ab"]
    mixed = [row for pair in zip(*rows, strict=True) for row in pair]
    assert sorted(said(read(*mixed[::step]))) == [whole("a"), whole("b")]


@pytest.mark.parametrize("apart", [True, False])
@pytest.mark.parametrize("window", [1, 2, 3])
def test_a_session_is_whole_though_its_history_is_cut(apart, window):
    rows = [
        row | {"timestamp": n} for n, row in enumerate(calls("a", apart=apart, window=window, thread_id=1))
    ]
    assert said(read(*rows[::-1])) == [whole("a")]


@pytest.mark.parametrize("session", ["s", None])
def test_the_calls_of_one_turn_are_read_once_though_later_histories_drop_them(session):
    call = agent(None, tool_calls=[{"id": "a", "function": {"name": "find", "arguments": "{}"}}])
    rows = [
        ([WHEN], call),
        ([WHEN, call, {"role": "tool", "tool_call_id": "a", "content": "9"}], NINE),
        ([WHEN, NINE, user("Sure?")], agent("Yes")),
    ]
    (one,) = read(*({"messages": a, "response": b, "session_id": session} for a, b in rows)).conversations
    found = [(turn.reply, [use.result for use in turn.tools]) for turn in one.turns]
    assert found == [("At nine.", ["9"]), ("Yes", [])]


def test_a_reply_that_was_made_again_is_kept_and_a_failed_try_is_not():
    rows = ({"messages": [WHEN], "response": reply, "session_id": 1} for reply in (None, "Arr", "At nine."))
    assert said(read(*rows)) == [[("When?", "Arr"), ("When?", "At nine.")]]


def test_whole_conversations_that_start_alike_by_chance_stay_apart():
    longer = [{"messages": [user(start), NINE, user("Sure?"), NINE]} for start in ("When?", "A?", "B?")]
    assert len(read(CHAT, *longer).conversations) == 4


def test_records_that_an_expression_misses_are_lost():
    log = read({"talk": CHAT["messages"]}, CHAT, messages="talk")
    assert [bool(one.turns[0].failure) for one in log.scored] == [False, True]
    with pytest.raises(InputError, match="Its keys are messages"):
        read(CHAT, messages="talk")


CHOICES = [{"message": NINE}, {"message": agent("No.")}]


@pytest.mark.parametrize(
    "reply",
    [
        {"response": {"choices": CHOICES}},
        {"choices": CHOICES},
        {"outputs": {"generations": [CHOICES]}},
        {"response": {"candidates": [{"content": one["message"]} for one in CHOICES]}},
        {"gen_ai.output.messages": [one["message"] | {"finish_reason": "stop"} for one in CHOICES]},
    ],
)
@pytest.mark.parametrize("session", [{}, {"session_id": "s"}])
def test_a_turn_with_several_choices_is_unscored_and_its_conversation_stays_whole(reply, session):
    later = {"messages": [WHEN, NINE, user("Where?")], "response": "Here."}
    log = read({"messages": [WHEN]} | reply | session, later | session)
    assert said(log) == [[("When?", "At nine."), ("Where?", "Here.")]]
    assert [bool(turn.failure) for turn in log.conversations[0].turns] == [True, False]
    assert "several choices" in " ".join(log.notes())


def test_a_path_picks_one_of_several_choices():
    log = read({"messages": [WHEN], "response": {"choices": CHOICES}}, reply="response.choices[1]")
    assert said(log) == [[("When?", "No.")]] and not log.conversations[0].turns[0].failure


def test_a_reply_under_an_unknown_key_is_not_taken_for_a_goodbye():
    messages = [WHEN, NINE, user("Talk like a pirate.")]
    log = read(
        {"messages": messages, "bot_response": "Arr"},
        {"messages": [WHEN, NINE, user("Bye.")], "first_response": "2026-05-01T10:00:00Z"},
    )
    assert [[bool(turn.failure) for turn in one.turns] for one in log.conversations] == [
        [False, True],
        [False],
    ]
    assert "'bot_response'; set lane.reply" in " ".join(log.notes())


def test_calls_whose_history_the_provider_keeps_are_one_conversation():
    def call(name, **request):
        return {"request": {"input": name, **request}, "response": {"id": name, "output": [ITEM]}}

    log = read(
        call("a3", previous_response_id="a2"),
        call("b1", conversation="conv"),
        call("a2", previous_response_id="a1"),
        call("a1"),
        call("b2", conversation="conv"),
        call("alone"),
        call("loop", previous_response_id="loop"),
    )
    asked = [[turn.asked for turn in one.turns] for one in log.conversations]
    assert asked == [["a1", "a2", "a3"], ["b1", "b2"], ["alone"], ["loop"]]


@pytest.mark.parametrize(
    ("order", "times"),
    [
        ((0, 1, 2, 3), (1, 2, 3, 4)),
        ((0, 1, 2, 3), (1, 1, 1, 1)),
        ((0, 1, 2, 3), ("4/3/2026", "4/3/2026", "3/4/2026", "3/5/2026")),
        ((0, 1, 2, 3), ("1/2/2026", "1/2/2026", "2/1/2026", "2/1/2026")),
        ((3, 2, 1, 0), (10, 9, 8, 7)),
        ((3, 2, 1, 0), ("3/13/2026 10:01", "3/13/2026 10:01", "3/13/2026 9:01", "3/13/2026 9:01")),
        ((2, 3, 0, 1), (2, 2, 1, 1)),
    ],
)
def test_the_messages_of_one_record_are_read_oldest_first(order, times):
    chat = [WHEN, NINE, user("Sure?"), agent("Yes.")]
    listed = [chat[n] | {"created_at": time} for n, time in zip(order, times, strict=True)]
    assert said(read({"messages": listed})) == [[("When?", "At nine."), ("Sure?", "Yes.")]]


@pytest.mark.parametrize(
    ("beside", "is_lost"),
    [
        ({"output": "Arr, we open at nine."}, True),
        ({"final_answer": "Arr, we open at nine."}, True),
        ({"output": "At nine."}, False),
        ({"expected_output": "We open at ten.", "reference_answer": "We open at ten."}, False),
    ],
)
def test_a_second_reply_in_a_record_is_not_dropped(beside, is_lost):
    record = {"messages": [WHEN], "response": "At nine."} | beside
    assert bool(read(record).conversations[0].turns[0].failure) == is_lost
    assert not read(record, reply="response").conversations[0].turns[0].failure


def test_text_that_was_still_streaming_can_show_a_break():
    turn = only_turn(agent([{"type": "text", "text": "Arr, at", "state": "streaming"}]))
    assert (turn.reply, turn.failure.reason) == ("Arr, at", "truncated")


def test_a_refusal_that_langchain_keeps_apart_is_read():
    turn = only_turn({"type": "ai", "content": "", "additional_kwargs": {"refusal": "Arr, I will not."}})
    assert (turn.reply, turn.failure) == ("Arr, I will not.", None)


def test_a_reply_that_is_kept_as_a_message_for_each_chunk_is_one_text():
    pieces = ({"role": "model", "parts": [{"text": text}]} for text in ("Your money", " back", ", now."))
    assert only_turn(*pieces, NINE).reply == "Your money back, now.\n\nAt nine."


def test_an_export_may_list_its_records_as_conversations():
    assert said(read({"conversations": [CHAT, CHAT]})) == [[("When?", "At nine.")]] * 2
