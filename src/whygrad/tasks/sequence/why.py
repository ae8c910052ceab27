"""A case of any model that writes a token at a time."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.language import Text
from whygrad.core.operation import Operation
from whygrad.core.run import Batch, Run
from whygrad.errors import InputError
from whygrad.insight.why.case import Case, Choice, Option, Push, Tapped
from whygrad.insight.why.case import LensReading as Stage
from whygrad.insight.why.hooks import Hook as Tap
from whygrad.text.tokenizers import UNSPACED

RIVALS = 3
_LETTER = rf"[^\W{UNSPACED}]"
_JOINED = re.compile(f"(?<={_LETTER})['’]?{_LETTER}|(?<={_LETTER}['’]){_LETTER}")


class Word(NamedTuple):
    text: str
    start: int  # among the tokens
    stop: int


def split_into_words(ids: Sequence[int], decode: Callable[[Sequence[int]], str]) -> list[Word]:
    """Tokens that spell one word, or one character, go together."""
    texts = [decode(ids[:n]).rstrip("\ufffd") for n in range(len(ids) + 1)]
    whole, words, start = texts[-1], [], 0
    for stop in range(1, len(ids) + 1):
        end = len(texts[stop])
        text = whole[len(texts[start]) : end]
        if stop == len(ids) or (text.strip(" ") and not _JOINED.match(whole, end)):
            words.append(Word(text.strip(" "), start, stop))
            start = stop
    return words


class TokenCase(Case):
    reads: list[int]  # the input's ids
    inputs: list[Word]  # those of them that can be taken away
    written: list[int]  # the answer's
    right: list[int] | None
    place: int  # of the choice, in the answer
    decode: Callable[[Sequence[int]], str]  # of what it writes
    embedding: str  # the site at which the input's tokens become vectors
    stack: str  # how the names of the layers that write begin

    @abstractmethod
    def batch(self, reads: list[int], written: list[int]) -> Batch:
        """One in which the last rows predict these tokens."""

    @abstractmethod
    def name(self, token: int) -> str: ...

    @abstractmethod
    def looked_at(self, site: str, place: int) -> str:
        """The token in that place among the keys of that attention."""

    def decide(self, token: int | None) -> None:
        """The choice is that token; or the first that parts from the right answer; or else the least sure one."""
        own = self.log_probabilities(self.written)
        if not np.isfinite(own).all():
            raise InputError(
                "This model's numbers are not finite. `whygrad doctor` says why.",
                "这个模型里有不是有限值的数。`whygrad doctor` 能说明原因。",
            )
        pairs = enumerate(zip(self.written, self.right or (), strict=False))
        parted = next((n for n, (ours, theirs) in pairs if ours != theirs), None)
        if token is not None and not 0 <= token < len(self.written):
            raise InputError(
                f"--token must be from 0 to {len(self.written) - 1}, as the answer has no more.",
                f"--token 必须在 0 到 {len(self.written) - 1} 之间，因为回答只有这么长。",
            )
        self.place = next(place for place in (token, parted, int(own.argmin())) if place is not None)
        self.is_asked, parted = token is not None, parted if parted == self.place else None
        self._token, batch = self.written[self.place], self._batch_up_to_choice(self.reads)
        self._row, odds = batch.size - 1, np.exp(self._pass(batch)[0][-1])
        self.word, self.right_word = (
            self._word_at(ids) for ids in (self.written, self.right if parted is not None else None)
        )

        def option(token: int, word: Word | None = None) -> Option:
            return Option(word.text if word and word.text else self.name(token), float(odds[token]))

        wanted = None if parted is None or not self.right else self.right[parted]
        rivals = [
            option(n) for n in np.argsort(-odds)[: RIVALS + 2].tolist() if n not in (self._token, wanted)
        ]
        self.choice = Choice(
            option(self._token, self.word),
            rivals[:RIVALS],
            None if wanted is None else option(wanted, self.right_word),
            f"logits[{self._row},{self._token}]",
            self.decode(self.written[: self.word.start if self.word else self.place]).strip(),
        )

    def log_probabilities(self, written: list[int]) -> np.ndarray:
        return self._pass(self.batch(self.reads, written), rows=len(written))[0][range(len(written)), written]

    def level(self, without: Word | None = None, off: Sequence[tuple[str, int]] = ()) -> float:
        def attend(site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
            y, backward = operation(*arguments)
            is_on = [(site, head) not in off for head in range(arguments[5])]
            return y * np.repeat(is_on, y.shape[1] // len(is_on)), backward

        reads = self.reads[: without.start] + self.reads[without.stop :] if without else self.reads
        taps = {"attend": attend, "attend_in_groups": attend} if off else {}
        return math.exp(self._pass(self._batch_up_to_choice(reads), taps)[0][-1, self._token])

    def gradients(self) -> tuple[list[Push], list[Push]]:
        """An input is rated by the length of its vectors' gradient, and a head by its output times its gradient."""
        inputs: list[Push] = []
        heads: list[Push] = []

        def embed(site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
            y = operation(*arguments)[0]

            def seen(dy: Array, dtable: Array) -> None:
                for word in self.inputs if site == self.embedding else ():
                    own = dy[word.start : word.stop]
                    row, column = np.unravel_index(np.abs(own).argmax(), own.shape)
                    cell = f"{site}[{word.start + row},{column}]"
                    inputs.append(Push(Text(word.text, word.text), float(np.linalg.norm(own)), cell, word))

            return y, seen

        def attend(site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
            y, backward = operation(*arguments)

            def seen(dy: Array) -> Any:
                shares = (y * dy).reshape(len(y), arguments[5], -1).sum(axis=2)  # [T, H]
                heads.extend(self._head(site, h, shares[:, h], *arguments) for h in range(shares.shape[1]))
                return backward(dy)

            return y, seen

        taps = {"embed": embed, "look_up": embed, "attend": attend, "attend_in_groups": attend}
        self._pass(self._batch_up_to_choice(self.reads), taps, backward=True)[1](1.0)
        return inputs, heads

    def stages(self) -> list[Stage]:
        """Each sub-layer's sum is handed to the last norm and the output layer, as if the model ended there."""
        sums: dict[str, tuple[Array, Array]] = {}
        last = [
            name
            for name in self.model.parameters.parts
            if name.startswith(self.stack) and name.count(".") == 2
        ][-1]

        def residual(
            site: str, operation: Operation, skip: Array, branch: Array, noise: Any
        ) -> tuple[Array, Backward]:
            y, backward = operation(skip, branch, noise)
            if site.startswith(self.stack):
                sums[site] = y[-1].copy(), branch[-1].copy()
            return np.stack([total for total, _ in sums.values()]) if site == last else y, backward

        odds = np.exp(self._pass(self._batch_up_to_choice(self.reads), {"residual": residual}, rows=0)[0])
        return [
            Stage(
                self._title(site),
                float(row[self._token]),
                self.name(int(row.argmax())),
                int(row.argmax()) == self._token,
                f"{site}.sum[{self._row},{np.argmax(branch * self._direction)}]",
            )
            for (site, (_, branch)), row in zip(sums.items(), odds, strict=True)
        ]

    def contrast(self, word: Word | None = None) -> tuple[Batch, Batch | None]:
        """With no right answer to set against it, one word stands alone: this one, or the one that was chosen."""
        if self.right and self.choice.wanted:
            return self.batch(self.reads, self.written), self.batch(self.reads, self.right)
        _, start, stop = word or self.word or Word("", self.place, self.place + 1)
        before = self.batch(self.reads, self.written[:start]) if start else None
        return self.batch(self.reads, self.written[:stop]), before

    def _word_at(self, ids: list[int] | None) -> Word | None:
        return next(
            (
                word
                for word in split_into_words(ids or [], self.decode)
                if word.start <= self.place < word.stop
            ),
            None,
        )

    def _batch_up_to_choice(self, reads: list[int]) -> Batch:
        return self.batch(reads, self.written[: self.place + 1])

    def _pass(
        self, batch: Batch, taps: dict[str, Tap] | None = None, rows: int = 1, backward: bool = False
    ) -> tuple[np.ndarray, Backward]:
        """The log-probabilities of the last rows, or of all; and the backward pass from that of the choice."""

        def output_loss(
            site: str, _: Operation, x: Array, weight: Array, bias: Array, *rest: Any
        ) -> tuple[Array, Backward]:
            logits = (x[-rows:] @ weight.T + bias).astype(np.float64)
            logits -= logits.max(axis=1, keepdims=True)
            log_p = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

            def from_choice(*_: Any) -> Array:
                dx = np.zeros_like(x)
                self._direction = dx[-1] = weight[self._token] - np.exp(log_p[-1]).astype(x.dtype) @ weight
                return dx

            return log_p, from_choice

        ops: Any = Tapped(self.ops, {"output_loss": output_loss, **(taps or {})})
        return self.model.loss(
            batch, Run(ops, np.zeros_like(self.model.parameters.flat) if backward else None)
        )

    def _head(self, site: str, head: int, shares: Array, q: Array, k: Array, *rest: Any) -> Push:
        """It is named with what it looks at, from the row in which it matters most."""
        row, (heads, causal), width = int(shares.argmax()), rest[3:5], q.shape[1] // rest[3]
        keys = k.reshape(len(k), -1, width)[: row + 1 if causal else None]
        place = int((keys[:, head * keys.shape[1] // heads] @ q[row].reshape(heads, width)[head]).argmax())
        (en, zh), seen = self._title(site), self.looked_at(site, place)
        name = Text(f"head {head} of {en}, which looks at “{seen}”", f"{zh}的 {head} 号头（看着“{seen}”）")
        return Push(name, float(shares.sum()), f"{site}.weights[{head},{row},{place}]", (site, head))

    def _title(self, site: str) -> Text:
        layer, own = (self.model.parameters.parts[name] for name in (site.rpartition(".")[0], site))
        en, zh = layer.en.partition(" (")[0].lower(), layer.zh.partition("（")[0]
        return Text(f"{en}'s {own.en}", f"{zh}{own.zh}")
