"""This module defines `Traits`: what the rest of whygrad needs to know about a family of published translators.

Each family's file declares its own. `whygrad.pretrained.families.traits_of` finds them for any translator, so no
other code has to guess a family from a model's shape.
"""

from typing import NamedTuple

from whygrad.messages import Message


class Traits(NamedTuple):
    """The defaults are the traits of whygrad's own translators."""

    # Whether fine-tuning uses label smoothing. A model that was trained without it would have to unlearn much.
    uses_label_smoothing: bool = True
    # The default learning rate is multiplied by this, for a family whose weights are larger than ours.
    learning_rate_factor: float = 1
    # Whether a prompt in words, which a published model may lack, tells it which language to write.
    needs_prompt: bool = False
    # Why the family cannot be exported to CTranslate2, or None if it can be.
    export_refusal: Message | None = None
