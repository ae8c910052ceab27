"""A model of GPT-2's or Llama's family, in the layout in which Hugging Face publishes it, as one of ours."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.backends.devices import require_memory
from whygrad.backends.user_ops import UserOps
from whygrad.core.arrays import check_shape
from whygrad.errors import InputError
from whygrad.files import folder
from whygrad.models.gpt import GPT, Shape, parameter_count
from whygrad.pretrained.files import Published, is_published
from whygrad.tasks.language import storage
from whygrad.tasks.language.storage import Sizes, TextModel
from whygrad.tasks.language.vocabulary import Imported

ACTIVATIONS = {"gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "silu": "swish"}
ACTIVATIONS |= {name: name for name in ("gelu", "relu", "swish")}
# The settings that would change the arithmetic, each with the only value that we implement.
ONLY: dict[str, Any] = {
    "scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False, "add_cross_attention": False,
    "rope_interleaved": False, "partial_rotary_factor": 1, "sliding_window": None, "quantization_config": None,
    "auto_map": None, "is_causal": True, "pruned_heads": {},
}  # fmt: skip
# Their name for each part, in either family, and ours. GPT-2's `c_attn` holds three of our layers.
PARTS = {
    "wte": "text.table", "embed_tokens": "text.table", "wpe": "text.places", "ln_f": "norm", "norm": "norm",
    "lm_head": "output",
    "ln_1": "attention.norm", "input_layernorm": "attention.norm",
    "attn.c_attn": "attention.query attention.key attention.value", "attn.c_proj": "attention.output",
    "self_attn.q_proj": "attention.query", "self_attn.k_proj": "attention.key",
    "self_attn.v_proj": "attention.value", "self_attn.o_proj": "attention.output",
    "ln_2": "feed_forward.norm", "post_attention_layernorm": "feed_forward.norm",
    "mlp.c_fc": "feed_forward.hidden", "mlp.c_proj": "feed_forward.output",
    "mlp.gate_proj": "feed_forward.gate", "mlp.up_proj": "feed_forward.hidden", "mlp.down_proj": "feed_forward.output",
}  # fmt: skip
_NAME = re.compile(r"(?:transformer\.|model\.)?(?:(?:h|layers)\.(\d+)\.)?(.+)\.(\w+)")


def open_model(name: str | os.PathLike[str], user_ops: UserOps, copies: float = 1.2) -> TextModel:
    """From a model folder, a folder in Hugging Face's layout, or its hub. The memory must hold so many `copies`."""
    if is_published(name):
        return read_published(Published(name), copies)
    path = Path(name).expanduser()
    if str(name) == "bundled" and not path.is_dir():
        raise InputError(
            "The bundled model is a translator. Name a language model, such as distilbert/distilgpt2."
        )
    return storage.unpack(folder.load(path, storage.KIND), path, user_ops)


def read_published(files: Published, copies: float) -> TextModel:
    """Whatever can be refused is refused before the weights are fetched."""
    with files.damage_reported("language model"):
        config = json.loads(files.read("config.json"))
        shape = _shape(files.name, config)
        require_memory(files.name, parameter_count(shape), copies)
        tokens = _vocabulary(files, config, shape.vocabulary)
        model = _load_weights(files, shape)
    return TextModel(model, tokens, files.record)


def _load_weights(files: Published, shape: Shape) -> GPT:
    model = _empty_model(shape)
    missing = {parameter.name: parameter for parameter in model.parameters}
    head = None  # A file may hold the output layer although its config says that this is the embedding table.
    for theirs, array in files.weights():
        for ours, part in renamed(theirs, array):
            if parameter := missing.pop(ours, None):
                check_shape(theirs, part, parameter.shape)
                _copy(parameter.value, part)
            elif ours == "output.weight":
                check_shape(theirs, part, (shape.vocabulary, shape.width))
                head = part
            else:
                raise ValueError(f"config.json has no place for {theirs}")
    table = model.parameters["text.table"].value
    if head is not None and "text.table" in missing:
        _copy(table, head)
        del missing["text.table"]
    if missing:
        raise ValueError(f"it has no weights for {next(iter(missing))}")
    if head is None or np.array_equal(table, head):
        return model
    untied = _empty_model(replace(shape, tied_output=False))
    for parameter in untied.parameters:
        is_head = parameter.name == "output.weight"
        _copy(parameter.value, head if is_head else model.parameters[parameter.name].value)
    return untied


def _empty_model(shape: Shape) -> GPT:
    model = GPT(shape)
    model.parameters.bind(np.empty(model.parameters.size, np.float32))
    return model


