"""One sentence through a translator: every stage with its shape, and the arithmetic of attention."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.trace import Trace
from whygrad.core.tracer import Tracer
from whygrad.decoding.search import Hypothesis
from whygrad.errors import InputError, Note
from whygrad.tasks.sequence.explanation import TokenExplanation
from whygrad.insight.render.blocks import Block, Paragraph, Section, Table, Tokens
from whygrad.messages import Message
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import SOURCE_WORDS, TARGET_WORDS
from whygrad.ops import Ops
from whygrad.tasks.translation.translator import BEAM, Candidate, Translator
from whygrad.text.tokenizers import Tokenizer

MOST_TOKENS, CLASSIC_LENGTH = 64, 10
MARKS = Text(
    "▁ is the space before a word, and ‿ means no space. `<s>` is what the decoder starts from, and `</s>` ends a "
    "sentence. A rare character is spelled in bytes, such as `<0xE7>`.",
    "▁ 是词前面的空格，‿ 表示没有空格。`<s>` 是解码器的起始符，`</s>` 是句子的结束符。"
    "罕见的字用字节拼出来，例如 `<0xE7>`。",
)
# Said of the variant that tutorials teach, under the first stage whose name ends so.
CLASSIC_REMARKS = {
    "attention.query": Text(
        "In this variant Q, K and V each pass through a ReLU, and the joined heads get no output projection. "
        "The 2017 paper has no such ReLU, and has the projection.",
        "这个变体的 Q、K、V 都经过 ReLU，多头拼接之后也没有输出投影。2017 年的论文没有这个 ReLU，而有输出投影。",
    ),
    "attention.norm": Text(
        "Add and norm divides by √(variance + ε). Some tutorials drop the root and divide by the variance: "
        "that is their slip, as only the root leaves each row with a spread of 1.",
        "残差与归一化要除以 √(方差 + ε)。有些教程漏掉了根号，直接除以方差，那是笔误："
        "只有开根号，每一行的标准差才是 1。",
    ),
    "feed_forward.hidden": Text(
        "Tutorials write this as two 1×1 convolutions. A kernel of size 1 sees one token at a time, so they are "
        "two dense layers, with ReLU between them.",
        "教程里把它写成两个 1×1 卷积。大小为 1 的卷积核每次只看一个词元，所以它们就是两个全连接层，中间夹一个 ReLU。",
    ),
}


class SentenceExplanation(TokenExplanation):
    @np.errstate(all="ignore")
    def __init__(
        self,
        translator: Translator,
        sentence: str,
        target: str | None,
        max_length: int | None,
        named: Sequence[str],
        language: Language,
        written: Sequence[int] = (),
    ) -> None:
        """`written` are ids that the model wrote. With no target, the loss and the gradients are theirs."""
        if max_length is not None and not 1 <= max_length <= MOST_TOKENS:
            raise InputError(
                f"--max-length must be from 1 to {MOST_TOKENS}, not {max_length}.",
                f"--max-length 必须在 1 到 {MOST_TOKENS} 之间，而不是 {max_length}。",
            )
        if not isinstance(translator.model.parameters.flat, np.ndarray):
            raise InputError('Explanations are made on the CPU. Load the translator with device="cpu".')
        self.translator, self.sentence = translator, sentence.strip()
        self.is_classic = translator.model.shape.relu_on_qkv
        reader, writer = translator.source_tokenizer, translator.target_tokenizer
        self._source_ids = _ids(reader, sentence, Note("sentence", "句子"), max_length)
        self._is_corrected, self._is_as_typed = target is not None, not written
        if target is None:
            self._target_ids = list(written[:MOST_TOKENS]) or self._own_ids()
        else:
            self._target_ids = _ids(writer, target, Note("target", "译文"), max_length)
        length = max_length or self._usual_length()
        batch = PairBatch.of([self._source_ids], [self._target_ids], writer.start, length)
        is_frugal = bool(written) and translator.model.shape.frozen_token is None
        tracer = Tracer(translator.model.parameters, translator.device.user_ops.within(Ops()), is_frugal)
        trace, backward = tracer.trace, tracer.forward(translator.model, batch)
        self._logits, self._pieces = _logits(trace), writer.pieces
        if target is None and not written:
            trace.pop("losses", None)
            del trace["loss"]
        else:
            backward()
        self.source = _tokens(Text("source", "源句"), reader, self._source_ids, length)
        self.shown = _tokens(
            Text("decoder's input", "解码器的输入"), writer, batch.input_ids.tolist(), length
        )
        self.target = _tokens(Text("next token", "下一个词元"), writer, self._target_ids, length)
        self.translation = writer.decode(self._target_ids).strip() if target is None else target.strip()
        trace.labels = {"source": self.source.pieces, "target": self.shown.pieces}
        trace.labels |= {SOURCE_WORDS: reader.pieces, TARGET_WORDS: writer.pieces}
        trace.real = {"source": len(self._source_ids), "target": len(self._target_ids)}
        title = f"{self.sentence} → {self.translation}"
        super().__init__(Text(title, title), trace, named, language)

    def _usual_length(self) -> int:
        """Only tutorials pad a lone sentence."""
        trained = self.translator.description.get("training", {}).get("settings", {}).get("max_length")
        return 1 if not self.is_classic else trained if trained and trained <= MOST_TOKENS else CLASSIC_LENGTH

    @cached_property
    def _hypotheses(self) -> list[Hypothesis]:
        cap = min(self.translator.usage.cap(len(self._source_ids)), MOST_TOKENS - 1)
        return self.translator.hypotheses([self._source_ids], [cap], BEAM)[0]

    def _own_ids(self) -> list[int]:
        if not self._hypotheses:
            raise InputError(
                "This model's numbers are not finite, so it cannot translate. Give it a --target.",
                "这个模型里有不是有限值的数，所以无法翻译。请用 --target 给出译文。",
            )
        ids, end = self._hypotheses[0].ids, self.translator.target_tokenizer.end
        return ids if ids[-1] == end else [*ids, end]

    @property
    def written(self) -> list[int]:
        """The translation's ids, with no padding."""
        return self._target_ids

    @property
    def candidates(self) -> list[Candidate]:
        """What the beam search ended with, best first."""
        decode = self.translator.target_tokenizer.decode
        return [Candidate(decode(h.ids).strip(), h.log_probability, h.score) for h in self._hypotheses]

    def as_dict(self) -> dict[str, Any]:
        sides = {"source": self.source, "target": self.target}
        tokens = {side: {"pieces": t.pieces, "ids": t.ids} for side, t in sides.items()}
        return {"translation": self.translation, **tokens, **super().as_dict()}

    def sections(self) -> dict[str, Section]:
        sections = {"tokens": Section(Text("Tokens", "词元"), self.tokens())}
        sections |= self._parts()
        sections["choices"] = Section(Text("Choosing the next token", "选出下一个词元"), self._choices())
        links = {f"encoder.0.attention.{name}" for name in ("scores", "masked", "weights", "heads")}
        if not links | {"losses" if self.has_gradients else "logits"} <= self.trace.keys():
            # A user's own chain has taken their place.
            return sections | super().sections() | self._parts()
        sections["attention"] = Section(Text("Attention, worked out", "注意力的算式"), self._attention())
        if self.has_gradients:
            sections["backward"] = Section(Text("Backward, worked out", "反向传播的算式"), self._backward())
        return sections

    def tokens(self) -> list[Block]:
        real, pads = len(self._source_ids) - 1, len(self.source.ids) - len(self._source_ids)
        counts = Text(
            f"The sentence is {real} ids and the end token.", f"这句话是 {real} 个编号，加上结束符。"
        )
        if pads:
            counts = Text(
                f"At length {len(self.source.ids)}, the sentence is {real} ids, the end token and {pads} "
                f"pad{'s' * (pads > 1)}. Pad rows are masked, and drawn empty.",
                f"补齐到长度 {len(self.source.ids)} 时，这句话是 {real} 个编号、"
                f"1 个结束符和 {pads} 个填充位。填充位被遮住，画成空的。",
            )
        whose = (
            ("right translation", "正确译文")
            if self._is_corrected
            else ("model's own translation", "模型自己的译文")
        )
        shift = Text(
            f"The decoder reads the {whose[0]} one place late, so each of its rows predicts the next token.",
            f"解码器读到的是右移一位的{whose[1]}，所以它的每一行都在预测下一个词元。",
        )
        blocks: list[Block] = [Paragraph(counts), self.source, Paragraph(shift), self.shown, self.target]
        blocks.append(Paragraph(MARKS, "aside"))
        if self.translator.source_tokenizer.unknown in self._source_ids:
            unknown = Text(
                "`<unk>` stands for a word that was too rare in training to get a token.",
                "`<unk>` 代表训练时出现次数太少、没有进入词表的词。",
            )
            blocks.append(Paragraph(unknown, "aside"))
        items = self.translator.pipeline.finder.items(self.sentence) if self._is_as_typed else ()
        if carried := ", ".join(item.text for *_, item in items):
            typed = Text(
                f"Here the model reads the sentence as it was typed. Translating makes sure that {carried} "
                "comes through, so its result may differ.",
                f"这里模型读到的是原样输入的句子。翻译时会保证 {carried} 不被改动，所以结果可能不同。",
            )
            blocks.append(Paragraph(typed, "aside"))
        return blocks

    def _parts(self) -> dict[str, Section]:
        """The first layers, and the last look at the source, start open."""
        last = f"decoder.{len(self.translator.model.decoder) - 1}.cross_attention.weights"
        sections = self._part_sections(
            ("source.input.sum", "encoder.0.attention.weights", "decoder.0.attention.weights", last)
        )
        for ending, remark in CLASSIC_REMARKS.items() if self.is_classic else ():
            section = sections[self.trace[f"encoder.0.{ending}"].part.en]
            section.blocks, section.folded = [*section.blocks, Paragraph(remark)], False
        return sections

    def _choices(self) -> list[Block]:
        beam = Text(
            f"Left to itself, the model follows its {BEAM} likeliest beginnings at each step, and ends with these:",
            f"让模型自己翻译时，它每一步保留最可能的 {BEAM} 个开头（束搜索），最后得到：",
        )
        header = [
            Text("translation", "译文"),
            Text("ln(probability)", "ln(概率)"),
            Text("score, by length", "按长度折算的得分"),
        ]
        return [*super()._choices(), Paragraph(beam), Table(header, self.candidates)]

    def _attention(self) -> list[Block]:
        weights = self.trace["encoder.0.attention.weights"].value[0, 0, 0]
        j = int(weights[1:].argmax()) + 1
        names = ["query[0,0]", f"scores[0,0,{j}]", f"weights[0,0,{j}]", "heads[0,0,0]", "norm[0,0]"]
        return self._first_head(0, j, self.source.pieces, [f"encoder.0.attention.{name}" for name in names])

    def _backward(self) -> list[Block]:
        t = int(self.trace["losses"].value.argmax())
        which = Text(
            f"Start from the token that surprised the model most, {self.target.pieces[t]} in row {t}. Its gradient "
            "goes back through attention to the encoder's output, which every decoder layer read.",
            f"从最出乎模型意料的词元开始：第 {t} 行的 {self.target.pieces[t]}。"
            "梯度经过注意力传回编码器的输出，解码器的每一层都读过这个输出。",
        )
        cross = f"decoder.{len(self.translator.model.decoder) - 1}.cross_attention"
        j = int(self.trace[f"{cross}.weights"].value[0, 0, t].argmax())
        encoded = self.trace.get(f"{cross}.key.z", self.trace[f"{cross}.key"]).operands[0]
        names = [f"logits[{t},{self._target_ids[t]}]", f"{cross}.masked[0,{t},{j}]", f"{encoded}[{j},0]"]
        return [
            *self._stillness(),
            Paragraph(which),
            *(block for name in names for block in self.work(name, backward=True).blocks),
        ]


