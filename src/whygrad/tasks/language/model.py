"""A language model with its tokens: it continues a text, and scores one."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from whygrad.backends import open_device
from whygrad.backends.devices import Device, memory_reported
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.arrays import to_numpy
from whygrad.core.language import Text
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.decoding.search import Sampling, sample
from whygrad.errors import InputError, in_python
from whygrad.insight import drawing
from whygrad.insight.render.blocks import Block, Curves, Paragraph
from whygrad.models.gpt import GPT
from whygrad.models.windows import WindowBatch
from whygrad.pretrained.families.gpt import open_model
from whygrad.settings import BaseSettings, Count
from whygrad.tasks.language.defaults import LARGE
from whygrad.tasks.language.storage import check_own
from whygrad.tasks.language.vocabulary import Messages, Vocabulary
from whygrad.training.threads import blas_threads, core_count, threads

MAX_TOKENS, TEMPERATURE = 200, 0.8
LONGEST_TOKEN = 256  # characters; no prompt that fits has more than so many for each of its tokens
# In one pass, unless a window has more. Fewer would not repay reading the weights, and more would leave the cache.
ROWS = 512


class Writing(BaseSettings, frozen=True):
    """The flags of `whygrad generate`."""

    max_tokens: Annotated[int, Field(ge=0, le=1_000_000_000)] = MAX_TOKENS
    temperature: Annotated[float, Field(ge=0)] = TEMPERATURE
    top_k: Count | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0)] | None = None
    chat: bool = False


class Scores(NamedTuple):
    loss: float  # in nats, for each token
    perplexity: float
    tokens: int  # that were predicted: all but the first, which has nothing before it


class LanguageModel:
    @memory_reported("use a smaller model")
    def __init__(
        self,
        model: GPT,
        vocabulary: Vocabulary,
        description: dict[str, Any] | None = None,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self.model, self.vocabulary, self.description = model, vocabulary, description or {}
        self.device = device or open_device("cpu")
        self.threads = (threads or core_count()) if self.device.threaded else 1
        check_own(model.shape, self.device.user_ops)
        self.device.place(model.parameters)

    @classmethod
    @in_python
    @memory_reported("use a smaller model")
    def load(
        cls,
        model: str | os.PathLike[str],
        *,
        device: str = "cpu",
        threads: int | None = None,
        ops: OpsSource | UserOps = None,
        int8: bool = False,
    ) -> "LanguageModel":
        """Open a model folder, or a published model of GPT-2's or Llama's family, by its folder or its hub name."""
        place = open_device(device, threads, ops, int8)
        return cls(*open_model(model, place.user_ops), device=place, threads=threads)

    @in_python
    def generate(
        self,
        prompt: str | Messages,
        max_tokens: int = MAX_TOKENS,
        *,
        temperature: float = TEMPERATURE,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        chat: bool = False,
    ) -> str:
        """The text that follows the prompt. At temperature 0, each token is the likeliest.

        With `chat`, it is the answer to a question, or to a list of messages, each with a "role" and a "content".
        """
        how = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed, "chat": chat}
        return "".join(self.stream(prompt, max_tokens, **how))

    @in_python
    def stream(self, prompt: str | Messages, max_tokens: int = MAX_TOKENS, **how: Any) -> Iterator[str]:
        """The same as `generate`, a piece at a time."""
        writing = Writing(max_tokens=max_tokens, **how)
        ids = self.prompt_ids(prompt, writing.chat)
        return self.vocabulary.spelled(ids, self.following(ids, writing))

    @in_python
    def evaluate(self, text: str, context: int | None = None) -> Scores:
        """How well it predicts the text, in windows that do not overlap, as long as `context` or as its own."""
        most = self.model.shape.context
        if not isinstance(text, str):
            raise InputError("Give the text itself, as one string.")
        if context is not None and not 1 <= context <= most:
            raise InputError(f"--context must be from 1 to this model's {most:,}, not {context}.")
        if len(ids := self.vocabulary.encode_long(text)) < 2:
            raise InputError("The text is too short to score: one token is needed to predict another from.")
        self._report_unknown(text, ids, "They are scored as one token, <unk>")
        loss = self.loss(ids, context or most)
        with np.errstate(over="ignore"):
            return Scores(loss, float(np.exp(loss)), len(ids) - 1)

    @in_python
    def logits(self, text: str) -> np.ndarray:
        """[tokens, vocabulary]: after each token of the text, a score for every token that could come next."""
        ids, device = self.prompt_ids(text), self.device
        where = Sentences.packed([len(ids)]).moved(device.move)
        rows = self.model.read(device.move(np.array(ids)), where, where, Run(device.ops))
        return device.ops.to_host(device.ops.linear(*rows)[0])

    def prompt_ids(self, prompt: str | Messages, chat: bool = False, what: str = "prompt") -> list[int]:
        if not isinstance(prompt, str) and not (chat and _are_messages(prompt)):
            raise InputError(
                f'Give the {what} as one string; or with --chat, as a list of {{"role": …, "content": …}}.'
            )
        if not prompt or (isinstance(prompt, str) and not prompt.strip(" ")):
            raise InputError(
                f"The {what} is empty. Give a few words for the model to go on from.",
                "文本是空的。请写几个词，让模型接着写。",
            )
        if chat:
            prompt = self.vocabulary.chat(
                [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            )
        assert isinstance(prompt, str)
        most = self.model.shape.context
        is_huge = len(prompt) > LONGEST_TOKEN * most
        # A template has its own beginning.
        ids = [] if is_huge else self.vocabulary.encode(prompt, begins=not chat)
        if is_huge or len(ids) > most:
            size = f"{len(prompt):,} characters" if is_huge else f"{len(ids):,} tokens"
            raise InputError(
                f"The {what} is too long: it has {size}, and this model's context holds {most:,} tokens. Shorten it.",
                f"文本太长：这个模型的上下文最多容纳 {most:,} 个词元。请缩短一些。",
            )
        if not ids:
            raise InputError(
                f"The {what} is empty in this model's tokens. Give other words.",
                "用这个模型的词元来看，文本是空的。请换几个词。",
            )
        self._report_unknown(prompt, ids, "It reads them as <unk>")
        return ids

    def following(self, ids: Sequence[int], writing: Writing) -> Iterator[int]:
        """The ids that it writes after these, up to one that ends a text."""
        sampling = Sampling(writing.temperature, writing.top_k, writing.top_p)
        random, banned = np.random.default_rng(writing.seed), list(self.vocabulary.banned)

        def choose(logits: np.ndarray) -> int:
            if not math.isfinite(logits.max()):
                raise InputError(
                    "This model's numbers are not finite, so it cannot write. `whygrad doctor` says why.",
                    "这个模型里有不是有限值的数，所以写不出东西。`whygrad doctor` 能说明原因。",
                )
            logits[banned] = -math.inf
            drawn, chances = sampling.odds(logits)
            return int(drawn[0] if len(drawn) == 1 else random.choice(drawn, p=chances))

        context, count = self.model.shape.context, self.threads if self.model.parameters.size > LARGE else 1
        tokens = sample(self.model.read, self.device, ids, writing.max_tokens, context, choose, count)
        with blas_threads(self.threads), memory_reported("shorten the prompt"):
            yield from takewhile(lambda token: token not in self.vocabulary.stops, tokens)

    @memory_reported("give a smaller --context")
    def loss(self, ids: np.ndarray, window: int) -> float:
        """The mean over every id but the first."""
        device, span = self.device, window * max(1, ROWS // window)

        def summed(start: int) -> float:
            firsts = range(start, min(start + span, len(ids) - 1), window)
            batch = WindowBatch.of([ids[first : first + window + 1] for first in firsts]).moved(device.move)
            with np.errstate(all="ignore"):
                rows = self.model.read(batch.input_ids, batch.windows, batch.windows, Run(device.ops))
                return -float(
                    to_numpy(device.ops.target_scores(*rows, batch.target_ids)).sum(dtype=np.float64)
                )

        with threads(self.threads) as each:
            return sum(each(summed, range(0, len(ids) - 1, span))) / (len(ids) - 1)

    def warm_up(self) -> None:
        """Loads or compiles the kernels that writing needs, so that a clock need not count that."""
        list(self.following([0], Writing(max_tokens=1, temperature=0)))

    def curves(self) -> Curves:
        return drawing.curves(self.description)

    def __repr__(self) -> str:
        return f"<{self._title.en}: {self.model.parameters.size:,} parameters, on {self.device.name}>"

    def _repr_html_(self) -> str:
        s, curves = self.model.shape, self.curves()
        shape = Text(
            f"A decoder of width {s.width}. Layers: {s.layers}; heads: {s.heads}. It knows {s.vocabulary:,} different "
            f"tokens, and reads up to {s.context:,} at once.",
            f"宽度为 {s.width} 的解码器：{s.layers} 层，{s.heads} 个头。词表 {s.vocabulary:,}，"
            f"一次最多读 {s.context:,} 个词元。",
        )
        blocks: list[Block] = [Paragraph(shape), *[curves] * any(points for _, points in curves.lines)]
        return drawing.card(self._title, [*blocks, drawing.parts(self.model.parameters)])

    @property
    def _title(self) -> Text:
        name = self.description.get("published", "")
        return Text(f"Language model {name}".strip(), f"语言模型 {name}".strip())

    def _report_unknown(self, text: str, ids: Any, fate: str) -> None:
        """Only a vocabulary of characters has any."""
        if len(places := np.flatnonzero(np.asarray(ids) == self.vocabulary.unknown)):
            examples = " ".join(repr(c)[1:-1] for c, _ in Counter(text[n] for n in places).most_common(10))
            warnings.warn(
                f"The model has no token for {len(places):,} of these {len(text):,} characters: {examples}. {fate}.",
                stacklevel=4,
            )


def _are_messages(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(
        isinstance(one, dict) and all(isinstance(one.get(key), str) for key in ("role", "content"))
        for one in given
    )
