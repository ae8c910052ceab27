"""This module is the language task's view of our own `GPT`, whether it was trained here or published.

Only this file and `presets.py` know that the network is a Transformer, with an output layer and a KV cache.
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
from whygrad.settings import Count
from whygrad.tasks.language import presets
from whygrad.tasks.language.network import LanguageNetwork, TokenChooser
from whygrad.tasks.sequence.schema import LayerCount, Schema
from whygrad.training.recipe import NonNegative

# Fewer tokens in a pass would not repay reading the weights, and more would not stay in the processor's cache.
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
    norm_parameters: Literal[0, 1, 2]
    norm_epsilon: NonNegative


class StoredGPTSchema(Schema):
    """This puts the sizes under their key in model.json, so that an error names their place."""

    architecture: GPTShapeSchema


class GPTNetwork(LanguageNetwork):
    """A `GPT` as a `LanguageNetwork`, which says what each method is for."""

    model: GPT
    tokens_per_pass = TOKENS_PER_PASS
    choose_shape = staticmethod(presets.choose_shape)

    @staticmethod
    def read_shape(architecture: dict[str, Any], user_ops: UserOps) -> GPTShape:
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
        return GPT(model.shape)

    @staticmethod
    def shrink(shape: GPTShape) -> GPTShape:
        return replace(shape, vocabulary=MINIATURE_SIZE, ffn=MINIATURE_SIZE, layers=1)

    @staticmethod
    def list_settings(shape: GPTShape) -> dict[str, Any]:
        return asdict(shape) | {
            "norm": shape.norm_operation,
            "kv_heads": shape.key_heads or shape.heads,
            "positions": "rotary" if shape.rotary_base else "learned",
        }

    @property
    def transformer_layers(self) -> Sequence[GPTLayer]:
        return self.model.layers

    def check_user_ops(self) -> None:
        shape = self.model.shape
        for name, operation in self.device.user_ops.operations.items():
            if name == shape.norm_operation:
                if shape.norm_epsilon != EPSILON:  # The norm is then given its epsilon as one more argument.
                    check_can_replace(name, operation, optional=1)
            elif name in UNRESERVED_NAMES:
                check_can_replace(name, operation)

    def compute_logits(self, ids: Sequence[int], last_only: bool = False) -> np.ndarray:
        ops = self.device.ops
        text = Sentences.packed([len(ids)]).moved(self.device.move)
        hidden, weight, bias = self.model.infer(self.device.move(np.array(ids)), text, text, Run(ops))
        if last_only:
            hidden = hidden[-1:]
        logits, _ = ops.linear(hidden, weight, bias)
        return ops.to_host(logits)

    def score_targets(self, batch: WindowBatch) -> np.ndarray:
        ops = self.device.ops
        batch = batch.moved(self.device.move)
        output = self.model.infer(batch.input_ids, batch.windows, batch.windows, Run(ops))
        return to_numpy(ops.target_scores(*output, batch.target_ids))

    def generate_ids(
        self, prompt: Sequence[int], count: int, choose: TokenChooser, threads: int
    ) -> Iterator[int]:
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
