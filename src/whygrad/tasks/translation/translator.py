"""This module defines `Translator`, the public class that takes text and returns its translation.

A translator has two parts. Its `Decoder` runs the model on token ids. Its `Pipeline`, from the `localize` package, cuts
real text into sentences for that decoder, *protects* numbers and the like by replacing them with placeholders, and
estimates the quality of the results. This module adds loading, the checking of a program's arguments, and translating
through a pivot language, where each of the two models is a *leg*. The translator that a user holds is the last leg, and
its `into_pivot` is the first.

A `Passage` is a text with markup: a sequence of strings and inline `Code`s, such as HTML tags. `@in_python` makes a
method's error messages name Python arguments in the place of the command's flags.
"""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from whygrad.backends import open_device
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.errors import InputError, in_python
from whygrad.files.writing import check_writable, replacing
from whygrad.localize.datatypes import SearchSettings, TextCandidate
from whygrad.localize.glossary import Glossary
from whygrad.localize.passages import Code, Passage, Translation
from whygrad.localize.pipeline import Pipeline
from whygrad.localize.translation_memory import TranslationMemory
from whygrad.messages import CLAUSE_COMMA, Message, Option, in_context, join
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation.approved import read_approved_pairs
from whygrad.tasks.translation.decoder import Decoder
from whygrad.tasks.translation.directions import select_direction
from whygrad.tasks.translation.models import open_route
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig, list_training_files
from whygrad.text.folding import convert_script
from whygrad.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from whygrad.insight.render.blocks import Curves

Value = TypeVar("Value")

BEAM = 5  # the default width
MAX_BEAM = 1000
MAX_SCORED_TOKENS = 4096  # in one sentence; attention's cost grows with the square

_TEXTS = Message("texts, such as [text]")
_PAIRS = Message("pairs, such as [(source, target)]")


class NotAListError(InputError, TypeError):
    """One thing was given in the place of a list of them."""


class Candidate(NamedTuple):
    """This is one of the translations that `Translator.n_best` gives for a text."""

    text: str
    log_probability: float
    score: float  # the log-probability with the length penalty, or for MBR decoding the expected chrF less 1


