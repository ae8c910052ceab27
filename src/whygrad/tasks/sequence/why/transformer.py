"""This module holds the probes of `whygrad why` for a Transformer: rating and ablating heads, and the logit lens.

Each is a set of *hooks* for one pass: functions that are called in the place of operations, in a dict by the
operations' names. Like an operation, a hook returns a result and a backward function. A *site* is the name of a
sub-layer in the model, such as "decoder.0.cross_attention", and a head is known by its site and its index there. An
`Attribution` says how much one token of the answer owes to a head. Its *cell* names the attention weight that `whygrad
explain` can work out.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation
from whygrad.core.run import Noise
from whygrad.core.sentences import Sentences
from whygrad.insight.why.case import Attribution
from whygrad.insight.why.hooks import Hook
from whygrad.messages import Message

ATTENTION_OPERATIONS = ("attend", "attend_in_groups")


class SublayerInfo(NamedTuple):
    """What `why` needs to know of one attention or feed-forward sub-layer."""

    site: str
    title: Message  # such as "decoder layer 1's feed-forward"
    writes_answer: bool  # whether it adds to the rows that the output layer reads; False in an encoder
    name_key: Callable[[int], str]  # gives the word or token at a position among the keys that it attends to


class Head(NamedTuple):
    """One head of attention."""

    site: str
    number: int  # counted from 0


class AttentionArguments(NamedTuple):
    """The arguments of the operations `attend` and `attend_in_groups`."""

    q: Array
    k: Array
    v: Array
    queries: Sentences  # which rows of `q` belong to which sentence
    keys: Sentences  # the same for `k` and `v`
    heads: int  # the number of heads
    causal: bool


def ablate_heads(ablated: Collection[Head]) -> dict[str, Hook]:
    """Return hooks that set the output of these heads to zero."""

    def attend(site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
        y, backward = operation(*arguments)  # [T, heads × head width]
        head_count = AttentionArguments(*arguments).heads
        is_on = [Head(site, number) not in ablated for number in range(head_count)]
        head_width = y.shape[1] // head_count
        return y * np.repeat(is_on, head_width), backward

    return dict.fromkeys(ATTENTION_OPERATIONS, attend)


class HeadRater:
    """These hooks rate each head, in the backward pass, by its output times that output's gradient."""

    def __init__(self, sublayers: Sequence[SublayerInfo]) -> None:
        self._sublayer_by_site = {sublayer.site: sublayer for sublayer in sublayers}
        self.attributions: list[Attribution] = []
        # A model that lists no sub-layers has no names for its heads, so they are not rated.
        self.hooks: dict[str, Hook] = dict.fromkeys(ATTENTION_OPERATIONS, self._attend) if sublayers else {}

    def _attend(self, site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
        """Run attention as it is, with a backward function that rates its heads on the way."""
        y, backward = operation(*arguments)
        attention = AttentionArguments(*arguments)

        def watching_backward(dy: Array) -> Any:
            ratings = (y * dy).reshape(len(y), attention.heads, -1).sum(axis=2)  # [T, heads]
            for number in range(attention.heads):
                self.attributions.append(self._describe(Head(site, number), ratings[:, number], attention))
            return backward(dy)

        return y, watching_backward

    def _describe(self, head: Head, rating_by_row: Array, attention: AttentionArguments) -> Attribution:
        """Make a head's attribution. It names what the head attends to most, in the row with the highest rating."""
        sublayer = self._sublayer_by_site[head.site]
        row = int(rating_by_row.argmax())
        position = _most_attended_key(attention, head.number, row)
        name = Message(
            "head {number} of {sublayer}, which looks at “{word}”",
            number=head.number,
            sublayer=sublayer.title,
            word=sublayer.name_key(position),
        )
        cell = f"{head.site}.weights[{head.number},{row},{position}]"
        return Attribution(name=name, estimate=float(rating_by_row.sum()), cell=cell, key=head)


def _most_attended_key(attention: AttentionArguments, head: int, row: int) -> int:
    """Return the position of the key with the highest score for this row's query.

    The scores are computed again here, since the attention kernels do not keep them.
    """
    head_width = attention.q.shape[1] // attention.heads
    query = attention.q[row].reshape(attention.heads, head_width)[head]
    keys = attention.k.reshape(len(attention.k), -1, head_width)  # [T, key heads, head width]
    if attention.causal:
        keys = keys[: row + 1]
    key_head = head * keys.shape[1] // attention.heads  # In grouped-query attention, several heads share one.
    return int((keys[:, key_head] @ query).argmax())


class LogitLens:
    """These hooks make a pass predict the next token from each sub-layer, as if the model ended there.

    They keep the last row of the residual stream after each sub-layer that writes the answer. The last sub-layer's
    output is then replaced by those rows, so the final norm and the output layer give one row of logits for each
    sub-layer.
    """

    def __init__(self, sublayers: Sequence[SublayerInfo]) -> None:
        self.sublayers = [sublayer for sublayer in sublayers if sublayer.writes_answer]
        self.branches: list[Array] = []  # what each of them added to the last row
        self.hooks: dict[str, Hook] = {"residual": self._residual}
        self._sites = [sublayer.site for sublayer in self.sublayers]
        self._stream_rows: list[Array] = []

    def _residual(
        self, site: str, operation: Operation, skip: Array, branch: Array, noise: Noise
    ) -> tuple[Array, Backward]:
        """Keep the last row of `skip + branch`, and at the last sub-layer return all those rows.

        `noise` is the dropout's, and is only passed on.
        """
        y, backward = operation(skip, branch, noise)
        if site in self._sites:
            self._stream_rows.append(y[-1].copy())
            self.branches.append(branch[-1].copy())
        if site == self._sites[-1]:
            y = np.stack(self._stream_rows)
        return y, backward
