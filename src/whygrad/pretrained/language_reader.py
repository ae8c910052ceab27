"""This module holds the base class for reading a language model from Hugging Face into whygrad's own `GPT`.

Each *family*, such as GPT-2 or Llama, has a subclass. The subclass gives the sizes that config.json describes, and a
mapping from the names of its *parts* (modules, such as mlp.c_fc) to ours. Everything else is done here: refusing
settings that we do not implement, renaming weights, and reading the tokenizer. A *table* is a weight with a row for
each token: the embedding or the output layer, which may be *tied* to be one array.
"""

import json
import re
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, Field

from whygrad.errors import InputError
from whygrad.layers.architecture import ShapeError
from whygrad.messages import Message
from whygrad.models.gpt import GPT, GPTShape
from whygrad.pretrained.reader import Reader, Tie, Weights, unexpected_weight
from whygrad.pretrained.text_tokenizer import TextTokenizer, read_text_tokenizer
from whygrad.settings import Count, LayerCount

# From an activation's name in config.json to ours.
ACTIVATIONS = {
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "gelu": "gelu",
    "relu": "relu",
    "swish": "swish",
}
# The settings that would change the arithmetic, each with the only value that we implement. A setting may also be
# absent or null.
FIXED_SETTINGS: dict[str, object] = {
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "add_cross_attention": False,
    "rope_interleaved": False,
    "partial_rotary_factor": 1,
    "sliding_window": None,
    "quantization_config": None,
    "auto_map": None,
    "is_causal": True,
    "pruned_heads": {},
}
MAX_QUOTED_CHARACTERS = 200  # of a refused setting's value, in the message

# Our names for three parts of the network.
EMBEDDING_TABLE = "text.table"
POSITION_TABLE = "text.places"  # learned position embeddings
OUTPUT_LAYER = "output"

# transformer.h.0.mlp.c_fc.weight has the layer 0, the part "mlp.c_fc" and the role "weight".
# model.layers.3.self_attn.q_proj.bias has the layer 3 and the part "self_attn.q_proj". lm_head.weight has no layer.
WEIGHT_NAME = re.compile(
    r"""
    (?: transformer\. | model\. )?
    (?: (?:h|layers) \. (?P<layer>\d+) \. )?
    (?P<part>.+) \. (?P<role>\w+)  # The role is "weight" or "bias".
    """,
    re.VERBOSE,
)


class PublishedSizes(BaseModel, strict=True, allow_inf_nan=False, title="Sizes"):
    """These are bounds on a `GPTShape`'s numbers, which are checked because people edit config.json by hand."""

    vocabulary: Count
    context: Count
    width: Count
    ffn: Count  # the feed-forward network's hidden width
    heads: Count
    layers: LayerCount
    key_heads: Count | None = None
    head_width: Count | None = None
    rotary_base: Annotated[float, Field(gt=0)] | None = None
    norm_epsilon: Annotated[float, Field(ge=0)]


