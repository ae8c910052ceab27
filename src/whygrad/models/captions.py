"""This module holds the captions that `whygrad explain` shows beside each model's values.

No arithmetic depends on them. Each function writes into a model's `Parameters`, by dotted name: the titles of the
model's parts in `parts`, and a line for some values in `notes`. The sub-layers have their own, in `layers/captions.py`.
Titles count layers from 1, and names from 0. A `Message` is a text that can be translated, and `in_context` makes
one with a hint for the translator.
"""

from whygrad.core.parameters import Parameters
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message, in_context


def caption_table_model(parameters: Parameters) -> None:
    """Caption the input and the loss, which every model of tabular data has."""
    for name in ("targets", "losses", "loss"):
        parameters.parts[name] = in_context("part of a model", "Loss")
    parameters.parts["inputs"] = in_context("part of a model", "Input")


def caption_user_model(parameters: Parameters) -> None:
    parameters.parts["outputs"] = in_context("part of a model", "Output")


def caption_layers(parameters: Parameters, count: int) -> None:
    """Caption layer.0, layer.1 and so on, of an MLP or of a GPT."""
    for index in range(count):
        name = f"layer.{index}"
        parameters.parts[name] = Message("Layer {number} ({name})", number=index + 1, name=name)


def caption_gpt(parameters: Parameters, layer_count: int, has_learned_positions: bool) -> None:
    """Caption a language model's embedding, layers, last norm and output."""
    if has_learned_positions:
        parameters.parts["text"] = Message("Embedding and positions")
    else:
        parameters.parts["text"] = in_context("part of a model", "Embedding")
    parameters.notes |= {
        "text.embedding": Message("each token's row of the table"),
        "text.positions": Message("a learned vector for each position"),
        "text.input": in_context("learned positions", "the embedding plus the position"),
    }
    caption_layers(parameters, layer_count)
    parameters.parts["norm"] = Message("The last norm")
    caption_next_token_scores(parameters)


def caption_transformer(parameters: Parameters, shape: Architecture) -> None:
    """Caption a translator's two embeddings, its two stacks and its output."""
    if shape.sinusoids == "none":
        parameters.parts["source"] = Message("Source embedding")
        parameters.parts["target"] = Message("Target embedding")
    else:
        parameters.parts["source"] = Message("Source embedding and positions")
        parameters.parts["target"] = Message("Target embedding and positions")
    for side in ("source", "target"):
        parameters.notes[f"{side}.input.sum"] = Message("the embedding plus the position")
    _caption_stack(parameters, "encoder", in_context("part of a model", "Encoder"), shape.encoder_layers)
    _caption_stack(parameters, "decoder", in_context("part of a model", "Decoder"), shape.decoder_layers)
    caption_next_token_scores(parameters)


def _caption_stack(parameters: Parameters, stack: str, title: Message, layer_count: int) -> None:
    parameters.parts[f"{stack}.norm"] = Message("{stack}: the last norm", stack=title)
    parameters.parts[f"{stack}.distances"] = Message("{stack}: biases by distance", stack=title)
    for index in range(layer_count):
        name = f"{stack}.{index}"
        parameters.parts[name] = Message(
            "{stack} layer {number} ({name})", stack=title, number=index + 1, name=name
        )


def caption_next_token_scores(parameters: Parameters) -> None:
    """Caption the logits and the loss of a model that writes text."""
    for name in ("logits", "losses", "loss"):
        parameters.parts[name] = Message("Scores for the next token")
    parameters.notes["logits"] = Message("a score for each token that could come next")
