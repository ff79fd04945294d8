"""Lists the Hugging Face models that can be converted, and how their families differ."""

import re
from dataclasses import dataclass

DEFAULT_JUDGE = "HuggingFaceTB/SmolLM3-3B"

# SmolLM3's own template prints today's date and reasons at length. This is its form without either.
_CHATML_WITHOUT_THINKING = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)


@dataclass(frozen=True)
class Family:
    """Describes how to convert one family of models.

    `architecture` and `pre_tokenizer` are llama.cpp's names. If `chat_template` is None, the model's own is
    used.
    """

    architecture: str
    pre_tokenizer: str
    weight_files: tuple[str, ...]
    chat_template: str | None = None

    @property
    def files(self) -> tuple[str, ...]:
        return ("config.json", "tokenizer.json", "tokenizer_config.json", *self.weight_files)


_SMOLLM2 = Family("llama", "smollm", ("model.safetensors",))
_SMOLLM3 = Family(
    "smollm3",
    "smaug-bpe",
    ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
    _CHATML_WITHOUT_THINKING,
)

# Gigabytes to download, and to keep.
_SIZES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": (0.3, 0.1),
    "HuggingFaceTB/SmolLM2-360M-Instruct": (0.7, 0.2),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": (3.4, 1.0),
    DEFAULT_JUDGE: (6.2, 1.9),
}


def family_of(name: str) -> Family | None:
    """Return a model's family, or None if this package does not convert it."""
    if re.fullmatch(r"HuggingFaceTB/SmolLM2-[\w.]+-Instruct", name):
        return _SMOLLM2
    return _SMOLLM3 if name == DEFAULT_JUDGE else None


def is_subject_only(name: str) -> bool:
    """Return whether the model is known to be too small to be a judge."""
    return family_of(name) is _SMOLLM2


def size_notice(name: str) -> str:
    """Return a sentence on the model's download and disk size, or an empty string if they are unknown."""
    if name not in _SIZES:
        return ""
    download, kept = _SIZES[name]
    return f"It downloads {download} GB and keeps {kept} GB."