def renamed(theirs: str, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """transformer.h.0.mlp.c_fc.weight → layer.0.feed_forward.hidden.weight"""
    if not (match := _NAME.fullmatch(theirs)) or match[2] not in PARTS:
        raise InputError(f"This model has a part that we do not implement: {theirs}.")
    layer, part, role = match.groups()
    names = PARTS[part].split()
    # GPT-2 stores a dense layer with a column for each neuron.
    for name, rows in zip(names, np.split(array.T if ".c_" in part else array, len(names)), strict=True):
        user_ops = (
            ""
            if name.startswith("text.")
            else ".gain"
            if name.endswith("norm") and role == "weight"
            else f".{role}"
        )
        yield f"layer.{layer}." * bool(layer) + name + user_ops, rows


def _copy(into: np.ndarray, array: np.ndarray) -> None:
    """A strip at a time, which keeps a transposed matrix in the cache."""
    step = array.shape[-1] if array.flags.c_contiguous else 64
    for first in range(0, array.shape[-1], step):
        into[..., first : first + step] = array[..., first : first + step]


def _shape(name: str, config: dict[str, Any]) -> Shape:
    def refused(setting: str, value: Any) -> InputError:
        why = (
            "runs code of its own, which whygrad never does"
            if setting == "auto_map"
            else "whygrad does not implement"
        )
        return InputError(
            f"{name} has {setting} = {json.dumps(value)[:200]}, which {why}. Choose another model."
        )

    family = config.get("model_type")
    if family not in ("gpt2", "llama"):
        mend = "Use `whygrad translate`" if family in ("marian", "t5") else "Choose one of those"
        raise InputError(
            f"{name} has model_type = {json.dumps(family)}. Of published language models, only the families gpt2 and "
            f"llama can be opened. {mend}."
        )
    for setting, only in ONLY.items():
        if config.get(setting) not in (None, only):
            raise refused(setting, config[setting])
    acts = "activation_function" if family == "gpt2" else "hidden_act"
    if (activation := config.get(acts, "gelu_new" if family == "gpt2" else "silu")) not in ACTIVATIONS:
        raise refused(acts, activation)
    if family == "gpt2":  # Whatever is left out has the value that `transformers` gives it.
        width = config.get("n_embd", 768)
        values = asdict(Shape()) | {
            "vocabulary": config.get("vocab_size", 50257), "context": config.get("n_positions", 1024), "width": width,
            "ffn": config.get("n_inner") or 4 * width, "heads": config.get("n_head", 12),
            "layers": config.get("n_layer", 12), "norm_epsilon": config.get("layer_norm_epsilon", 1e-5),
        }  # fmt: skip
    else:
        base, biases = config.get("rope_theta", 10000.0), config.get("attention_bias", False)
        for setting in "rope_scaling", "rope_parameters":
            rope = config.get(setting) or {}
            if (
                rope.get("rope_type", rope.get("type", "default")) != "default"
                or rope.get("partial_rotary_factor", 1) != 1
            ):
                raise refused(setting, rope)
            base = rope.get("rope_theta", base)
        if biases != config.get("mlp_bias", False):
            raise refused("attention_bias" if biases else "mlp_bias", True)
        values = {
            "vocabulary": config["vocab_size"], "context": config.get("max_position_embeddings", 2048),
            "width": config["hidden_size"], "ffn": config["intermediate_size"], "heads": config["num_attention_heads"],
            "layers": config["num_hidden_layers"], "key_heads": config.get("num_key_value_heads"),
            "head_width": config.get("head_dim"), "rotary_base": float(base), "norm_operation": "rms_norm",
            "norm_parameters": 1, "norm_epsilon": config.get("rms_norm_eps", 1e-6), "gated": True, "biases": biases,
        }  # fmt: skip
    Sizes.model_validate(values)
    values |= {
        "activation": ACTIVATIONS[activation],
        "tied_output": config.get("tie_word_embeddings", family == "gpt2"),
    }
    try:
        return Shape(**values)
    except InputError as error:
        raise ValueError(str(error).partition(". ")[0]) from error


def _vocabulary(files: Published, config: dict[str, Any], size: int) -> Imported:
    about = files.settings("tokenizer_config.json")
    template = _chat_template(files, config, about)
    # Older models name their special tokens in a file of its own. Only a template needs those.
    if template and "added_tokens_decoder" not in about:
        about |= files.settings("special_tokens_map.json")
    special = _special_tokens(about)
    stops = files.settings("generation_config.json").get("eos_token_id", config.get("eos_token_id"))
    stop_ids = [] if stops is None else np.ravel(stops).tolist()
    return Imported(_tokenizer_json(files, special), size, stop_ids, template, special)


def _chat_template(files: Published, config: dict[str, Any], about: dict[str, Any]) -> str:
    template = about.get("chat_template") or ""
    if isinstance(template, list):
        template = {one["name"]: one["template"] for one in template}.get("default", "")
    # Asking the hub for a file that it lacks costs a moment at every start, and GPT-2 itself has no such file.
    may_have_file = files.folder or (not template and config["model_type"] == "llama")
    if may_have_file and (path := files.find("chat_template.jinja")):
        return path.read_text("utf-8")
    return template


def _special_tokens(about: dict[str, Any]) -> dict[str, str]:
    special = {}
    for key, token in about.items():
        text = token.get("content") if isinstance(token, dict) else token
        if key.endswith("_token") and isinstance(text, str):
            special[key] = text
    return special


def _tokenizer_json(files: Published, special: dict[str, str]) -> str:
    """Read the tokenizer's description, or make one from the two files of GPT-2's first layout."""
    if files.find("tokenizer.json") or not files.find("merges.txt"):
        return files.read("tokenizer.json").decode()
    from tokenizers import ByteLevelBPETokenizer

    lines = files.read("merges.txt").decode().splitlines()
    merges = [tuple(line.split(" ")) for line in lines if not line.startswith("#version")]
    tokenizer = ByteLevelBPETokenizer(json.loads(files.read("vocab.json")), merges)
    named = ("<|endoftext|>", *special.values())
    tokenizer.add_special_tokens([token for token in named if tokenizer.token_to_id(token) is not None])
    return tokenizer.to_str()