class _DecoderAttribute(Generic[Value]):
    """This descriptor makes an attribute of a translator read and write the one of the same name in its decoder."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, translator: "Translator | None", owner: type) -> Value:
        if translator is None:
            raise AttributeError(self.name)  # Like any instance attribute, it is not on the class.
        return getattr(translator.decoder, self.name)

    def __set__(self, translator: "Translator", value: Value) -> None:
        setattr(translator.decoder, self.name, value)


class Translator:
    """A translator is a trained model that translates texts and files. `Translator.load` opens one."""

    model = _DecoderAttribute[Transformer]()
    source_tokenizer = _DecoderAttribute[Tokenizer]()
    target_tokenizer = _DecoderAttribute[Tokenizer]()
    config = _DecoderAttribute[TranslatorConfig]()  # the model's languages, length limits and so on
    description = _DecoderAttribute[dict[str, Any]]()  # where it came from, and how it was trained
    device = _DecoderAttribute[Device]()
    threads = _DecoderAttribute[int]()

    def __init__(
        self,
        model: Transformer,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        usage: TranslatorConfig,
        description: dict[str, Any] | None = None,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self.decoder = Decoder(model, source_tokenizer, target_tokenizer, usage, description, device, threads)
        self.protects = True  # Whether numbers, placeholders and the like are hidden from the model.
        self.memory = TranslationMemory()
        self.glossary = Glossary()
        # The files of the memory and the glossary, which no output may replace.
        self.approved_files: list[Path] = []
        # Reports suggest commands, which open this translator with these flags. `load` puts in the real ones.
        self.opening_flags = ["-m", "MODEL"]
        # A pair of languages with no model of its own goes through English. Then this attribute is the translator into
        # English, and `self.decoder` translates out of English.
        self.into_pivot: Translator | None = None

    @property
    def usage(self) -> TranslatorConfig:
        """The config under its public name, which is its key in model.json."""
        return self.config

    @classmethod
    @in_python
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "cpu",
        threads: int | None = None,
        ops: OpsSource | UserOps = None,
        memory: object = None,
        glossary: object = None,
        protect: bool = True,
        source: str | None = None,
        target: str | None = None,
        int8: bool = False,
        strict: bool = True,
    ) -> "Translator":
        """Open a model folder or a published model; by default, the Chinese ⇄ English one that comes with whygrad.

        `source` and `target` choose among its languages, if it has several; "zh-Hant" gives traditional characters.
        A model that lacks them is refused if `strict`. The name "opus-mt" stands for the published OPUS-MT model of
        those languages, which is also the default if whygrad's own model lacks them. `ops` holds operations that the
        user has written, for the model to run with. A `memory` of approved translations and a `glossary` of terms are
        each a corpus, a list of pairs or a dict. With `protect=False`, the model sees numbers, placeholders and the
        like as they are. `int8` rounds the dense layers to 8 bits, which is faster.
        """
        user_ops = UserOps.load(ops)
        previous_leg = None
        # The route has one model, or two with a pivot. After the loop, `translator` is the last of them.
        for parts in open_route(model, user_ops, source, target, strict):
            translator = cls(*parts, device=open_device(device, threads, user_ops, int8), threads=threads)
            translator.protects = protect
            translator.into_pivot = previous_leg
            previous_leg = translator
        translator.opening_flags = []
        for flag, value in ("-m", model), ("--from", source), ("--to", target):
            if value:
                translator.opening_flags += [flag, os.fspath(value)]
        if memory is not None:
            translator._load_memory(memory)
        if glossary is not None:
            translator._load_glossary(glossary)
        return translator

    def _load_memory(self, corpus: object) -> None:
        approved = read_approved_pairs(corpus, self.languages, Option("--memory"))
        self.approved_files += approved.files
        self.legs[0].memory = TranslationMemory(approved.pairs)
        # The first leg then writes an approved translation in the final language, so the second must leave it as it is.
        if self.into_pivot:
            self.memory = TranslationMemory(approved.for_second_model())

    def _load_glossary(self, corpus: object) -> None:
        approved = read_approved_pairs(corpus, self.languages, Option("--glossary"))
        self.approved_files += approved.files
        first_leg = self.legs[0]
        first_leg.glossary = Glossary(approved.pairs, first_leg.config.source_language)
        if self.into_pivot:  # The second leg must pass the approved terms on unchanged.
            self.glossary = Glossary(approved.for_second_model())

    @cached_property
    def pipeline(self) -> Pipeline:
        """The pipeline is made once, on first use, with `protects`, `memory` and `glossary` as they are then."""
        return Pipeline(self.decoder, self.protects, self.memory, self.glossary)

    @property
    def languages(self) -> tuple[str | None, str | None]:
        """These are the language that it reads and the one that it writes."""
        return self.legs[0].config.source_language, self.config.target_language

    @property
    def legs(self) -> list["Translator"]:
        """These are the translators that a text goes through, in order: two if there is a pivot language."""
        return [self.into_pivot, self] if self.into_pivot else [self]

    @property
    def trained(self) -> TranslationModel:
        """The trained model, in the form that a model folder stores. With a pivot language, it is the last leg's."""
        return TranslationModel(
            self.model, self.source_tokenizer, self.target_tokenizer, self.config, self.description
        )

    def translate(
        self,
        texts: Sequence[str],
        beam: int = BEAM,
        *,
        length_penalty: float | None = None,
        batch: int | None = None,
    ) -> list[str]:
        """Return one translation for each text. A paragraph goes sentence by sentence, and a blank text stays blank."""
        candidates = self.n_best(texts, count=1, beam=beam, length_penalty=length_penalty, batch=batch)
        return [best.text for (best,) in candidates]

    @in_python
    def assess(
        self,
        texts: Sequence[str | Passage],
        beam: int = BEAM,
        *,
        length_penalty: float | None = None,
        batch: int | None = None,
    ) -> list[Translation]:
        """Translate as `translate` does. Each result has its `.text`, a `.confidence` from 0 to 1, and its `.flags`.

        The flags name what may be wrong with it, for a person to check.
        """
        sources = _check_texts(texts, allow_passages=True)
        if self.into_pivot:  # The first leg has no `into_pivot` of its own, so this recurses only once.
            in_pivot = self.into_pivot.assess(sources, beam, length_penalty=length_penalty, batch=batch)
            sources = list(map(_as_next_source, sources, in_pivot))
        candidates = self._find_candidates(
            sources, count=1, beam=beam, length_penalty=length_penalty, batch=batch
        )
        results = [
            self.pipeline.check(source, best) for source, (best,) in zip(sources, candidates, strict=True)
        ]
        if self.into_pivot:
            return list(map(_join_legs, in_pivot, results))
        return results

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
        """Return up to `count` candidates for each text, the best first. `batch` is the most sentences at a time."""
        sources = _check_texts(texts)
        if self.into_pivot:
            sources = self.into_pivot.translate(sources, beam, length_penalty=length_penalty, batch=batch)
        candidate_lists = self._find_candidates(sources, count, beam, length_penalty, batch)
        return [list(map(_summarise, candidates)) for candidates in candidate_lists]

    def best_candidate(self, text: str, beam: int = BEAM) -> TextCandidate:
        """Translate one text with the last leg alone, and keep what the model read and wrote for each sentence.

        `whygrad why` uses this to probe the model on exactly the input that it had.
        """
        (candidates,) = self._find_candidates([text], count=1, beam=beam, length_penalty=None, batch=None)
        (best,) = candidates
        return best

    @in_python
    def translate_file(
        self,
        path: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        beam: int = BEAM,
        *,
        encoding: str | None = None,
    ) -> bytes:
        """Return the translation of a document in its own format, or of any other file line by line.

        If `output` is given, the translation is written there too.
        """
        from whygrad.localize import files

        # The output must not replace any of these files.
        inputs = [path, *self.approved_files, *list_training_files(self.description)]
        if output is not None:
            check_writable(Path(output), inputs)
        assess = partial(self.assess, beam=beam)
        chunks = files.translate_file(Path(path), assess, self.config, encoding, warnings.warn)
        content = b"".join(chunk.content for chunk in chunks)
        if output is not None:
            with replacing(output, inputs) as stream:
                stream.write(content)
        return content

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return ln P(target | source) for each pair, the end token included."""
        if self.into_pivot:
            raise InputError(
                Message(
                    "This pair goes through English, with two models, and a score is of one. "
                    "Name one of them with {-m}."
                )
            )
        pairs = _check_pairs(pairs)
        sources = [self.source_tokenizer.encode(source.strip()) for source, _ in pairs]
        targets = [self.target_tokenizer.encode(target.strip()) for _, target in pairs]
        _check_scorable(sources, targets)
        return [float(by_token.sum()) for by_token in self.decoder.score_targets(sources, targets)]

    def _find_candidates(
        self,
        texts: Sequence[str | Passage],
        count: int,
        beam: int,
        length_penalty: float | None,
        batch: int | None,
    ) -> list[list[TextCandidate]]:
        _check_beam(beam, count)
        if length_penalty is None:
            length_penalty = self.config.length_penalty
        return self.pipeline.translate(texts, SearchSettings(count, beam, length_penalty, batch))

    def last_leg(self) -> "Translator":
        """Return this translator without any first leg. An explanation can show the numbers of only one model."""
        if not self.into_pivot:
            return self
        alone = copy.copy(self)
        alone.into_pivot = None
        # The legs of a pivot are always published models, so a command can open this one by its published name.
        alone.opening_flags = ["-m", self.description["published"], "--to", str(self.config.target_language)]
        return alone

    def towards(self, source: str | None, target: str | None, strict: bool = True) -> "Translator":
        """Return a translator with the same weights, for these languages.

        The memory and the glossary are dropped if the languages change.
        """
        selected = select_direction(self.trained, source, target, strict)
        other = copy.copy(self)
        other.source_tokenizer = selected.source_tokenizer
        other.target_tokenizer = selected.target_tokenizer
        other.config = selected.config
        has_same_source = other.config.source_language == self.config.source_language
        has_same_target = other.config.target_language == self.config.target_language
        if not (has_same_source and has_same_target):
            other.memory = TranslationMemory()
            other.glossary = Glossary()
        return other

    def in_target_script(self, references: Iterable[str]) -> list[str]:
        """Convert Chinese reference translations to the script that this translator writes, for fair scoring.

        If it writes simplified characters, 貓 becomes 猫. If it has no set script, the texts are unchanged.
        """
        return [convert_script(text, self.config.script) for text in references]

    def curves(self) -> "Curves":
        """Return the learning curves of the run that trained the model."""
        from whygrad.insight.render import model_card

        return model_card.recorded_curves(self.description)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the pipeline out of a pickle or a copy, which makes its own."""
        return {name: value for name, value in vars(self).items() if name != "pipeline"}

    def __copy__(self) -> "Translator":
        """Return a translator that shares the weights, but whose attributes can be set without changing this one."""
        other = object.__new__(type(self))
        vars(other).update(self.__getstate__())
        other.decoder = copy.copy(self.decoder)
        return other

    def __repr__(self) -> str:
        return f"<{self._title()}: {self.model.parameters.size:,} parameters, on {self.device.name}>"

    def _repr_html_(self) -> str:
        """Return the card that Jupyter shows: the model's shape, its scores, its curves and its parameters."""
        from whygrad.insight.render import model_card
        from whygrad.insight.render.blocks import Block, Paragraph

        blocks: list[Block] = [Paragraph(_describe_shape(self.model))]
        validation = _describe_last_validation(self.description)
        if validation:
            blocks.append(Paragraph(validation))
        curves = self.curves()
        if any(points for _, points in curves.lines):
            blocks.append(curves)
        blocks.append(model_card.list_parts(self.model.parameters))
        return model_card.draw_card(self._title(), blocks)

    def _title(self) -> Message:
        name = in_context("title of a model", "Translator")
        source, target = self.languages
        if not (source or target):
            return name
        arrow = "⇄" if self.config.reverse else "→"
        return join([name, source or "?", arrow, target or "?"], " ")


