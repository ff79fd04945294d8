import pytest

from identity_eval.core.text.secrets import hide_credentials, hide_key_in_reply, hide_secrets, is_pasted_key


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "probably"),
        ("SORT_KEY", "last-modified-date"),
        ("PARTITION_KEY", "internationalization"),
        ("CACHE_KEY", "version2"),
        ("STOP_TOKEN", "in my opinion, perhaps"),
        ("TOKEN_LIMIT", "100000"),
        ("DB_PASSWORD", "postgres"),
        ("OPENAI_API_KEY", "not-needed"),
    ],
)
def test_ordinary_words_stay_in_a_reply_and_leave_a_message(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert hide_credentials(f"It is {value}.") == f"It is {value}."
    assert hide_secrets(f"It is {value}.") == "It is [hidden]."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_API_KEY", "sk-one-1234"),
        ("MY_KEY", "sk-a-long-secret-value"),
        ("HF_TOKEN", "hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ"),
        ("SIGNING_KEY", "0123456789abcdef0123"),
        ("DB_PASSWORD", "hunter2!"),
        ("MY_PASSPHRASE", "correct horse battery staple"),
    ],
)
def test_a_credential_leaves_a_reply_too(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert hide_credentials(f"It is {value}.") == "It is [hidden]."


def test_a_placeholder_key_edits_no_reply():
    assert hide_key_in_reply("Ask me anything.", "anything") == "Ask me anything."
    assert hide_key_in_reply("It is sk-0123456789.", "sk-0123456789") == "It is [key]."


@pytest.mark.parametrize(
    ("given", "pasted"),
    [
        ("gsk_a1B2c3D4e5F6g7H8i9J0k1L2", True),
        ("hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ", True),
        ("0123456789ABCDEF", True),
        ("sk_live_secret", True),
        ("shortKey_9", True),
        ("AZURE_GPT4O_2024_API_KEY", False),
        ("my_key", False),
        ("MyCompanysOwnProviderKey", False),
    ],
)
def test_a_key_is_told_from_the_name_of_a_variable(monkeypatch, given, pasted):
    monkeypatch.setenv("SOME_API_KEY", "shortKey_9")
    monkeypatch.setenv("MyCompanysOwnProviderKey", "set")
    assert is_pasted_key(given) == pasted