def _logits(trace: Trace) -> np.ndarray:
    if "logits" in trace:
        return trace["logits"].value
    x, weight, bias = (trace[name].value for name in trace["loss"].operands)  # of a user's own `output_loss`
    return x @ weight.T + bias


def _ids(tokenizer: Tokenizer, text: str, what: Message, max_length: int | None) -> list[int]:
    ids = tokenizer.encode(text.strip()[: 100 * MOST_TOKENS])
    if len(ids) < 2:
        raise InputError(f"The {what} is empty.", f"{what.zh}是空的。")
    if len(ids) > MOST_TOKENS:
        raise InputError(
            f"The {what} has more than {MOST_TOKENS} tokens, the most that can be explained. Shorten it.",
            f"{what.zh}超过了 {MOST_TOKENS} 个词元，再长就没法讲解了。请缩短一些。",
        )
    if max_length and len(ids) > max_length:
        raise InputError(
            f"With its end token the {what} has {len(ids)} tokens. Raise --max-length to that.",
            f"连同结束符，{what.zh}有 {len(ids)} 个词元。请把 --max-length 加到这么大。",
        )
    return ids


def _tokens(label: Text, tokenizer: Tokenizer, ids: list[int], length: int) -> Tokens:
    pads = max(0, length - len(ids))
    pad = tokenizer.pieces.index("<pad>") if pads else 0
    return Tokens(label, [*map(tokenizer.piece, ids), *["<pad>"] * pads], [*ids, *[pad] * pads])