class LanguageModelReader(Reader[GPTShape, GPT, TextTokenizer]):
    """A family of language models sets `parts`, and writes `read_shape_fields`."""

    # From the family's name for a part to ours. A part that stacks several of our layers has a name for each, as
    # GPT-2's attn.c_attn has for the query, the key and the value.
    parts: ClassVar[dict[str, tuple[str, ...]]]
    # The parts whose matrices are [inputs, neurons], where ours are [neurons, inputs].
    transposed_parts: ClassVar[tuple[str, ...]] = ()
    # Whether a model may have a chat_template.jinja. Asking the hub for a file that it lacks slows every start.
    may_have_template_file: ClassVar[bool] = True

    # With the shape's setting `tied_output`, the embedding also serves as the output layer's weight.
    ties = (Tie("tied_output", table=f"{OUTPUT_LAYER}.weight", tied_to=EMBEDDING_TABLE),)

    @abstractmethod
    def read_shape_fields(self) -> dict[str, Any]:
        """Return the arguments of `GPTShape` that config.json describes."""

    def read_shape(self) -> GPTShape:
        """Refuse the settings that we do not implement, and check the sizes that the family reads."""
        for setting, only_value in FIXED_SETTINGS.items():
            if self.config.get(setting) not in (None, only_value):
                raise self.refuse_setting(setting, self.config[setting])
        fields = self.read_shape_fields()
        PublishedSizes.model_validate(fields)
        try:
            return GPTShape(**fields)
        except ShapeError as error:
            # The error's advice is dropped, because it names flags, which cannot change a published model.
            raise ValueError(error.problem) from error

    def read_activation(self, setting: str, default: str) -> str:
        """Return our name for the activation function that this setting of config.json names."""
        activation = self.config.get(setting, default)
        if activation not in ACTIVATIONS:
            raise self.refuse_setting(setting, activation)
        return ACTIVATIONS[activation]

    def refuse_setting(self, setting: str, value: object) -> InputError:
        """Make the error for a setting of config.json whose value we do not implement."""
        quoted = json.dumps(value)[:MAX_QUOTED_CHARACTERS]
        if setting == "auto_map":
            message = Message(
                "{name} has auto_map = {value}, which runs code of its own, which whygrad never does. "
                "Choose another model.",
                name=self.files.name,
                value=quoted,
            )
        else:
            message = Message(
                "{name} has {setting} = {value}, which whygrad does not implement. Choose another model.",
                name=self.files.name,
                setting=setting,
                value=quoted,
            )
        return InputError(message)

    def build_network(self, shape: GPTShape) -> GPT:
        return GPT(shape)

    def read_tokenizers(self, shape: GPTShape) -> TextTokenizer:
        return read_text_tokenizer(self.files, self.config, shape.vocabulary, self.may_have_template_file)

    @classmethod
    def convert_weight(cls, name: str, array: np.ndarray) -> Weights:
        """Rename, say, transformer.h.0.mlp.c_fc.weight to layer.0.feed_forward.hidden.weight."""
        match = cls._parse_name(name)
        if match["part"] in cls.transposed_parts:
            array = array.T
        our_parts = cls.parts[match["part"]]
        our_names = [_parameter_name(match["layer"], part, match["role"]) for part in our_parts]
        pieces = np.split(array, len(our_names))  # just one, unless the part stacks several layers
        return dict(zip(our_names, pieces, strict=True))

    def is_table(self, name: str) -> bool:
        """Tell whether a published weight is a table. The loader sets those aside for `choose_tables`."""
        match = self._parse_name(name)
        our_parts = self.parts[match["part"]]
        is_per_token = our_parts in ((EMBEDDING_TABLE,), (OUTPUT_LAYER,))
        return is_per_token and match["role"] == "weight" and not match["layer"]

    def choose_tables(self, published: Weights, shape: GPTShape) -> Weights:
        """Rename the tables. A tied table may have been saved under the output layer's name alone."""
        tables: Weights = {}
        for name, array in published.items():
            converted = self.convert_weight(name, array)
            if converted.keys() & tables.keys():  # The file holds the same table under two names.
                raise unexpected_weight(name)
            tables |= converted
        output_table = tables.get(f"{OUTPUT_LAYER}.weight")
        if shape.tied_output and output_table is not None:
            tables.setdefault(EMBEDDING_TABLE, output_table)
        return tables

    @classmethod
    def _parse_name(cls, name: str) -> re.Match[str]:
        match = WEIGHT_NAME.fullmatch(name)
        if not match or match["part"] not in cls.parts:
            raise InputError(Message("This model has a part that we do not implement: {name}.", name=name))
        return match


def _parameter_name(layer: str | None, part: str, role: str) -> str:
    """Put together our name for a parameter, from its layer's number, our name for its part, and its role."""
    if part in (EMBEDDING_TABLE, POSITION_TABLE):  # These are whole names already, and take no ".weight".
        name = part
    elif part.endswith("norm") and role == "weight":
        name = f"{part}.gain"
    else:
        name = f"{part}.{role}"
    return f"layer.{layer}.{name}" if layer else name
