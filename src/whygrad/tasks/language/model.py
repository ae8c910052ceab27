"""This module defines `LanguageModel`, which continues a text and scores one, and opens such a model by its name.

It deals with prompts, sampling and threads. The arithmetic is left to a `LanguageNetwork`, and the tokens to a
`Vocabulary`. `self.model` holds the weights and the architecture's sizes (its `shape`), and `self.network` is the
adapter that runs it on the device. `ops` or `user_ops` are operations that the user wrote to replace built-in ones.
"""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import Device, report_out_of_memory
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.decoding.sampling import Sampling
from whygrad.errors import InputError, in_python
from whygrad.insight.render.blocks import Block, Curves, Paragraph
from whygrad.insight.render.model_card import draw_card, list_parts, recorded_curves
from whygrad.messages import Message
from whygrad.models.windows import WindowBatch
from whygrad.pretrained.files import is_published
from whygrad.pretrained.loader import LANGUAGE_MODEL_COPIES, load_language_model
from whygrad.tasks.language import storage
from whygrad.tasks.language.defaults import LARGE_MODEL_PARAMETERS
from whygrad.tasks.language.network import LanguageNetwork
from whygrad.tasks.language.networks import network_class_of, open_network
from whygrad.tasks.language.settings import DEFAULT_MAX_TOKENS, DEFAULT_TEMPERATURE, GenerationSettings
from whygrad.tasks.language.storage import TextModel
from whygrad.tasks.language.vocabulary import Conversation, PublishedVocabulary, Vocabulary
from whygrad.tasks.sequence.store import SequenceModel
from whygrad.training.threads import blas_threads, core_count, thread_pool

# A prompt with more characters than this for each token of the context is refused without being encoded.
MAX_CHARACTERS_PER_TOKEN = 256
MAX_UNKNOWN_EXAMPLES = 10  # the most characters that a warning about unknown characters quotes

USE_A_SMALLER_MODEL = Message("use a smaller model")


class TextScores(NamedTuple):
    """How well a language model predicts a text."""

    loss: float  # in nats, for each token
    perplexity: float
    tokens: int  # the number of tokens that were predicted: all but the first, which has nothing before it


def open_language_model(
    name: str | os.PathLike[str], user_ops: UserOps, copies: float = LANGUAGE_MODEL_COPIES
) -> TextModel:
    """Open a model folder, a folder in Hugging Face's layout, or a name on its hub.

    A published model is refused unless the memory can hold `copies` times the size of its weights.
    """
    if is_published(name):
        published = load_language_model(name, copies)
        return TextModel(published.network, PublishedVocabulary(published.tokenizer), published.record)
    path = Path(name).expanduser()
    if str(name) == "bundled" and not path.is_dir():  # That is the name of the model that ships with whygrad.
        raise InputError(
            Message(
                "The bundled model is a translator. Name a language model, such as distilbert/distilgpt2."
            )
        )
    return storage.load(path, user_ops)


