"""This benchmark measures how fast a Llama generates in int8, against llama.cpp with Q8_0, its own 8-bit format.

    python benchmarks/llama_cpp.py MODEL TEXT [--rounds 7]

It needs `llama-bench` on the path, and `pip install gguf`. The two take turns to generate 64 tokens after a prompt of
one. llama-bench only runs the model, while whygrad also chooses each token and decodes it to text. The end of TEXT is
used to show what int8 costs in perplexity. docs/speed.md has the figures.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import gguf
from timing import format_ratio, time_call

from whygrad import LanguageModel
from whygrad.training.threads import core_count

NEW_TOKENS = 64
PERPLEXITY_CHARACTERS = 10_000
PERPLEXITY_CONTEXT_TOKENS = 512

# GGUF is llama.cpp's file format. These are its names for whygrad's parameters.
GGUF_NAMES = {
    "text.table": "token_embd",
    "norm.gain": "output_norm",
    "output.weight": "output",
}
GGUF_NAMES_IN_LAYER = {
    "attention.norm.gain": "attn_norm",
    "attention.query.weight": "attn_q",
    "attention.key.weight": "attn_k",
    "attention.value.weight": "attn_v",
    "attention.output.weight": "attn_output",
    "feed_forward.norm.gain": "ffn_norm",
    "feed_forward.gate.weight": "ffn_gate",
    "feed_forward.hidden.weight": "ffn_up",
    "feed_forward.output.weight": "ffn_down",
}


def to_gguf_name(name: str) -> str:
    """Return, for example, "blk.3.attn_q.weight" for "layer.3.attention.query.weight"."""
    if not name.startswith("layer."):
        return f"{GGUF_NAMES[name]}.weight"
    _, layer, name_in_layer = name.split(".", 2)
    return f"blk.{layer}.{GGUF_NAMES_IN_LAYER[name_in_layer]}.weight"


def write_gguf(model: LanguageModel, path: Path) -> None:
    """Write the model with its matrices in Q8_0.

    The file serves for timing only. It has no tokenizer, and the rows of its queries and keys are not in the order that
    llama.cpp's rotary positions expect.
    """
    shape = model.model.shape
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(shape.context)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.ffn)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads or shape.heads)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")

    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for name, array in model.model.parameters.arrays().items():
        if array.ndim == 1:
            writer.add_tensor(to_gguf_name(name), array)
        else:
            writer.add_tensor(to_gguf_name(name), gguf.quantize(array, q8_0), raw_dtype=q8_0)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def measure_llama_cpp(path: Path, flash_attention: bool) -> float:
    """Return llama.cpp's tokens a second, from one run with no prompt."""
    command = ["llama-bench", "-m", str(path), "-p", "0", "-n", str(NEW_TOKENS), "-r", "1", "-o", "json"]
    command += ["-t", str(core_count()), "-fa", "1" if flash_attention else "0"]
    output = subprocess.run(command, check=True, capture_output=True).stdout
    (result,) = json.loads(output)
    return result["avg_ts"]


def measure_whygrad(model: LanguageModel) -> float:
    """Return whygrad's tokens a second, from one greedy run."""
    seconds = time_call(lambda: model.generate("Once", NEW_TOKENS, temperature=0))
    return NEW_TOKENS / seconds


def compare_speeds(int8_model: LanguageModel, gguf_path: Path, rounds: int) -> None:
    """Print whygrad's speed against llama.cpp's, with the better of its two kinds of attention."""
    speeds = []
    plain_attention_speeds = []
    flash_attention_speeds = []
    for _ in range(rounds):
        speeds.append(measure_whygrad(int8_model))
        plain_attention_speeds.append(measure_llama_cpp(gguf_path, flash_attention=False))
        flash_attention_speeds.append(measure_llama_cpp(gguf_path, flash_attention=True))
    llama_cpp_speeds = max(plain_attention_speeds, flash_attention_speeds, key=statistics.median)
    ratio = format_ratio(speeds, llama_cpp_speeds)
    print(f"{statistics.median(speeds):.0f} and {statistics.median(llama_cpp_speeds):.0f} tokens/s: {ratio}")


def main() -> None:
    """Compare the speeds, and then the perplexities."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()

    float32_model = LanguageModel.load(arguments.model)
    int8_model = LanguageModel.load(arguments.model, int8=True)
    int8_model.vocabulary.stops = ()  # No token ends the text early.
    measure_whygrad(int8_model)  # This warms it up.
    with tempfile.TemporaryDirectory() as scratch:
        gguf_path = Path(scratch, "model.gguf")
        write_gguf(float32_model, gguf_path)
        compare_speeds(int8_model, gguf_path, arguments.rounds)

    text = arguments.text.read_text("utf-8")[-PERPLEXITY_CHARACTERS:]
    float32_perplexity = float32_model.evaluate(text, PERPLEXITY_CONTEXT_TOKENS).perplexity
    int8_perplexity = int8_model.evaluate(text, PERPLEXITY_CONTEXT_TOKENS).perplexity
    print(f"Perplexity {float32_perplexity:.3f} in float32, {int8_perplexity:.3f} in int8")


if __name__ == "__main__":
    main()
