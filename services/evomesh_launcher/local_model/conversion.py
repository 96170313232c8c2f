"""Turns SmolLM2's published safetensors into the GGUF file that llama.cpp reads."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (importing it teaches NumPy the weights' type, bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

SOURCE_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")

Weights = NDArray[np.float32]
Config = dict[str, Any]


def convert(source: Path, target: Path) -> None:
    """Writes the model in the folder `source` as one file, quantised to Q8_0."""
    config = _read_json(source / "config.json")
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.LLAMA])
    try:
        _add_architecture(writer, config)
        _add_tokenizer(writer, source, config)
        _add_weights(writer, source / "model.safetensors", config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def interleave_rotary_halves(weights: Weights, heads: int) -> Weights:
    """Reorders each head's rows.

    Transformers rotates a head's row i with row i + half; llama.cpp rotates adjacent rows.
    """
    rows, columns = weights.shape
    halves = weights.reshape(heads, 2, rows // heads // 2, columns)
    return halves.swapaxes(1, 2).reshape(rows, columns)


def _add_architecture(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: Config) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)  # the chat template already opens with it
    writer.add_chat_template(_read_json(source / "tokenizer_config.json")["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, path: Path, config: Config) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(path, framework="numpy") as tensors:
        for published_name in tensors.keys():  # noqa: SIM118  (not a dict, and not iterable)
            name = names[published_name.removesuffix(".weight")] + ".weight"
            weights = tensors.get_tensor(published_name).astype(np.float32)
            if name.endswith("attn_q.weight"):
                weights = interleave_rotary_halves(weights, config["num_attention_heads"])
            if name.endswith("attn_k.weight"):
                weights = interleave_rotary_halves(weights, config["num_key_value_heads"])
            is_norm = weights.ndim == 1  # llama.cpp takes these only at full precision
            kind = gguf.GGMLQuantizationType.F32 if is_norm else gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


def _read_json(path: Path) -> Config:
    content: Config = json.loads(path.read_bytes())
    return content
