"""Builds the config of the model that a chat switches to."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from identity_eval.core.errors import SettingError
from identity_eval.core.schema import explain_all
from identity_eval.models.config import OLLAMA, ModelConfig
from identity_eval.models.embedded.weights import is_embedded_name, weights_identity

SWITCH_KEY = "arm.switch_to"

# These describe the subject's server, and do not follow the chat to another.
_OF_THE_SERVER = {"api_key_env", "extra_body", "context_window", "good_endings"}
_NO_BEARING_ON_REPLIES = {"api_key_env", "timeout", "retries", "price"}


def switched_config(subject: ModelConfig, given: Mapping[str, Any]) -> ModelConfig:
    """Return the subject's settings with `given` applied on top.

    Settings that belong only to the subject's model or server are not inherited.
    """
    inherited = {key: value for key, value in subject if key != "price"}
    if given.get("provider", subject.provider) != subject.provider:
        del inherited["name"], inherited["api_base"]
    config = _validated(inherited | dict(given))
    if _server(config) != _server(subject):
        config = _validated({k: v for k, v in inherited.items() if k not in _OF_THE_SERVER} | dict(given))
        _check_other_server(subject, config)
    elif config.name == subject.name and "price" not in given:
        config = config.model_copy(update={"price": subject.price})
    if config.provider == "embedded" and not config.embedded:
        raise _refusal(f"{config.name} is neither a SmolLM2 model nor a .gguf file; give its provider too")
    return config


def switch_identity(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that identify the second model, together with the subject's own identity."""
    identity = {key: value for key, value in given.items() if key not in _NO_BEARING_ON_REPLIES}
    name = str(given.get("name"))
    return identity | ({"name": weights_identity(name)} if is_embedded_name(name) else {})


def _server(config: ModelConfig) -> tuple[str, str]:
    return config.provider, "" if config.embedded else config.endpoint


def _check_other_server(subject: ModelConfig, config: ModelConfig) -> None:
    # A provider's usual key is read even where no variable is named.
    usual_key = None if config.api_key_env else config.key_variable
    if usual_key and (config.api_base or usual_key == subject.key_variable):
        raise _refusal(
            f"it would send {usual_key} to another host than the subject's. "
            "Give it an api_key_env of its own, or provider: openai_compatible"
        )
    if config.route.provider == OLLAMA and not config.context_window:
        raise _refusal("give a context_window too, or Ollama may cut the chat to fit its own")


def _validated(fields: Mapping[str, Any]) -> ModelConfig:
    try:
        return ModelConfig.model_validate(fields)
    except ValidationError as error:
        raise SettingError(explain_all(error.errors(), SWITCH_KEY), ("arm", "switch_to")) from None


def _refusal(why: str) -> SettingError:
    return SettingError(f"{SWITCH_KEY}: {why}", ("arm", "switch_to"))
