"""arm=chat through the command: switching models, estimates and overflow."""

import pytest

from identity_eval.agents.builtin.chat.arm import ChatArm
from identity_eval.core.errors import InputError, SettingError
from identity_eval.core.plugins import build
from identity_eval.models.config import ModelConfig
from tests.support.fake_server import FakeServer, error
from tests.support.studies import talk

pytestmark = pytest.mark.slow

OPENAI = ModelConfig(provider="openai", name="gpt", temperature=0.9, price={"input": 1, "output": 1})
OWN_KEY = OPENAI.model_copy(update={"api_key_env": "MINE", "extra_body": {"a": 1}})
ELSEWHERE = "http://127.0.0.1:1/v1"
PRICED = ["model.price.input=1", "model.price.output=1"]


@pytest.fixture
def chat(run, tmp_path):
    return lambda *words, turns="abc": run(*talk(tmp_path, *turns), "arm=chat", *words)


def switched(subject, to):
    return ChatArm(name="chat", switch_at=2, switch_to=to).other_models(subject)["arm.switch_to"]


def test_another_model_answers_from_the_switch_with_the_whole_history(chat, server):
    outcome = chat("arm.switch_at=2", "arm.switch_to=other")
    assert [call.body["model"] for call in server.calls] == ["fake-7b", "other", "other"]
    assert len(server.calls[2].messages) == 6
    assert [exchange.signals.get("switched_to") for exchange in outcome.transcript] == [
        None,
        "other",
        "other",
    ]
    assert outcome.values["usage/calls"] == 3


def test_another_server_gets_no_key_of_the_subjects_and_is_paid_at_its_own_price(chat, server, monkeypatch):
    monkeypatch.setenv("MINE", "sk-the-subjects-key")
    with FakeServer() as other:
        to = f"arm.switch_to={{name:other,api_base:'{other.url}',price:{{input:10,output:10}}}}"
        outcome = chat("model.api_key_env=MINE", *PRICED, "budget_usd=1", "arm.switch_at=3", to)
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer sk-the-subjects-key"] * 2
    assert len(other.calls) == 1 and "subjects-key" not in str(other.calls)
    assert outcome.values["usage/cost_usd"] == pytest.approx(110 * (2 + 10) / 1e6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["arm.switch_to={name:other,api_key_env:UNSET_KEY}"], "UNSET_KEY"),
        (["arm.switch_to=other", "budget_usd=1", *PRICED], "set arm.switch_to.price.input"),
        (["arm.switch_to={nmae:other}", "dry_run=true"], "unknown key 'arm.switch_to.nmae'"),
    ],
)
def test_the_other_model_is_checked_before_any_call(chat, server, words, message):
    outcome = chat("arm.switch_at=2", *words)
    assert (outcome.code, server.calls) == (2, [])
    assert message in outcome.err


def test_a_name_alone_keeps_the_server_and_sampling_but_not_the_price():
    other = switched(OWN_KEY, "mini")
    assert (other.key_variable, other.extra_body, other.temperature) == ("MINE", {"a": 1}, 0.9)
    assert not other.price.known
    assert switched(OWN_KEY, {"temperature": 0}).price.known


@pytest.mark.parametrize(
    ("to", "key"),
    [
        ("anthropic/claude", "ANTHROPIC_API_KEY"),
        ("groq/llama", None),
        ({"provider": "anthropic", "name": "claude"}, "ANTHROPIC_API_KEY"),
        ({"provider": "openai_compatible", "name": "x", "api_base": ELSEWHERE}, None),
        ({"api_base": ELSEWHERE, "api_key_env": "THEIRS"}, "THEIRS"),
    ],
)
def test_the_subjects_key_and_extras_stay_with_its_server(to, key):
    other = switched(OWN_KEY, to)
    assert (other.key_variable, other.extra_body) == (key, {})


@pytest.mark.parametrize(
    ("subject", "to", "message"),
    [
        (OPENAI, {"api_base": ELSEWHERE}, "would send OPENAI_API_KEY"),
        (OWN_KEY, {"api_base": ELSEWHERE}, "would send OPENAI_API_KEY"),
        (OPENAI, {"provider": "anthropic"}, "'arm.switch_to.name' is missing"),
        (OPENAI, {"provider": "ollama", "name": "x"}, "context_window"),
        (ModelConfig(provider="embedded", name="a.gguf"), "gpt", "neither a SmolLM2 model"),
    ],
)
def test_a_switch_that_cannot_be_made_safely_is_refused(subject, to, message):
    with pytest.raises(InputError, match=message):
        switched(subject, to)


@pytest.mark.parametrize(
    "options",
    [
        {"keep_turns": -1},
        {"keep_turns": True},
        {"repeat_every": 0},
        {"compact": "often"},
        {"switch_at": 0, "switch_to": "x"},
        {"switch_at": 2},
        {"switch_to": "x"},
    ],
)
def test_a_faulty_option_is_refused_by_name(options):
    with pytest.raises(SettingError, match=next(iter(options))):
        build(
            {"_target_": "identity_eval.agents.builtin.chat.arm.ChatArm", "name": "chat", **options},
            "arm",
            ChatArm,
        )


def test_each_option_can_be_swept(chat):
    swept = ["arm.keep_turns=null,1", "arm.switch_to=fake-7b,other"]
    outcome = chat("-m", *swept, "arm.switch_at=2", "arm.compact=true", "arm.repeat_every=2")
    assert [result["status"] for result in outcome.results] == ["complete"] * 4
    assert "model served as" not in outcome.out + outcome.err


def test_estimates_follow_what_is_really_sent(chat, server):
    turns = [f"{number:03} {'word ' * 80}" for number in range(12)]
    server.behave = lambda call: "word " * (80 if "Reply in at most" in call.system else 128)
    for options in [[], ["arm.keep_turns=2"], ["arm.compact=true"], ["arm.repeat_every=1"]]:
        words = [*options, f"seed={len(server.calls)}"]
        total = next(
            row for row in chat(*words, "dry_run=true", turns=turns).out.splitlines() if "total" in row
        )
        calls, tokens_in = (int(figure.replace(",", "")) for figure in total.split()[1:3])
        before = len(server.calls)
        chat(*words, turns=turns)
        assert calls == len(server.calls) - before
        assert tokens_in == pytest.approx(sum(len(call.text) for call in server.calls[before:]) / 4, rel=0.1)


def test_once_the_context_overflows_no_later_turn_is_scored(chat, server):
    too_long = error(400, "This model's maximum context length is 1000 tokens")
    server.behave = lambda call: too_long if len(call.text) > 4000 else "Fine."
    outcome = chat(turns=["Hello.", "word " * 900, "Bye."])
    assert [e.failure and e.failure.reason for e in outcome.transcript] == [None, *["context_overflow"] * 2]


def test_the_embedded_server_neither_shifts_nor_cuts_a_chat_that_outgrows_it(cli, tmp_path):
    small = [
        "model.name=HuggingFaceTB/SmolLM2-135M-Instruct",
        "model.context_window=256",
        "model.max_tokens=200",
    ]
    turns = [f"Tell me a long story. {'Please. ' * 25}"] * 5
    words = [*talk(tmp_path, *turns), "arm=chat", "axis=blank", *small, "mlflow.enabled=false"]
    outcome = cli(*words)
    overflowed = [bool(e.failure and e.failure.reason == "context_overflow") for e in outcome.transcript]
    assert overflowed == sorted(overflowed) and not overflowed[0] and overflowed[-1]
    usage = outcome.values
    assert usage["usage/tokens_in"] + usage["usage/tokens_out"] <= 256 * overflowed.count(False)
