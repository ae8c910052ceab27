"""This module holds the captions that `whygrad explain` shows beside the values of a Transformer's sub-layers.

No arithmetic depends on them. Each function writes into a model's `Parameters`, under the sub-layer's dotted name: a
title in `parts`, and a line for some values in `notes`. A `Message` is a text that can be translated, and `in_context`
makes one with a hint for the translator.
"""

from whygrad.core.parameters import Parameters
from whygrad.messages import Message, in_context

SELF_ATTENTION = in_context("part of a model", "self-attention")
CROSS_ATTENTION = Message("attention to the source")
FEED_FORWARD = in_context("part of a model", "feed-forward")

OUTPUT_NOTE = Message("a dense layer, back to the model's width")
GATED_NOTES = {
    "gate": Message("a dense layer, which decides what gets through"),
    "hidden": Message("a dense layer: what there is to get through"),
}
QKV_NOTES = {
    "query": Message("Q: what each token looks for"),
    "key": Message("K: what each token is found by"),
    "value": Message("V: what each token passes on"),
}


def caption_feed_forward(parameters: Parameters, name: str) -> None:
    parameters.parts[name] = FEED_FORWARD
    parameters.notes[f"{name}.output"] = OUTPUT_NOTE


def caption_gated_feed_forward(parameters: Parameters, name: str) -> None:
    caption_feed_forward(parameters, name)
    for layer, note in GATED_NOTES.items():
        parameters.notes[f"{name}.{layer}"] = note


def caption_attention(parameters: Parameters, name: str, title: Message, relu_on_qkv: bool) -> None:
    parameters.parts[name] = title
    parameters.notes[f"{name}.output"] = OUTPUT_NOTE
    for layer, note in QKV_NOTES.items():
        if relu_on_qkv:
            note = Message("{note}, after ReLU", note=note)
        parameters.notes[f"{name}.{layer}"] = note
