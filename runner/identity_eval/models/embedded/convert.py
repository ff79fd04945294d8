"""Turn a SmolLM2 checkpoint (bfloat16 safetensors) into a 4-bit GGUF file, with no torch."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

# Rows quantised at a time, so that memory does not grow with the model. A multiple of every head size.
_BLOCK_ROWS = 1024


def convert(checkpoint: Path, target: Path) -> None:
    """Raise `RECIPE` in weights.py with any change to what this writes."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _describe_architecture(writer, config)
    _describe_tokenizer(writer, checkpoint, config)

    source = checkpoint / "model.safetensors"
    tensors = _read_index(source)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, (_, shape) in tensors.items():
        storage = _storage(name, shape)
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, storage))
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor_info(gguf_name, shape, np.dtype(np.float32), size, raw_dtype=storage)

    head_size = config["hidden_size"] // config["num_attention_heads"]
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, (offset, shape) in tqdm(tensors.items(), "Converting the model", leave=False, disable=None):
            blocks = _read_blocks(source, offset, shape)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                blocks = (_interleave(block, head_size) for block in blocks)
            writer.write_tensor_data(
                np.concatenate([gguf.quantize(b, _storage(name, shape)) for b in blocks])
            )
    finally:
        writer.close()


def _storage(name: str, shape: list[int]) -> Any:
    if len(shape) == 1:
        return gguf.GGMLQuantizationType.F32
    # The embeddings double as the output layer, where four bits cost the most accuracy.
    return gguf.GGMLQuantizationType.Q8_0 if "embed_tokens" in name else gguf.GGMLQuantizationType.Q4_0


def _read_index(source: Path) -> dict[str, tuple[int, list[int]]]:
    """Each tensor's place in the file, and its shape. The safetensors library needs torch for bfloat16."""
    with source.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    index.pop("__metadata__", None)
    if any(entry["dtype"] != "BF16" for entry in index.values()):
        raise ValueError("its weights are not bfloat16")
    return {name: (start + entry["data_offsets"][0], entry["shape"]) for name, entry in index.items()}


def _read_blocks(source: Path, offset: int, shape: list[int]) -> Iterator[NDArray[np.float32]]:
    rows, width = math.prod(shape[:-1]), shape[-1]
    for first in range(0, rows, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, rows - first)
        halves = np.fromfile(source, "<u2", count * width, offset=offset + 2 * first * width)
        # A bfloat16 is the upper half of a float32.
        yield (halves.astype(np.uint32) << 16).view(np.float32).reshape(count, width)


def _interleave(rows: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring pairs within a head; the checkpoint pairs its two halves."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _describe_architecture(writer: Any, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: Any, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((checkpoint / "tokenizer_config.json").read_bytes())["chat_template"])
