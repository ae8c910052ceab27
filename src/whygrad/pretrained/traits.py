"""This module defines `Traits`: what the rest of whygrad needs to know about a family of published translators.

A *family* is an architecture on the Hugging Face hub, such as Marian or T5, and each family's file declares its traits.
`whygrad.pretrained.families.traits_of` finds them for any translator, so no other code has to guess a family from a
model's sizes.
"""

from typing import NamedTuple

from whygrad.messages import Message


class Traits(NamedTuple):
    """The defaults are the traits of whygrad's own translators."""

    # Whether fine-tuning uses label smoothing. It is off for a family that was trained without it, since adding it
    # would disturb what the model has learned.
    uses_label_smoothing: bool = True
    # The default learning rate is multiplied by this, for a family whose weights are larger than ours.
    learning_rate_factor: float = 1
    # Whether the model must be told which language to write by a prompt, such as "translate English to German: ". This
    # is true even of a published model whose config gives no such prompt.
    needs_prompt: bool = False
    # Why the family cannot be exported to CTranslate2, or None if it can be.
    export_refusal: Message | None = None
