"""This module declares the settings of `whygrad train` that only a translator has."""

from typing import Annotated, Literal

from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.settings import Count
from whygrad.training.settings import FIXED_BY_MODEL, SequenceSettings

Preset = Literal["tiny", "small", "base", "classic"]


class TranslationSettings(SequenceSettings, frozen=True):
    """The settings for training a translator."""

    preset: Annotated[Preset | None, FIXED_BY_MODEL] = None
    min_count: Annotated[
        Count | None,
        FlagSpec(
            Message(
                "Rarer words become <unk>. [default: 20 for classic]",
                zh="出现次数更少的词记作 <unk>。[默认：classic 为 20]",
            )
        ),
        FIXED_BY_MODEL,
    ] = None
    max_length: Annotated[
        Count | None,
        FlagSpec(
            Message(
                "Skip pairs with more tokens a side. [default: 256]",
                zh="任一侧的词元数超过它，就跳过这个句对。[默认：256]",
            )
        ),
    ] = None
    fold: Annotated[
        bool | None,
        FlagSpec(
            Message(
                "Learn traditional Chinese as simplified. [default: on]",
                zh="把繁体中文转成简体来学。[默认：开]",
            )
        ),
        FIXED_BY_MODEL,
    ] = None
    both_ways: Annotated[
        bool | None,
        FlagSpec(
            Message("Train one model for the two directions.", zh="训练一个能双向翻译的模型。"),
            names=("--both-ways",),
        ),
    ] = None
    mono: Annotated[
        str | None,
        FlagSpec(
            Message(
                "Learn from this plain text in the target language too.",
                zh="用回译的办法，也从这份目标语言的单语文本中学习。",
            ),
            metavar="FILE",
        ),
    ] = None
    forget: Annotated[
        bool | None,
        FlagSpec(
            Message(
                "With {--init-from}, do nothing to keep what the model knew.",
                zh="与 {--init-from} 合用：不设法保留模型原先学会的东西。",
            ),
            names=("--forget",),
        ),
    ] = None

    @property
    def learns_reverse(self) -> bool:
        """Whether the run learns the reverse direction too, as back-translation needs."""
        return bool(self.both_ways or self.mono)
