"""A trained model with its tokenizers: text in, text out."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import proxy

from whygrad.backends import open_device
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.language import Text
from whygrad.errors import InputError, in_python
from whygrad.files.writing import check_writable, replacing
from whygrad.localize import pivoting
from whygrad.localize.approved import Glossary, Memory, read_pairs
from whygrad.localize.passages import Code, Passage, Translation, text_of
from whygrad.localize.pipeline import Pipeline, Result, Search
from whygrad.tasks.translation.decoding import Decoder
from whygrad.tasks.translation.directions import directed
from whygrad.tasks.translation.models import open_route
from whygrad.tasks.translation.storage import TranslationModel, recorded_files
from whygrad.text.folding import in_script

if TYPE_CHECKING:
    from whygrad.insight.render.blocks import Curves

BEAM, WIDEST_BEAM = 5, 1000
MOST_SCORED_TOKENS = 4096  # in a sentence; attention's cost grows with the square


class NotAListError(InputError, TypeError):
    """One thing was given in the place of a list of them."""


class Candidate(NamedTuple):
    text: str
    log_probability: float
    score: float  # what candidates are ranked by: the log-probability, with the length penalty


class Translator(Decoder):
    protects, memory, glossary = True, Memory(), Glossary()
    approved_files: Sequence[Path] = ()  # of its memory and its glossary
    naming: Sequence[str] = ("-m", "MODEL")  # the flags with which a command opens it
    # A pair that has no model of its own goes through English. This translates into that, and our model out of it.
    into_pivot: "Translator | None" = None

    @property
    def languages(self) -> tuple[str | None, str | None]:
        """Give the language that it reads and the one that it writes."""
        reader = self.into_pivot or self
        return reader.usage.source_language, self.usage.target_language

    @property
    def legs(self) -> list["Translator"]:
        """List the translators that a text goes through, in order."""
        return [self.into_pivot, self] if self.into_pivot else [self]

    @cached_property
    def pipeline(self) -> Pipeline:
        # A cycle would hold the weights.
        return Pipeline(proxy(self), self.protects, self.memory, self.glossary)

    @property
    def trained(self) -> TranslationModel:
        return TranslationModel(
            self.model, self.source_tokenizer, self.target_tokenizer, self.usage, self.description
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "pipeline"}

    def __repr__(self) -> str:
        return f"<{self._title.en}: {self.model.parameters.size:,} parameters, on {self.device.name}>"

    def _repr_html_(self) -> str:
        from whygrad.insight import drawing
        from whygrad.insight.render.blocks import Block, Paragraph

        s, curves = self.model.shape, self.curves()
        shape = Text(
            f"A Transformer of width {s.width}. Encoder layers: {s.encoder_layers}; decoder layers: "
            f"{s.decoder_layers}; heads: {s.heads}. It reads {s.source_vocabulary:,} different tokens and writes "
            f"{s.target_vocabulary:,}.",
            f"宽度为 {s.width} 的 Transformer：编码器 {s.encoder_layers} 层，解码器 {s.decoder_layers} 层，"
            f"{s.heads} 个头。源语言词表 {s.source_vocabulary:,}，目标语言词表 {s.target_vocabulary:,}。",
        )
        blocks: list[Block] = [Paragraph(shape)]
        for last in self.description.get("validations", [])[-1:]:
            names = {"bleu": "BLEU", "chrf": "chrF"}
            scores = ", ".join(
                f"{name} {last[key]:.1f}" for key, name in names.items() if last.get(key) is not None
            )
            step = f"{last['step']:,}"
            said = Text(
                f"At its last validation, at step {step}: {scores}.",
                f"最后一次验证（第 {step} 步）：{scores}。",
            )
            blocks += [Paragraph(said)] if scores else []
        blocks += [curves] if any(points for _, points in curves.lines) else []
        return drawing.card(self._title, [*blocks, drawing.parts(self.model.parameters)])

    @property
    def _title(self) -> Text:
        source, target = self.languages
        languages = (
            f" {source or '?'} {'⇄' if self.usage.reverse else '→'} {target or '?'}"
            if source or target
            else ""
        )
        return Text(f"Translator{languages}", f"翻译模型{languages}")

    @classmethod
    @in_python
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "cpu",
        threads: int | None = None,
        ops: OpsSource | UserOps = None,
        memory: Any = None,
        glossary: Any = None,
        protect: bool = True,
        source: str | None = None,
        target: str | None = None,
        int8: bool = False,
        strict: bool = True,
    ) -> "Translator":
        """Open a model folder or a published model; by default, the Chinese ⇄ English one that comes with whygrad.

        `source` and `target` choose among its languages, if it has several; "zh-Hant" gives traditional characters.
        One that lacks them is refused, if `strict`. The model "opus-mt" is the published one for those languages,
        and so is the default for any that the bundled model lacks.
        A `memory` of approved translations and a `glossary` of terms are each a corpus, a list of pairs or a dict.
        With `protect=False`, the model sees numbers, placeholders and the like as they are.
        `int8` rounds the dense layers to 8 bits, which is faster.
        """
        user_ops = UserOps.of(ops)
        previous = None
        for trained in open_route(model, user_ops, source, target, strict):
            translator = cls(*trained, device=open_device(device, threads, user_ops, int8), threads=threads)
            translator.protects = protect
            translator.into_pivot = previous
            previous = translator
        flags = {"-m": model and os.fspath(model), "--from": source, "--to": target}
        translator.naming = [word for flag, value in flags.items() if value for word in (flag, value)]
        translator._take_approved(memory, glossary)
        return translator

    def _take_approved(self, memory: Any, glossary: Any) -> None:
        first = self.legs[0]
        if memory is not None:
            pairs, self.approved_files = read_pairs(memory, self.languages, "--memory")
            first.memory = Memory(pairs)
            if self.into_pivot:
                self.memory = Memory(pivoting.kept_as_they_are(pairs))
        if glossary is not None:
            pairs, files = read_pairs(glossary, self.languages, "--glossary")
            self.approved_files = [*self.approved_files, *files]
            first.glossary = Glossary(pairs, first.usage)
            if self.into_pivot:
                self.glossary = Glossary(pivoting.kept_as_they_are(pairs))

    def last_leg(self) -> "Translator":
        """Give the translator of our own model alone. Only the numbers of one model can be shown."""
        if not self.into_pivot:
            return self
        alone = copy.copy(self)
        alone.into_pivot = None
        alone.naming = ["-m", self.description["published"], "--to", str(self.usage.target_language)]
        return alone

    def towards(self, source: str | None, target: str | None, strict: bool = True) -> "Translator":
        """The same weights, for these languages. A memory and a glossary stay with their own direction."""
        other = copy.copy(self)
        _, other.source_tokenizer, other.target_tokenizer, other.usage, _ = directed(
            self.trained, source, target, strict
        )
        if (other.usage.source_language, other.usage.target_language) != (
            self.usage.source_language,
            self.usage.target_language,
        ):
            other.memory, other.glossary = Memory(), Glossary()
        return other

    def comparable(self, references: Iterable[str]) -> list[str]:
        """Chinese ones in the script that it writes, if it keeps to one."""
        return [in_script(text, self.usage.script) for text in references]

    def translate(
        self,
        texts: Sequence[str],
        beam: int = BEAM,
        *,
        length_penalty: float | None = None,
        batch: int | None = None,
    ) -> list[str]:
        """One translation for each text. Paragraphs are split into sentences and rejoined; blank stays blank."""
        return [
            best.text for (best,) in self.n_best(texts, 1, beam, length_penalty=length_penalty, batch=batch)
        ]

    @in_python
    def assess(
        self,
        texts: Sequence[str | Passage],
        beam: int = BEAM,
        *,
        length_penalty: float | None = None,
        batch: int | None = None,
    ) -> list[Translation]:
        """As `translate`, but each result has its `.text`, a `.confidence` from 0 to 1, and a list of `.flags`."""
        given = _texts(texts, or_passages=True)
        if self.into_pivot:
            halfway = self.into_pivot.assess(given, beam, length_penalty=length_penalty, batch=batch)
            given = list(map(pivoting.as_next_input, given, halfway))
        results = self._results(given, 1, beam, length_penalty, batch)
        found = [self.pipeline.assessed(one, best) for one, (best,) in zip(given, results, strict=True)]
        return list(map(pivoting.join_assessments, halfway, found)) if self.into_pivot else found

    @in_python
    def n_best(
        self,
        texts: Sequence[str],
        count: int,
        beam: int = BEAM,
        *,
        length_penalty: float | None = None,
        batch: int | None = None,
    ) -> list[list[Candidate]]:
        """Up to `count` candidates for each text, best first. `batch` is the most sentences at a time."""

        def candidate(result: Result) -> Candidate:
            found = [pick.rendering.hypothesis for pick in result.picks]
            return Candidate(
                text_of(result.parts),
                sum((h.log_probability for h in found), 0.0),
                sum((h.score for h in found), 0.0),
            )

        texts = _texts(texts)
        if self.into_pivot:
            texts = self.into_pivot.translate(texts, beam, length_penalty=length_penalty, batch=batch)
        return [
            list(map(candidate, user_ops))
            for user_ops in self._results(texts, count, beam, length_penalty, batch)
        ]

    @in_python
    def translate_file(
        self,
        path: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        beam: int = BEAM,
        *,
        encoding: str | None = None,
    ) -> bytes:
        """The translation of a document, in its format, or of any other file, line by line. `output` gets it too."""
        from whygrad.localize.files import translated

        inputs = [path, *self.approved_files, *recorded_files(self.description)]
        if output is not None:
            check_writable(Path(output), inputs)
        assess = partial(self.assess, beam=beam)
        content = b"".join(
            part for part, _ in translated(Path(path), assess, self.usage, encoding, warnings.warn)
        )
        if output is not None:
            with replacing(output, inputs) as stream:
                stream.write(content)
        return content

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """ln P(target | source) for each pair, the end token included."""
        if self.into_pivot:
            raise InputError(
                "This pair goes through English, with two models, and a score is of one. Name one of them with -m.",
                "这一对语言要经英语中转，用到两个模型，而打分只能针对一个。请用 -m 指定其中一个。",
            )
        pairs = _pairs(pairs)
        sources = [self.source_tokenizer.encode(source.strip()) for source, _ in pairs]
        targets = [self.target_tokenizer.encode(target.strip()) for _, target in pairs]
        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        if (longest := max(lengths, default=0)) > MOST_SCORED_TOKENS:
            raise InputError(
                f"Pair {lengths.index(longest) + 1} has {longest:,} tokens on one side, and at most "
                f"{MOST_SCORED_TOKENS:,} can be scored. Split it into sentences."
            )
        return [float(steps.sum()) for steps in self.forced(sources, targets)]

    def curves(self) -> "Curves":
        from whygrad.insight import drawing

        return drawing.curves(self.description)

    def _results(
        self, given: Sequence[str | Passage], count: int, beam: int, penalty: float | None, batch: int | None
    ) -> list[list[Result]]:
        if not isinstance(beam, Integral) or not 1 <= beam <= WIDEST_BEAM:
            raise InputError(f"--beam must be from 1 to {WIDEST_BEAM}, not {beam!r}.")
        if not isinstance(count, Integral) or not 1 <= count <= beam:
            raise InputError(f"--n-best must be from 1 to the beam's width, {beam}. Raise --beam for more.")
        penalty = self.usage.length_penalty if penalty is None else penalty
        return self.pipeline.results(given, Search(count, beam, penalty, batch))


def _items(given: Any, wanted: str) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or hasattr(given, "columns"):
        raise NotAListError(f"Give a list of {wanted}, rather than one {type(given).__name__}.")
    return list(given)


def _texts(given: Any, or_passages: bool = False) -> list[Any]:
    texts = _items(given, "texts, such as [text]")
    for number, text in enumerate(texts, 1):
        is_passage = (
            or_passages and isinstance(text, list | tuple) and all(isinstance(p, str | Code) for p in text)
        )
        if not (is_passage or isinstance(text, str)):
            raise InputError(f"Item {number} is not a text: {text!r:.60}.")
    return texts


def _pairs(given: Any) -> list[tuple[str, str]]:
    wanted, pairs = "pairs, such as [(source, target)]", []
    for number, item in enumerate(_items(given, wanted), 1):
        is_row = isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set)
        pair = tuple(item) if is_row else ()
        if len(pair) != 2 or not all(isinstance(text, str) for text in pair):
            raise InputError(f"Item {number} is not a pair of texts: {item!r:.60}. Give a list of {wanted}.")
        pairs.append(pair)
    return pairs
