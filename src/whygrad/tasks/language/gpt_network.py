"""This module adapts our own `GPT`, trained here or published, to the interface through which language models are used.

That interface, `LanguageNetwork`, builds a model from its *shape* (its architecture's sizes), and scores and generates
with it on a device. `user_ops` holds any operations that the user wrote to replace or add to the built-in ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, TypeAdapter

from whygrad.backends.user_ops import UNRESERVED_NAMES, UserOps, check_can_replace, check_stored_operations
from whygrad.core.arrays import to_numpy
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.decoding.sampling import sample_tokens
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.models.gpt import GPT, GPTLayer, GPTShape
from whygrad.models.windows import WindowBatch
from whygrad.ops.norm import EPSILON
from whygrad.settings import Count, LayerCount
from whygrad.tasks.language import presets
from whygrad.tasks.language.network import LanguageNetwork, TokenChooser
from whygrad.tasks.sequence.schema import Schema
from whygrad.training.recipe import NonNegative

# One thread takes this number of tokens through the model at once. With fewer, reading the weights from memory would
# take most of the time. With more, the activations would not stay in the processor's cache.
TOKENS_PER_PASS = 512
MINIATURE_SIZE = 64  # the vocabulary and the feed-forward width of a model that only compiles the kernels


class GPTShapeSchema(Schema):
    """This checks the sizes of a stored GPT."""

    vocabulary: Count
    context: Count
    width: Count
    ffn: Count
    heads: Count
    layers: LayerCount
    key_heads: Count | None
    head_width: Count | None
    rotary_base: Annotated[float, Field(gt=0)] | None
    norm_parameters: Literal[0, 1, 2]  # none, a gain, or a gain and a bias
    norm_epsilon: NonNegative


class StoredGPTSchema(Schema):
    """This puts the sizes under their key in model.json, so that an error gives a bad size's whole path."""

    architecture: GPTShapeSchema


class GPTNetwork(LanguageNetwork):
    """This makes, runs and describes a `GPT`."""

    model: GPT
    tokens_per_pass = TOKENS_PER_PASS
    choose_shape = staticmethod(presets.choose_shape)

    @staticmethod
    def read_shape(architecture: dict[str, Any], user_ops: UserOps) -> GPTShape:
        """Check the "architecture" of a stored model, and return it as a shape."""
        StoredGPTSchema.model_validate({"architecture": architecture})
        try:
            shape = TypeAdapter(GPTShape).validate_python(architecture)
        except InputError as error:  # Its advice about flags would not help with a stored model.
            raise ValueError(Message("its shape cannot be")) from error
        check_stored_operations([shape.activation, shape.norm_operation], user_ops)
        return shape

    @staticmethod
    def build(shape: GPTShape, user_ops: UserOps) -> GPT:
        return GPT(shape)

    @staticmethod
    def build_another(model: GPT) -> GPT:
        """Make a model of the same shape, which has no weights yet."""
        return GPT(model.shape)

    @staticmethod
    def shrink(shape: GPTShape) -> GPTShape:
        """Return the shape of a miniature that calls the same kernels, and so can be run to compile them."""
        return replace(shape, vocabulary=MINIATURE_SIZE, ffn=MINIATURE_SIZE, layers=1)

    @staticmethod
    def list_settings(shape: GPTShape) -> dict[str, Any]:
        """Return the settings that would give this shape, by the names that their flags have."""
        return asdict(shape) | {
            "norm": shape.norm_operation,
            "kv_heads": shape.key_heads or shape.heads,
            "positions": "rotary" if shape.rotary_base else "learned",
        }

    @property
    def transformer_layers(self) -> Sequence[GPTLayer]:
        return self.model.layers

    def check_user_ops(self) -> None:
        """Refuse any operation of the user's that this model would call with other arguments than it takes."""
        shape = self.model.shape
        for name, operation in self.device.user_ops.operations.items():
            if name == shape.norm_operation:
                if shape.norm_epsilon != EPSILON:  # The norm is then given its epsilon as one more argument.
                    check_can_replace(name, operation, optional=1)
            # A user's file may use these newer built-in names for something else, so loading it did not check them.
            # A GPT may call them, so they have to fit now.
            elif name in UNRESERVED_NAMES:
                check_can_replace(name, operation)

    def compute_logits(self, ids: Sequence[int], last_only: bool = False) -> np.ndarray:
        """Return the logits after each token of one text, or after its last alone, as [tokens, vocabulary]."""
        ops = self.device.ops
        text = Sentences.packed([len(ids)]).moved(self.device.move)
        # `text` says that the ids are one sequence. `seen` is what attention looks at: with no KV cache, the text
        # itself. `infer` returns the last hidden states, with the output layer's weight and bias.
        hidden, weight, bias = self.model.infer(
            self.device.move(np.array(ids)), text, seen=text, run=Run(ops)
        )
        if last_only:
            hidden = hidden[-1:]
        logits, _ = ops.linear(hidden, weight, bias)
        return ops.to_host(logits)

    def score_targets(self, batch: WindowBatch) -> np.ndarray:
        """Return the log-probability of each of the batch's targets."""
        ops = self.device.ops
        batch = batch.moved(self.device.move)
        hidden, weight, bias = self.model.infer(
            batch.input_ids, batch.windows, seen=batch.windows, run=Run(ops)
        )
        return to_numpy(ops.target_scores(hidden, weight, bias, batch.target_ids))

    def generate_ids(
        self, prompt: Sequence[int], count: int, choose: TokenChooser, threads: int
    ) -> Iterator[int]:
        """Yield the `count` tokens that follow the prompt, using a KV cache. `choose` picks each from its logits."""
        context = self.model.shape.context
        return sample_tokens(self.model.infer, self.device, prompt, count, context, choose, threads)

    def describe_briefly(self) -> Message:
        shape = self.model.shape
        return Message("width {width}, {layers} layers", width=shape.width, layers=shape.layers)

    def describe(self) -> Message:
        shape = self.model.shape
        return Message(
            "A decoder of width {width}. Layers: {layers}; heads: {heads}. It knows {vocabulary:,} different "
            "tokens, and reads up to {context:,} at once.",
            width=shape.width,
            layers=shape.layers,
            heads=shape.heads,
            vocabulary=shape.vocabulary,
            context=shape.context,
        )