class LanguageModel:
    """A language model with its vocabulary, on a device. `load` opens one, and `whygrad.train` makes one."""

    @report_out_of_memory(USE_A_SMALLER_MODEL)
    def __init__(
        self,
        model: SequenceModel,
        vocabulary: Vocabulary,
        description: dict[str, Any] | None = None,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.vocabulary = vocabulary
        self.description = description or {}  # how it was trained, or where it was published
        self.device = network_class_of(model).choose_device(device or open_device("cpu"))
        # A device that is not `threaded`, such as a GPU, spreads each operation over its hardware by itself.
        self.threads = (threads or core_count()) if self.device.threaded else 1
        self.network.check_user_ops()
        self.device.place(model.parameters)  # This moves the weights to the device.

    @property
    def network(self) -> LanguageNetwork:
        """The adapter that runs `self.model` on the device, whether that is our GPT or a user's class."""
        return open_network(self.model, self.device)

    @classmethod
    @in_python
    @report_out_of_memory(USE_A_SMALLER_MODEL)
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
        opened_device = open_device(device, threads, ops, int8)
        opened = open_language_model(model, opened_device.user_ops)
        return cls(opened.model, opened.vocabulary, opened.description, device=opened_device, threads=threads)

    @in_python
    def generate(
        self,
        prompt: str | Conversation,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        *,
        temperature: float = DEFAULT_TEMPERATURE,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        chat: bool = False,
    ) -> str:
        """Return the text that follows the prompt. At temperature 0, each token is the likeliest.

        With `chat`, it is the answer to a question, or to a list of messages, each with a "role" and a "content".
        """
        pieces = self.stream(
            prompt, max_tokens, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed, chat=chat
        )
        return "".join(pieces)

    @in_python
    def stream(
        self, prompt: str | Conversation, max_tokens: int = DEFAULT_MAX_TOKENS, **how: Any
    ) -> Iterator[str]:
        """Do as `generate` does, with the same arguments, but yield the text a piece at a time."""
        settings = GenerationSettings(max_tokens=max_tokens, **how)
        ids = self.prompt_ids(prompt, settings.chat)
        return self.vocabulary.decode_stream(ids, self.following(ids, settings))

    @in_python
    def evaluate(self, text: str, context: int | None = None) -> TextScores:
        """Score a text, in windows that do not overlap. Each has `context` tokens, by default the model's limit."""
        own_context = self.model.shape.context
        if not isinstance(text, str):
            raise InputError(Message("Give the text itself, as one string."))
        if context is not None and not 1 <= context <= own_context:
            raise InputError(
                Message(
                    "{--context} must be from 1 to this model's {most:,}, not {context}.",
                    most=own_context,
                    context=context,
                )
            )
        ids = self.vocabulary.encode_long(text)
        if len(ids) < 2:
            raise InputError(
                Message("The text is too short to score: one token is needed to predict another from.")
            )
        consequence = Message("They are scored as one token, <unk>.")
        self._warn_of_unknown_characters(text, ids, consequence)
        loss = self.loss(ids, context or own_context)
        with np.errstate(over="ignore"):
            return TextScores(loss, perplexity=float(np.exp(loss)), tokens=len(ids) - 1)

    @in_python
    def logits(self, text: str) -> np.ndarray:
        """Return [tokens, vocabulary]: after each token of the text, a score for every token that could come next."""
        return self.network.compute_logits(self.prompt_ids(text))

    def prompt_ids(self, prompt: str | Conversation, chat: bool = False, what: str = "prompt") -> list[int]:
        """Encode a prompt, and refuse one that is empty or too long. `what` is its noun in errors, such as "text"."""
        text = self._prompt_text(prompt, chat, what)
        context = self.model.shape.context
        if len(text) > MAX_CHARACTERS_PER_TOKEN * context:
            size = Message("{count:,} characters", count=len(text))
            raise _prompt_too_long(what, size, context)
        # `begins` adds the model's start token, which a chat template already has.
        ids = self.vocabulary.encode(text, begins=not chat)
        if len(ids) > context:
            size = Message("{count:,} tokens", count=len(ids))
            raise _prompt_too_long(what, size, context)
        if not ids:
            raise InputError(
                Message("The {what} is empty in this model's tokens. Give other words.", what=what)
            )
        consequence = Message("It reads them as <unk>.")
        self._warn_of_unknown_characters(text, ids, consequence)
        return ids

    def _prompt_text(self, prompt: str | Conversation, chat: bool, what: str) -> str:
        """Return the text that the model will read: the prompt itself, or the chat template filled in with it."""
        if isinstance(prompt, str):
            is_empty = not prompt.strip(" ")
        elif chat and _is_conversation(prompt):
            is_empty = not prompt
        else:
            raise InputError(
                Message(
                    'Give the {what} as one string; or with {--chat}, as a list of {{"role": …, "content": …}}.',
                    what=what,
                )
            )
        if is_empty:
            raise InputError(
                Message("The {what} is empty. Give a few words for the model to go on from.", what=what)
            )
        if not isinstance(prompt, str):
            return self.vocabulary.chat(prompt)
        if chat:
            return self.vocabulary.chat([{"role": "user", "content": prompt}])
        return prompt

    def following(self, ids: Sequence[int], writing: GenerationSettings) -> Iterator[int]:
        """Sample the tokens that follow `ids`, and yield each one's id. `writing` holds the sampling settings.

        Sampling stops at a token that ends a text, which is not yielded.
        """
        sampling = Sampling(writing.temperature, writing.top_k, writing.top_p)
        random = np.random.default_rng(writing.seed)
        banned = list(self.vocabulary.banned)  # the ids that are never generated, such as that of <unk>

        def choose(logits: np.ndarray) -> int:
            _require_finite(logits)
            logits[banned] = -math.inf
            candidates, probabilities = sampling.distribution(logits)
            if len(candidates) == 1:
                return int(candidates[0])
            return int(random.choice(candidates, p=probabilities))

        # One token of a small model is too little work to share among threads.
        thread_count = self.threads if self.model.parameters.size > LARGE_MODEL_PARAMETERS else 1
        tokens = self.network.generate_ids(ids, writing.max_tokens, choose, thread_count)
        with blas_threads(self.threads), report_out_of_memory(Message("shorten the prompt")):
            for token in tokens:
                if token in self.vocabulary.stops:
                    return
                yield token

    @report_out_of_memory(Message("give a smaller {--context}"))
    def loss(self, ids: np.ndarray, window: int) -> float:
        """Return the mean cross-entropy of every id but the first, reading `window` ids at a time."""
        target_count = len(ids) - 1
        windows_per_pass = max(1, self.network.tokens_per_pass // window)
        targets_per_pass = window * windows_per_pass

        def summed_loss(start: int) -> float:
            """Sum the loss of one pass. Each window has one more id, which is only predicted."""
            window_starts = range(start, min(start + targets_per_pass, target_count), window)
            batch = WindowBatch.of([ids[first : first + window + 1] for first in window_starts])
            with np.errstate(all="ignore"):
                return -float(self.network.score_targets(batch).sum(dtype=np.float64))

        with thread_pool(self.threads) as parallel_map:
            return sum(parallel_map(summed_loss, range(0, target_count, targets_per_pass))) / target_count

    def warm_up(self) -> None:
        """Load or compile the kernels that generating needs, so that a timing or a time limit leaves that out."""
        list(self.following([0], GenerationSettings(max_tokens=1, temperature=0)))

    def curves(self) -> Curves:
        """Return the learning curves of the run that trained this model."""
        return recorded_curves(self.description)

    def __repr__(self) -> str:
        return f"<{self._title}: {self.model.parameters.size:,} parameters, on {self.device.name}>"

    def _repr_html_(self) -> str:
        """Return the card that Jupyter shows."""
        blocks: list[Block] = [Paragraph(self.network.describe())]
        curves = self.curves()
        if any(points for _, points in curves.lines):
            blocks.append(curves)
        blocks.append(list_parts(self.model.parameters))
        return draw_card(self._title, blocks)

    @property
    def _title(self) -> Message:
        if name := self.description.get("published"):
            return Message("Language model {name}", name=name)
        return Message("Language model")

    def _warn_of_unknown_characters(
        self, text: str, ids: Sequence[int] | np.ndarray, consequence: Message
    ) -> None:
        """Warn if the text has characters with no token.

        Only a vocabulary of characters can lack a token. There each id is one character, so they share a position.
        """
        positions = np.flatnonzero(np.asarray(ids) == self.vocabulary.unknown)
        if not len(positions):
            return
        commonest = Counter(text[position] for position in positions).most_common(MAX_UNKNOWN_EXAMPLES)
        message = Message(
            "The model has no token for {unknown:,} of these {total:,} characters: {examples}. {consequence}",
            unknown=len(positions),
            total=len(text),
            # `repr`, less its quotes, makes a character such as a tab visible.
            examples=" ".join(repr(character)[1:-1] for character, _ in commonest),
            consequence=consequence,
        )
        warnings.warn(message, stacklevel=4)  # This points the warning at a caller further out.


def _is_conversation(prompt: object) -> bool:
    return isinstance(prompt, list | tuple) and all(map(_is_turn, prompt))


def _is_turn(turn: object) -> bool:
    return (
        isinstance(turn, dict) and isinstance(turn.get("role"), str) and isinstance(turn.get("content"), str)
    )


def _prompt_too_long(what: str, size: Message, context: int) -> InputError:
    return InputError(
        Message(
            "The {what} is too long: it has {size}, and this model's context holds {context:,} tokens. Shorten it.",
            what=what,
            size=size,
            context=context,
        )
    )


def _require_finite(logits: np.ndarray) -> None:
    if not math.isfinite(logits.max()):
        raise InputError(
            Message("This model's numbers are not finite, so it cannot write. `whygrad doctor` says why.")
        )
