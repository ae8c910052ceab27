"""This module converts a GPT-2 from Hugging Face, such as openai-community/gpt2, into whygrad's own `GPT`."""

from typing import Any, ClassVar

from whygrad.pretrained.language_reader import LanguageModelReader


class GPT2Reader(LanguageModelReader):
    """GPT-2 has learned positions, layer norms, and a plain feed-forward network, which are our `GPT`'s defaults."""

    # From each module's published name to ours, by which the base class renames the weights. A module with several of
    # our names stacks those layers, and its weights are split equally among them.
    parts: ClassVar = {
        "wte": ("text.table",),  # token embeddings
        "wpe": ("text.places",),  # position embeddings
        "ln_1": ("attention.norm",),
        "attn.c_attn": ("attention.query", "attention.key", "attention.value"),
        "attn.c_proj": ("attention.output",),
        "ln_2": ("feed_forward.norm",),
        "mlp.c_fc": ("feed_forward.hidden",),
        "mlp.c_proj": ("feed_forward.output",),
        "ln_f": ("norm",),
        "lm_head": ("output",),
    }
    # These are Conv1D modules, whose matrices are [inputs, neurons]. Ours are [neurons, inputs].
    transposed_parts = ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
    may_have_template_file = False  # The hub is then not asked for a chat template (chat_template.jinja).

    def read_shape_fields(self) -> dict[str, Any]:
        """Return our network's sizes and options from config.json, with the defaults that `transformers` has."""
        config = self.config
        width = config.get("n_embd", 768)
        return {
            "activation": self.read_activation("activation_function", default="gelu_new"),
            "vocabulary": config.get("vocab_size", 50257),
            "context": config.get("n_positions", 1024),
            "width": width,
            "ffn": config.get("n_inner") or 4 * width,  # the feed-forward network's hidden width
            "heads": config.get("n_head", 12),
            "layers": config.get("n_layer", 12),
            "norm_epsilon": config.get("layer_norm_epsilon", 1e-5),
            "tied_output": config.get("tie_word_embeddings", True),
        }
