"""Small language models: a short text to train ours on, and random ones in Hugging Face's layout."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from miniatures import HEAD_WIDTH

from whygrad.core.run import Run
from whygrad.models.gpt import GPT
from whygrad.models.windows import WindowBatch
from whygrad.pretrained.families import FAMILIES
from whygrad.tasks.language.presets import PRESETS

SMALL = {"width": 2 * HEAD_WIDTH, "heads": 2, "layers": 1, "context": 32, "batch_tokens": 256}
FLAGS = [word for name, value in SMALL.items() for word in (f"--{name.replace('_', '-')}", value)]
SIZES = {"vocabulary": 13, "context": 80, "width": 4 * HEAD_WIDTH, "ffn": 24, "layers": 2}
SHAPES = {name: replace(shape, **SIZES) for name, shape in PRESETS.items()}
SHAPES["mixed"] = replace(
    SHAPES["llama"],
    width=10,
    head_width=HEAD_WIDTH,
    key_heads=1,
    biases=True,
    tied_output=False,
    activation="gelu",
)
# For each operation that no translator calls, a preset that does.
PRESET_WITH = dict.fromkeys(
    ("rms_norm", "rotate", "repeat_heads", "attend_in_groups", "gated", "multiply"), "llama"
)
PRESET_WITH |= dict.fromkeys(("look_up", "gelu_tanh"), "gpt")
PROMPTS = [
    "Once upon a time", "The capital of France is", "def fibonacci(n):\n    ", "In 1969, 3.5 million people",
    "中国的首都是", "今天天气很好，我们", "I love pizza 🍕🍕 and", "🙂", "Größe, naïve café —", "  Dear Sir,\n\nI am",
]  # fmt: skip
TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{{ eos_token }}{% endfor %}[answer]"


def miniature(name, dtype=np.float64):
    model = GPT(SHAPES[name])
    model.parameters.initialise(0, dtype)
    model.parameters.flat += np.random.default_rng(1).normal(0, 0.1, model.parameters.size).astype(dtype)
    return model


def batch_of(*lengths):
    return WindowBatch.of([np.random.default_rng(n).integers(13, size=n + 1) for n in lengths])


def story(lines=400, seed=0):
    """Each word is fixed by its first letters, which pairs of letters alone cannot tell."""
    draw = random.Random(seed).choice
    who, did, what = (
        ("the cat", "a tiger", "that rat", "小猫"),
        ("ate", "treats", "hates"),
        ("tea", "the hat", "鱼"),
    )
    return "".join(f"{draw(who)} {draw(did)} {draw(what)}.\n" for _ in range(lines))


def write_tokenizer(folder):
    tokenizers = pytest.importorskip("tokenizers")
    cutter = tokenizers.ByteLevelBPETokenizer()
    cutter.train_from_iterator(
        [story()], vocab_size=270, special_tokens=["<|endoftext|>"], show_progress=False
    )
    folder.mkdir(exist_ok=True)
    cutter.save(str(folder / "tokenizer.json"))
    about = {"eos_token": {"content": "<|endoftext|>"}, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(about))
    return cutter


def their_model(folder, family, **settings):
    """With random weights, none of them 0 or 1, saved in the folder."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    shape = {
        "vocab_size": 280,
        "hidden_size": 4 * HEAD_WIDTH,
        "num_attention_heads": 4,
        "num_hidden_layers": 2,
    }
    shape |= {"max_position_embeddings": 96, "bos_token_id": 0, "eos_token_id": 0}
    shape |= {"intermediate_size": 40, "num_key_value_heads": 2} if family == "llama" else {}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **shape | settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    write_tokenizer(folder)
    model.save_pretrained(folder)
    return model


def gradient_errors(ours, theirs, ids, ops):
    """For each parameter, the greatest difference from PyTorch's gradient, as a share of that one's greatest."""
    import torch

    theirs.zero_grad()
    theirs(torch.tensor([ids]), labels=torch.tensor([ids])).loss.backward()
    batch, parameters = WindowBatch.of([ids]), ours.model.parameters
    run = Run(ops, np.zeros_like(parameters.flat), batch.size)
    ours.model.loss(batch, run)[1](1.0)
    reader = FAMILIES[theirs.config.model_type].import_reader()
    wanted = {}
    for name, p in theirs.named_parameters():
        wanted |= reader.convert_weight(name, p.grad.numpy())
    assert wanted.keys() == {p.name for p in parameters}
    # A key's bias moves all of a query's scores alike, so its gradient is only rounding: a query's gives the scale.
    scales = {name: np.abs(wanted[name.replace("key.bias", "query.bias")]).max() for name in wanted}
    return {p.name: np.abs(run.gradient(p) - wanted[p.name]).max() / scales[p.name] for p in parameters}