def _summarise(candidate: TextCandidate) -> Candidate:
    """Return a candidate's text, with the sums of its sentences' log-probabilities and scores."""
    hypotheses = [sentence.hypothesis for sentence in candidate.segment_candidates]
    log_probability = sum((hypothesis.log_probability for hypothesis in hypotheses), 0.0)
    score = sum((hypothesis.score for hypothesis in hypotheses), 0.0)
    return Candidate(candidate.text, log_probability, score)


def _as_next_source(source: str | Passage, in_pivot: Translation) -> str | Passage:
    """Return what the second model translates: the first one's text, or for a passage, its parts with their codes."""
    return in_pivot.text if isinstance(source, str) else in_pivot.parts


def _join_legs(in_pivot: Translation, final: Translation) -> Translation:
    """Return a translation through a pivot language. It has the flags of both legs, and the lower confidence."""
    flags = list(dict.fromkeys([*in_pivot.flags, *final.flags]))
    confidence = min(in_pivot.confidence, final.confidence)
    return final._replace(source=in_pivot.source, confidence=confidence, flags=flags)


def _describe_shape(model: Transformer) -> Message:
    shape = model.shape
    return Message(
        "A Transformer of width {width}. Encoder layers: {encoder_layers}; decoder layers: {decoder_layers}; "
        "heads: {heads}. It reads {source_vocabulary:,} different tokens and writes {target_vocabulary:,}.",
        width=shape.width,
        encoder_layers=shape.encoder_layers,
        decoder_layers=shape.decoder_layers,
        heads=shape.heads,
        source_vocabulary=shape.source_vocabulary,
        target_vocabulary=shape.target_vocabulary,
    )


