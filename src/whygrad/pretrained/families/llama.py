"""This module converts a Llama from Hugging Face, such as HuggingFaceTB/SmolLM2-135M-Instruct, into whygrad's `GPT`."""

from typing import Any, ClassVar

from whygrad.pretrained.language_reader import LanguageModelReader


class LlamaReader(LanguageModelReader):
    """Llama has rotary positions (RoPE), grouped-query attention, RMSNorm and a gated feed-forward network."""

    # From each module's published name to ours, by which the base class renames the weights. "text.table" is the token
    # embedding. A value is a tuple because other architectures stack several of our layers in one module.
    parts: ClassVar = {
        "embed_tokens": ("text.table",),
        "input_layernorm": ("attention.norm",),
        "self_attn.q_proj": ("attention.query",),
        "self_attn.k_proj": ("attention.key",),
        "self_attn.v_proj": ("attention.value",),
        "self_attn.o_proj": ("attention.output",),
        "post_attention_layernorm": ("feed_forward.norm",),
        "mlp.gate_proj": ("feed_forward.gate",),
        "mlp.up_proj": ("feed_forward.hidden",),
        "mlp.down_proj": ("feed_forward.output",),
        "norm": ("norm",),
        "lm_head": ("output",),
    }

    def read_shape_fields(self) -> dict[str, Any]:
        """Return our network's sizes and options from config.json, with the defaults that `transformers` has."""
        config = self.config
        return {
            "activation": self.read_activation("hidden_act", default="silu"),
            "rotary_base": self._read_rotary_base(),
            "biases": self._read_biases(),
            "vocabulary": config["vocab_size"],
            "context": config.get("max_position_embeddings", 2048),
            "width": config["hidden_size"],
            "ffn": config["intermediate_size"],
            "heads": config["num_attention_heads"],
            "layers": config["num_hidden_layers"],
            "key_heads": config.get("num_key_value_heads"),
            "head_width": config.get("head_dim"),
            "norm_operation": "rms_norm",
            "norm_parameters": 1,  # a gain, and no bias
            "norm_epsilon": config.get("rms_norm_eps", 1e-6),
            "gated": True,
            "tied_output": config.get("tie_word_embeddings", False),
        }

    def _read_rotary_base(self) -> float:
        """Return RoPE's base, from the top of config.json or either RoPE section. Refuse scaled and partial RoPE."""
        base = self.config.get("rope_theta", 10000.0)
        for setting in ("rope_scaling", "rope_parameters"):
            rope = self.config.get(setting) or {}
            rope_type = rope.get("rope_type", rope.get("type", "default"))
            if rope_type != "default" or rope.get("partial_rotary_factor", 1) != 1:
                raise self.refuse_setting(setting, rope)
            base = rope.get("rope_theta", base)
        return float(base)

    def _read_biases(self) -> bool:
        """Tell whether the dense layers have biases. In our network, either all of them do or none does."""
        in_attention = self.config.get("attention_bias", False)
        in_feed_forward = self.config.get("mlp_bias", False)
        if in_attention != in_feed_forward:
            raise self.refuse_setting("attention_bias" if in_attention else "mlp_bias", True)
        return in_attention
