"""This module reads GPT-2's family, such as openai-community/gpt2 and distilbert/distilgpt2."""

from typing import Any, ClassVar

from whygrad.pretrained.language_reader import LanguageModelReader


class GPT2Reader(LanguageModelReader):
    """GPT-2 has learned positions, layer norms, and a plain feed-forward network, which are `GPTShape`'s defaults."""

    parts: ClassVar = {
        "wte": ("text.table",),
        "wpe": ("text.places",),
        "ln_1": ("attention.norm",),
        "attn.c_attn": ("attention.query", "attention.key", "attention.value"),
        "attn.c_proj": ("attention.output",),
        "ln_2": ("feed_forward.norm",),
        "mlp.c_fc": ("feed_forward.hidden",),
        "mlp.c_proj": ("feed_forward.output",),
        "ln_f": ("norm",),
        "lm_head": ("output",),
    }
    transposed_parts = ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
    may_have_template_file = False

    def read_shape_fields(self) -> dict[str, Any]:
        """Read config.json. Whatever it leaves out has the value that `transformers` gives it."""
        config = self.config
        width = config.get("n_embd", 768)
        return {
            "activation": self.read_activation("activation_function", default="gelu_new"),
            "vocabulary": config.get("vocab_size", 50257),
            "context": config.get("n_positions", 1024),
            "width": width,
            "ffn": config.get("n_inner") or 4 * width,
            "heads": config.get("n_head", 12),
            "layers": config.get("n_layer", 12),
            "norm_epsilon": config.get("layer_norm_epsilon", 1e-5),
            "tied_output": config.get("tie_word_embeddings", True),
        }