def _describe_last_validation(description: dict[str, Any]) -> Message | None:
    """Describe the scores of the last validation in training, if there are any."""
    validations = description.get("validations")
    if not validations:
        return None
    last = validations[-1]
    metric_names = {"bleu": "BLEU", "chrf": "chrF"}
    scores = [f"{name} {last[key]:.1f}" for key, name in metric_names.items() if last.get(key) is not None]
    if not scores:
        return None
    return Message(
        "At its last validation, at step {step:,}: {scores}.",
        step=last["step"],
        scores=join(scores, CLAUSE_COMMA),
    )


def _check_beam(beam: int, count: int) -> None:
    """Refuse a beam's width, or a number of candidates, that is out of range."""
    if not isinstance(beam, Integral) or not 1 <= beam <= MAX_BEAM:
        raise InputError(
            Message("{--beam} must be from 1 to {most}, not {beam!r}.", most=MAX_BEAM, beam=beam)
        )
    if not isinstance(count, Integral) or not 1 <= count <= beam:
        raise InputError(
            Message(
                "{--n-best} must be from 1 to the beam's width, {beam}. Raise {--beam} for more.", beam=beam
            )
        )


def _check_scorable(sources: list[list[int]], targets: list[list[int]]) -> None:
    """Refuse pairs of which any is too long to be scored."""
    lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
    longest = max(lengths, default=0)
    if longest > MAX_SCORED_TOKENS:
        raise InputError(
            Message(
                "Pair {number} has {count:,} tokens on one side, and at most {most:,} can be scored. "
                "Split it into sentences.",
                number=lengths.index(longest) + 1,
                count=longest,
                most=MAX_SCORED_TOKENS,
            )
        )


def _check_list(given: object, wanted: Message) -> list[Any]:
    """Return an iterable as a list. Refuse a single string or a DataFrame, whose items would not be what was meant."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or hasattr(given, "columns"):
        raise NotAListError(
            Message(
                "Give a list of {wanted}, rather than one {kind}.", wanted=wanted, kind=type(given).__name__
            )
        )
    return list(given)


def _check_texts(given: object, allow_passages: bool = False) -> list[Any]:
    """Return what a program gave as a list of texts, or refuse it."""
    texts = _check_list(given, _TEXTS)
    for number, text in enumerate(texts, 1):
        if not (isinstance(text, str) or (allow_passages and _is_passage(text))):
            raise InputError(Message("Item {number} is not a text: {item!r:.60}.", number=number, item=text))
    return texts


def _is_passage(given: object) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(part, str | Code) for part in given)


def _check_pairs(given: object) -> list[tuple[str, str]]:
    """Return what a program gave as a list of pairs of texts, or refuse it."""
    pairs = []
    for number, item in enumerate(_check_list(given, _PAIRS), 1):
        is_row = isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set)
        pair = tuple(item) if is_row else ()
        if len(pair) != 2 or not all(isinstance(text, str) for text in pair):
            raise InputError(
                Message(
                    "Item {number} is not a pair of texts: {item!r:.60}. Give a list of {wanted}.",
                    number=number,
                    item=item,
                    wanted=_PAIRS,
                )
            )
        pairs.append(pair)
    return pairs
