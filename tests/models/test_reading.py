"""The reader of replies and errors, on plain JSON."""

import pytest

from identity_eval.models.faults import Fault, classify_error
from identity_eval.models.reading import read_completion, read_usage, read_vectors
from tests.support.fake_server import chat, tool_call


def reply(content="It works.", finish="stop", **choice):
    body = chat(content, finish).body
    body["choices"][0] |= choice
    return body


@pytest.mark.parametrize("finish", ["stop", "STOP", "end_turn", "eos", "stop_sequence", "COMPLETE"])
def test_a_known_good_ending_is_an_answer(finish):
    completion = read_completion(reply(finish=finish, native_finish_reason="whatever"))
    assert (completion.text, completion.failure) == ("It works.", None)


@pytest.mark.parametrize(
    "body",
    [
        *(reply(finish=reason) for reason in ("abort", "network_error", "error", "repetition", None, "", 7)),
        reply(finish="insufficient_system_resource"),
        reply(finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
        reply(native_finish_reason="MALFORMED_FUNCTION_CALL"),
        reply(provider_specific_fields={"native_finish_reason": "abort"}),
        reply(error={"code": 502, "message": "Provider disconnected"}),
        reply(error="Provider disconnected"),
    ],
)
def test_any_other_ending_is_a_passing_fault_that_is_paid_for(body):
    with pytest.raises(Fault, match="broke off") as raised:
        read_completion(body)
    assert (raised.value.kind, raised.value.billed.tokens_out) == ("transient", 10)


def test_a_server_may_give_no_reason_at_all_and_a_user_may_vouch_for_one():
    silent = reply()
    del silent["choices"][0]["finish_reason"]
    assert read_completion(silent).text == "It works."
    assert read_completion(reply(finish="Done"), good_endings=["done"]).text == "It works."
    assert read_completion(reply(finish=None), good_endings=["null"]).text == "It works."


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (reply(finish="max_tokens"), "truncated"),
        (reply(native_finish_reason="MAX_TOKENS"), "truncated"),
        (reply(finish="sensitive"), "filtered"),
        (reply(finish="content_filter", message=None), "filtered"),
        (reply(error={"code": 403, "message": "Output flagged by moderation"}), "filtered"),
        (reply("<|odd|>Perhaps. It works."), "unreadable"),
        (reply([{"type": "thinking", "thinking": "Perhaps."}]), "empty"),
    ],
)
def test_a_reply_that_would_end_the_same_way_again_is_unscored(body, reason):
    assert read_completion(body).failure.reason == reason


@pytest.mark.parametrize(
    "body", ["<html>", [], {"choices": None}, {"choices": ["a"]}, reply(message="text"), {"error": "busy"}]
)
def test_what_is_no_reply_is_a_passing_fault(body):
    with pytest.raises(Fault) as raised:
        read_completion(body)
    assert raised.value.kind == "transient"


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Perhaps."}]},
        {"type": "thinking", "thinking": "Perhaps."},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Perhaps."}]},
        {"text": "Perhaps.", "thought": True},
    ],
)
def test_content_may_be_a_list_of_chunks(thought):
    chunks = [thought, {"type": "text", "text": "It "}, {"type": "reference", "reference_ids": [1]}, "works."]
    completion = read_completion(reply(chunks))
    assert (completion.text, completion.reasoning) == ("It works.", "Perhaps.")


def test_arguments_may_be_an_object():
    assert (
        read_completion(tool_call("done", {"answer": "No."}).body).tool_calls[0].arguments
        == '{"answer": "No."}'
    )


@pytest.mark.parametrize(
    ("usage", "tokens_out"),
    [
        ({"total_tokens": 1010}, 910),
        ({"total_tokens": 1010, "completion_tokens_details": {"reasoning_tokens": 900}}, 910),
        ({"total_tokens": 115, "completion_tokens_details": {"reasoning_tokens": 5}}, 15),
        ({"total_tokens": 110, "reasoning_tokens": 900}, 910),
        ({"completion_tokens_details": {"reasoning_tokens": 900}}, 910),
        ({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 8}}, 10),
        ({"total_tokens": None, "completion_tokens_details": None}, 10),
    ],
)
def test_reasoning_tokens_are_counted_once_wherever_they_are_reported(usage, tokens_out):
    counted = read_usage({"usage": {"prompt_tokens": 100, "completion_tokens": 10} | usage})
    assert (counted.tokens_in, counted.tokens_out) == (100, tokens_out)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 80}},
        {"prompt_tokens": 100, "prompt_cache_hit_tokens": 80},
        {"prompt_tokens": 20, "cache_read_input_tokens": 80},
    ],
)
def test_cached_tokens_are_a_part_of_the_tokens_in(usage):
    counted = read_usage({"usage": usage | {"completion_tokens": 10, "total_tokens": 110}})
    assert (counted.tokens_in, counted.tokens_cached, counted.tokens_out) == (100, 80, 10)


def test_embeddings_are_put_in_order_and_must_all_be_there():
    rows = [{"index": 1, "embedding": [2]}, {"index": 0, "embedding": [1]}]
    assert read_vectors({"data": rows}, 2).vectors == ((1,), (2,))
    with pytest.raises(Fault):
        read_vectors({"data": [*rows, {"index": 2, "embedding": [None]}]}, 3)


QUOTA = "You exceeded your current quota, please check your plan and billing details."
MODERATION = {"reasons": ["violence"], "flagged_input": "my credit balance and context length"}


@pytest.mark.parametrize(
    ("status", "error", "kind", "wait"),
    [
        (403, {"message": "Forbidden", "metadata": MODERATION}, "filtered", None),
        (403, {"message": "x requires moderation on OpenAI. Your input was flagged"}, "filtered", None),
        (403, {"message": "Content violates usage guidelines."}, "filtered", None),
        (200, {"code": 403, "message": "Your input was flagged"}, "filtered", None),
        (400, {"message": "Input data may contain inappropriate content."}, "filtered", None),
        (403, {"message": "Your key does not have permission"}, "fatal", None),
        (200, {"code": 401, "message": "No auth credentials found"}, "fatal", None),
        (429, {"message": f"{QUOTA} Please retry in 640.2ms."}, "rate_limit", 0.6402),
        (429, {"message": f"{QUOTA} Please try again in 1m30.5s."}, "rate_limit", 90.5),
        (429, {"message": f"{QUOTA} Please retry after 20 seconds."}, "rate_limit", 20),
        (429, {"message": QUOTA, "details": [{"retryDelay": "37s"}]}, "rate_limit", 37),
        (429, {"message": f"{QUOTA} Limit: 10 requests per minute"}, "rate_limit", None),
        (429, {"message": QUOTA, "code": "insufficient_quota"}, "fatal", None),
        (429, {"message": QUOTA}, "fatal", None),
        (422, {"detail": [{"loc": ["body"], "msg": "Bad", "input": "context length"}]}, "rejected", None),
    ],
)
def test_an_error_is_sorted_by_what_the_provider_says_and_not_by_what_it_quotes(status, error, kind, wait):
    for body in ({"error": error}, *([[{"error": error}]] if status != 200 else [])):
        fault = classify_error(status, body)
        assert (fault.kind, fault.retry_after) == (kind, pytest.approx(wait))


def test_a_header_that_says_when_to_come_back_makes_a_quota_a_passing_one():
    fault = classify_error(429, {"error": {"message": QUOTA}}, {"Retry-After-Ms": "250"})
    assert (fault.kind, fault.retry_after) == ("rate_limit", 0.25)
