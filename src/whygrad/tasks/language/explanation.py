"""One text through a language model: every stage with its shape, and the arithmetic of attention."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.language import Language, Text
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.core.tracer import Tracer
from whygrad.errors import InputError
from whygrad.tasks.sequence.explanation import TokenExplanation
from whygrad.insight.render.blocks import Block, Paragraph, Section, Tokens
from whygrad.models.gpt import GPT, TEXT, WORDS
from whygrad.ops import Ops
from whygrad.tasks.language.model import LanguageModel

MOST_TOKENS = 128
COUNTS = Text("1 where a row counts towards the loss, and 0 elsewhere", "计入损失的行为 1，其余为 0")


@dataclass
class _Continuation:
    """A model, and the batch of one text on which only some of its rows are scored."""

    model: GPT
    ids: np.ndarray
    targets: list[int]  # If there is one too few, the last is the model's own choice.
    counts: np.ndarray

    def __post_init__(self) -> None:
        self.parameters, self.size = self.model.parameters, int(self.counts.sum())

    def split(self, count: int) -> list["_Continuation"]:
        return [self]

    def loss(self, batch: Any, run: Run) -> tuple[Array, Backward]:
        weight, bias, ops = self.model.output_weight, self.model.output_bias, run.ops
        x, decode_backward = self.model.decode(self.ids, Sentences.packed([len(self.ids)]), run)
        logits, linear_backward = ops.at("logits", (x, weight.value)).linear(x, weight.value, bias.value)
        self.targets = [*self.targets, int(logits[-1].argmax())][: len(self.ids)]
        losses, entropy_backward = ops.at("losses").cross_entropy(logits, np.array(self.targets), 0.0)
        counted, count_backward = ops.at("losses.counted").multiply(self.counts, losses)
        loss, mean_backward = ops.at("loss").mean(counted, run.total)

        def backward(dloss: float) -> None:
            dlogits = entropy_backward(count_backward(mean_backward(dloss))[1])
            decode_backward(linear_backward(dlogits, run.gradient(weight), run.gradient(bias)))

        return loss, backward


class TextExplanation(TokenExplanation):
    """The loss is that of the target, which follows the text; or with none, that of the text's own tokens."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        model: LanguageModel,
        text: str,
        target: str | None,
        named: Sequence[str],
        language: Language,
        tokens: Sequence[int] = (),
    ) -> None:
        """`tokens` are the text's, if they are known: cut afresh, what a model wrote may come out as others."""
        if not isinstance(model.model.parameters.flat, np.ndarray):
            raise InputError('Explanations are made on the CPU. Load the model with device="cpu".')
        self.model, self.has_target, pieces = model, target is not None, model.vocabulary.pieces
        prompt, most = (
            list(tokens) or model.prompt_ids(text, what="text"),
            min(MOST_TOKENS, model.model.shape.context),
        )
        after = [] if target is None else model.vocabulary.encode(target[: 256 * most], begins=False)
        if target is not None and not after:
            raise InputError(
                "The target is empty. Give the text that should come next, or leave out --target.",
                "目标是空的。请给出接下来应有的文本，或者去掉 --target。",
            )
        ids = prompt + after[:-1]
        if len(ids) > most:
            raise InputError(
                f"The text{' with its target' * bool(after)} has more than {most} tokens, the most that can be "
                "explained. Shorten it.",
                f"文本{'连同目标' * bool(after)}超过了 {most} 个词元，再长就没法讲解了。请缩短一些。",
            )
        rows = np.arange(len(ids))
        self._counted = rows[len(prompt) - 1 :] if after else rows[: max(1, len(ids) - 1)]
        pass_ = _Continuation(
            model.model, np.array(ids), (prompt + after)[1:], np.isin(rows, self._counted).astype(np.float32)
        )
        tracer = Tracer(model.model.parameters, model.device.user_ops.within(Ops()), frugal=True)
        tracer.given("losses.counts", pass_.counts, COUNTS, (TEXT,))
        tracer.forward(pass_, pass_)()
        trace, self._logits, self._pieces, self._target_ids = (
            tracer.trace,
            tracer.trace["logits"].value,
            pieces,
            pass_.targets,
        )
        trace["losses.counted"].note = Text("the losses that count", "计入的损失")
        self.shown = Tokens(Text("text", "文本"), [pieces[n] for n in ids], ids)
        self.target = Tokens(
            Text("next token", "下一个词元"), [pieces[n] for n in pass_.targets], pass_.targets
        )
        trace.labels = {TEXT: self.shown.pieces, WORDS: pieces}
        self.next = model.vocabulary.decode(pass_.targets[-1:]) if target is None else target
        title = f"{text} → {self.next}".replace("\n", "↵")
        super().__init__(Text(title, title), trace, named, language)

    def as_dict(self) -> dict[str, Any]:
        sides = {"text": self.shown, "target": self.target}
        tokens = {side: {"pieces": t.pieces, "ids": t.ids} for side, t in sides.items()}
        likeliest = [{"id": n, "piece": piece, "probability": p} for n, piece, p in self.guesses[-1]]
        return {"next": self.next, "likeliest": likeliest, **tokens, **super().as_dict()}

    def sections(self) -> dict[str, Section]:
        weights = [f"layer.{n}.attention.weights" for n in (0, len(self.model.model.layers) - 1)]
        sections = {"tokens": Section(Text("Tokens", "词元"), self.tokens())}
        sections |= self._part_sections((f"{TEXT}.embedding", *weights))
        sections["choices"] = Section(Text("Choosing the next token", "选出下一个词元"), self._choices())
        if (
            not {f"layer.0.attention.{name}" for name in ("scores", "masked", "weights", "heads")}
            <= self.trace.keys()
        ):
            return sections | super().sections()  # A user's own chain has taken their place.
        sections["attention"] = Section(Text("Attention, worked out", "注意力的算式"), self._attention())
        sections["backward"] = Section(Text("Backward, worked out", "反向传播的算式"), self._backward())
        return sections

    def __repr__(self) -> str:
        """A page can fold the middle layers away. A terminal cannot, so there they get one line."""
        report, last = self._build_report(), len(self.model.model.layers) - 1
        if last < 3:
            return repr(report)
        middle = {
            self.trace[name].part for name in self.stages if re.match(rf"layer\.(?!0\.|{last}\.)", name)
        }
        places = [
            n for n, one in enumerate(report.blocks) if isinstance(one, Section) and one.title in middle
        ]
        alike = Text(
            f"Layers 2 to {last} (`layer.1` to `layer.{last - 1}`) have the same stages. Name any with `--cell`, or "
            "see them all with `--html`.",
            f"第 2 到 {last} 层（`layer.1` 到 `layer.{last - 1}`）的各个步骤与此相同。"
            "可以用 `--cell` 指定其中任何一个，或用 `--html` 查看全部。",
        )
        blocks = [*report.blocks[: places[0]], Paragraph(alike), *report.blocks[places[-1] + 1 :]]
        return repr(replace(report, blocks=blocks))

    def tokens(self) -> list[Block]:
        first, last = self._counted[0], self._counted[-1]
        rows = (
            Text(f"row {last}", f"第 {last} 行")
            if first == last
            else Text(f"rows {first} to {last}", f"第 {first} 到 {last} 行")
        )
        shift = Text(
            "Each row reads its own token and those before it, and predicts the next. ▁ is a space, and ↵ a new line.",
            "每一行读它自己和它前面的词元，预测下一个。▁ 是空格，↵ 是换行。",
        )
        scored = Text(f"The loss counts the target alone: {rows.en}.", f"损失只计入目标部分：{rows.zh}。")
        if not self.has_target:
            scored = Text(
                f"The last of the next tokens is the model's own choice. The loss counts {rows.en}; to follow the "
                "gradient of one continuation, give it with `--target`.",
                f"最后一个“下一个词元”是模型自己选的。损失计入{rows.zh}；想看某个续写的梯度，用 `--target` 给出它。",
            )
        return [Paragraph(shift), self.shown, self.target, Paragraph(scored, "aside")]

    def _attention(self) -> list[Block]:
        i = len(self.shown.ids) - 1
        j = int(self.trace["layer.0.attention.weights"].value[0, 0, i].argmax())
        names = [
            f"norm[{i},0]",
            f"query[{i},0]",
            f"query_turned[{i},0]",
            f"scores[0,{i},{j}]",
            f"weights[0,{i},{j}]",
        ]
        cells = [f"layer.0.attention.{name}" for name in (*names, f"heads[0,{i},0]")]
        return self._first_head(i, j, self.shown.pieces, cells)

    def _backward(self) -> list[Block]:
        t, last = (
            int(self.trace["losses.counted"].value.argmax()),
            f"layer.{len(self.model.model.layers) - 1}.attention",
        )
        t = t if t in self._counted else int(self._counted[0])
        which = Text(
            f"Start from the token that surprised the model most, {self.target.pieces[t]} in row {t}. Its gradient "
            "goes back through attention to the tokens before it, and on to the first layer's weights.",
            f"从最出乎模型意料的词元开始：第 {t} 行的 {self.target.pieces[t]}。"
            "梯度经过注意力传给它前面的词元，一直传到第一层的权重。",
        )
        j = int(self.trace[f"{last}.weights"].value[0, 0, t].argmax())
        names = [
            f"logits[{t},{self._target_ids[t]}]",
            f"{last}.masked[0,{t},{j}]",
            "layer.0.attention.value.weight[0,0]",
        ]
        worked = [block for name in names for block in self.work(name, backward=True).blocks]
        return [*self._stillness(), Paragraph(which), *worked]
