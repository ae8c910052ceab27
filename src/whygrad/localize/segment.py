"""This is the first step of translating real text: cutting it into segments, with its protected items masked.

A segment is a sentence, or something between sentences that is copied, such as a bullet. A line's `Layout` holds its
segments and the white space round them. Protected items (numbers, URLs, a glossary's terms) are carried over and not
translated. They are found first, so that the dot in example.com ends no sentence, and one mask character takes the
place of each. Here, □ is a mask:

    line        - Open a.txt now. It has 250 lines.
    segments    "-" (copied), "Open □ now.", "It has □ lines."

A passage is a document's paragraph, as a list of texts and inline codes. A code is a piece of markup: an "open" or a
"close" such as <b>, a "whole" that stands for a word, as an image does, or a "gap" such as <br>. Codes are taken out,
and each segment keeps their offsets. A `tag` in this file is not markup: it is a token such as >>fra<<, which chooses a
multilingual model's target language.
"""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import regex

from whygrad.errors import InputError
from whygrad.localize import inline_markup, names, paragraphs
from whygrad.localize.datatypes import Layout, PlacedCode, Segment
from whygrad.localize.glossary import Glossary
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.items import FoundItem, ProtectedItem
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.masks import MAX_ITEMS_PER_SEGMENT, mask
from whygrad.localize.passages import Code, Passage, text_of
from whygrad.localize.protocols import TokenDecoder
from whygrad.localize.translation_memory import TranslationMemory
from whygrad.messages import Message
from whygrad.text import tags
from whygrad.text.spelling import (
    split_accelerator,
    to_half_width,
    truecase_capitals,
    truecase_label,
    with_curly_quotes,
    with_straight_quotes,
)

CASELESS_LANGUAGES = ("zh", "ja", "ko")  # Their scripts have no capitals.

# In an outline (see `_Outline`), these characters stand for items. A number of one or two characters is shown as a
# digit, so that "1." can still be recognised as an ordinal or a list's number.
_ANY_ITEM = "\ue000"
_SMALL_NUMBER = "0"

_EMOTION = "[😀-🙏🤐-🤯🥰-🥺👌-👏💓-💟❤☺✨🎉🔥]"  # faces, hands and hearts
_PICTURE = r"[\p{ExtPict}\p{So}\p{No}]"  # any emoji, or a sign such as ★ or ①
_SENTENCE_END = r"[.!?。！？…]"
_LIST_MARKERS = (  # The 0 in these is _SMALL_NUMBER.
    r"[-*•·–—>#=|+]++ +",  # a bullet, or the sign of a heading or a quotation: "- ", "## ", "> "
    r"\*{3,}+",  # a horizontal rule: ***
    r"[(（]?0[)）、] *",  # (1)
    r"0[.．](?= |[^\W\d]) *",  # 1.
    r"[a-z]\) ",  # a)
    rf"{_PICTURE} *",  # ★
)
_SEPARATORS = (
    rf"^ *(?:{'|'.join(_LIST_MARKERS)})+",  # the "> 1. " of "> 1. Open it"
    r"[\n\t]",
    r" [|>‹›»→]+ ",  # the " > " of "File > Open"
    r"(?<= )[-*#=|~]++$",  # the closing marks of "== Title =="
    rf"(?<={_SENTENCE_END} ?){_PICTURE}",  # the ★ of "Done. ★"
    # This is an emoji at a line's end, or in the place of a full stop: "Good night 🌙", "Good night🌙 See you". The one
    # in "a 🌙 at night" stands for a word, and stays in its sentence.
    r"\p{ExtPict}(?= *$|(?<=\S.) (?!\p{Ll}))",
    rf"{_EMOTION}(?! ?\p{{Ll}})",  # the face in "Thanks 😊 See you", but not the heart in "I ❤ cats"
)
# This matches, in an outline, what is no part of any sentence.
_SEPARATOR = regex.compile("(?m)" + "|".join(_SEPARATORS))
_LINE_BREAK = regex.compile("\n")
# This matches a row such as 😊😊 or 👍🏽. `\X?` takes in what follows each emoji, such as that skin tone, and the
# look-behind gives it back if it is a letter, a punctuation mark or a space.
_EMOTIONS = rf"(?:{_EMOTION}\X?(?<!\p{{L}}|\p{{P}}|\s))++"
# This matches the " 😊!" of "Thanks 😊!".
_EMOTIONS_BEFORE_STOP = regex.compile(rf"(?<=\p{{L}}) ?(?P<emotions>{_EMOTIONS})(?P<stop>[.!?。！？，,]+)")
# This matches letters, spaces and everyday punctuation, in which there can be no separator: "Hello. Who is it?"
_PLAIN_PROSE = regex.compile(r"[\p{L}\p{M} ,.;!?'\"，。！？、；“”]*+")
# This matches words and commas, with at most a final stop: "Yes, it's late."
_ONE_PLAIN_SENTENCE = regex.compile(r"\p{L}[\p{L}\p{M} ,'，、]*+(?<! )[.!?。！？]?")


class _SegmentSpan(NamedTuple):
    """This says where a segment is in an outline, without the white space round it."""

    start: int
    stop: int
    is_sentence: bool  # or else it is a separator


class _Outline:
    """An outline is a passage's text with each item reduced to one character, and with its inline codes set aside.

    The outline of "<b>12</b> rows in a.txt" is "0 rows in " + _ANY_ITEM. It is what gets cut into segments. Masks
    replace those characters only afterwards, as each segment numbers its own masks.
    """

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0
        self.items: dict[int, ProtectedItem] = {}  # by offset
        self.codes: list[PlacedCode] = []
        self.breaks: list[int] = []  # the offsets at which a code, such as <br>, ends a sentence

    def add_text(self, text: str) -> None:
        if text:
            self.pieces.append(text)
            self.length += len(text)

    def add_item(self, item: ProtectedItem) -> None:
        """Add the one character that stands for an item. A symbol keeps its own, as it may be a bullet."""
        self.items[self.length] = item
        if item.kind == "symbol":
            self.add_text(item.text[0])
        elif item.kind == "number" and len(item.text) <= 2:
            self.add_text(_SMALL_NUMBER)
        else:
            self.add_text(_ANY_ITEM)

    def add_code(self, code: Code, following: str | Code) -> None:
        """Add an inline code. A gap, such as a line break, ends a sentence or else parts two words."""
        if code.role == "whole":
            self.add_item(ProtectedItem(kind="markup", text=code.text, written=code.text, code=code))
            return
        if code.role == "gap" and self.pieces and isinstance(following, str):
            last_character = self.pieces[-1][-1]
            if regex.match(_SENTENCE_END, last_character):
                self.breaks.append(self.length)
            elif regex.fullmatch(r"[\p{LC},]\p{LC}", last_character + following[:1]):  # between two words
                self.add_text(" ")
        self.codes.append(PlacedCode(self.length, code))


class Segmenter:
    """This cuts texts into segments that suit one model."""

    def __init__(
        self,
        decoder: TokenDecoder,
        finder: ItemFinder,
        lexicon: Lexicon,
        memory: TranslationMemory,
        glossary: Glossary,
    ) -> None:
        self.decoder = decoder
        # With the finder's protection off, text is only cut into sentences: it is not respelled, and is not searched
        # for bullets or markup.
        self.finder = finder
        self.lexicon = lexicon  # It knows how many training pairs hold each source word.
        self.memory = memory  # the user's approved translations
        self.glossary = glossary
        # A glossed name is Chinese with its Latin spelling in brackets: 可汗（Khan）. Other names are protected only
        # for a model that has learned to copy placeholder tokens such as ⟦name1⟧, or "slots".
        self._protects_glossed_names = names.can_use_glosses(finder)
        self._protects_names = names.can_copy_names(finder) and bool(decoder.config.slots)

    def segment(self, text: str | Passage) -> list[Layout]:
        """Return a layout for each line of a text. A passage is one layout, which keeps its white space and codes."""
        if not isinstance(text, str):
            passage, tag = _split_off_tag(text)
            return [self._lay_out_line(passage, tag, is_passage=True)]
        # A text of several lines may have been approved as a whole. Single lines are looked up in `_lay_out_line`.
        approved = self.memory.look_up(text) if "\n" in text else None
        if approved is not None:
            return [Layout(segments=[], approved_translation=approved)]
        return [
            self._lay_out_line([line.strip()], tag, is_passage=False) for tag, line in tags.tagged_lines(text)
        ]

    def _lay_out_line(self, line: Passage, tag: str, is_passage: bool) -> Layout:
        """Take the line whole from the translation memory, or else cut it into segments."""
        # An approved translation has no places for inline codes, so a line that has any is not looked up.
        if self.memory and all(isinstance(part, str) for part in line):
            approved = self.memory.look_up(tag + text_of(line))
            if approved is not None:
                return Layout(segments=[], approved_translation=approved)
        layout = self._cut(line, tag)
        if layout.segments and self.decoder.source_tokenizer.tags:  # The model is multilingual.
            self._check_tag(tag.strip())
        # A document's passage may be a heading, and a line with a shortcut key is a menu entry. Such a label will later
        # lose any full stop that the model adds to it.
        for segment in layout.segments:
            segment.may_be_label = is_passage or bool(layout.accelerator)
        return layout

    def _cut(self, line: Passage, tag: str) -> Layout:
        """Cut a line into segments."""
        if self.finder.is_protection_on:
            # Full-width letters and digits become ASCII: ＡＢ１ → AB1.
            line = [to_half_width(part) if isinstance(part, str) else part for part in line]
        plain_text = line[0] if len(line) == 1 and isinstance(line[0], str) else None
        if plain_text is not None and self._is_one_plain_sentence(plain_text):
            return Layout([Segment(self._respell(plain_text), tag=tag, space_before="")])

        accelerator = None  # a menu's shortcut key, as in "&Open"
        # If format placeholders such as %s are protected, the text may be a program's message.
        if "placeholder" in self.finder.kinds:
            if plain_text is not None:
                # In lower case, an underscore marks a shortcut key only in a known word: de_fault, but not user_id.
                label, accelerator = split_accelerator(plain_text, is_word=self._is_known_word)
                line = [label]
            line = inline_markup.parse_markup(line)

        outline = self._outline(line)
        text = "".join(outline.pieces)
        spans = list(self._find_spans(text, outline.breaks))
        if outline.codes and not spans:  # The codes need a segment to belong to.
            spans = [_SegmentSpan(start=0, stop=0, is_sentence=False)]
        segments = self._make_segments(text, outline.items, spans, tag)
        _distribute_codes(outline.codes, spans, segments)
        end = spans[-1].stop if spans else 0
        return Layout(segments, trailing_space=text[end:], accelerator=accelerator)

    def _is_one_plain_sentence(self, line: str) -> bool:
        """Tell whether a line is one short sentence with no items, as most are, so that it needs no cutting."""
        if not (self.finder.is_protection_on and _ONE_PLAIN_SENTENCE.fullmatch(line)):
            return False
        has_words = bool(self.finder.source_letter.search(line))
        return has_words and self.decoder.fits(line) and not self._find_items(line)

    def _find_items(self, text: str) -> list[FoundItem]:
        """Return all of a text's protected items: the finder's, the glossary's terms, and names."""
        found = self.glossary.find_terms_and_items(text, self.finder.find)
        if self._protects_glossed_names:
            return names.add_glossed_names(text, found)
        if self._protects_names:
            return names.add_copied_names(text, found, self.lexicon, self.finder.source)
        return found

    def _outline(self, line: Passage) -> _Outline:
        """Find the line's items, and reduce it to its outline."""
        outline = _Outline()
        for part, following in pairwise([*line, ""]):
            if isinstance(part, Code):
                outline.add_code(part, following)
                continue
            # "Thanks 😊!" becomes "Thanks!😊", which keeps the sentence in one piece.
            if self.finder.is_protection_on:
                part = _EMOTIONS_BEFORE_STOP.sub(r"\g<stop>\g<emotions>", part)
            end = 0
            for start, stop, item in self._find_items(part):
                outline.add_text(part[end:start])
                outline.add_item(item)
                end = stop
            outline.add_text(part[end:])
        return outline

    def _find_spans(self, text: str, breaks: list[int]) -> Iterator[_SegmentSpan]:
        """Yield the span of each sentence in an outline's text, and of each separator that is not white space."""
        is_plain = not self.finder.is_protection_on or _PLAIN_PROSE.fullmatch(text)
        pattern = _LINE_BREAK if is_plain else _SEPARATOR
        separators = {match.span() for match in pattern.finditer(text)}
        cuts = {0, len(text), *breaks}
        for start, stop in separators:
            cuts.update((start, stop))
        for start, stop in pairwise(sorted(cuts)):
            is_separator = (start, stop) in separators
            run = text[start:stop]
            pieces = [run.strip()] if is_separator else paragraphs.split(run, fits=self._fits)
            end = start
            for piece in filter(None, pieces):
                piece_start = text.index(piece, end)
                end = piece_start + len(piece)
                yield _SegmentSpan(piece_start, end, is_sentence=not is_separator)

    def _fits(self, sentence: str) -> bool:
        """Tell whether a sentence of an outline is short enough for the model, and has few enough items."""
        if not self.decoder.fits(sentence):
            return False
        item_count = sentence.count(_ANY_ITEM) + sentence.count(_SMALL_NUMBER)
        return not self.finder.is_protection_on or item_count <= MAX_ITEMS_PER_SEGMENT

    def _make_segments(
        self, text: str, items: dict[int, ProtectedItem], spans: list[_SegmentSpan], tag: str
    ) -> list[Segment]:
        """Make a segment of each span of an outline's text. Each numbers its own masks from 0."""
        item_offsets = sorted(items)
        segments: list[Segment] = []
        end = 0
        for start, stop, is_sentence in spans:
            offsets = item_offsets[bisect_left(item_offsets, start) : bisect_left(item_offsets, stop)]
            characters = list(text[start:stop])
            for number, offset in enumerate(offsets):
                characters[offset - start] = mask(number)
            masked = "".join(characters)
            is_translatable = is_sentence and self._has_words(masked, len(offsets))
            if is_translatable:
                masked = self._respell(masked)
            segment = Segment(masked, tuple(items[offset] for offset in offsets), tag, is_translatable)
            # The source's white space is kept, except for plain spaces beside a sentence. There `space_before` stays
            # None, which means the target language's spacing: one space in English, and none in Chinese.
            space = text[end:start]
            is_beside_sentence = segments and (is_translatable or segments[-1].is_translatable)
            is_plain_space = not space.strip(" \N{IDEOGRAPHIC SPACE}")
            if not (is_beside_sentence and is_plain_space):
                segment.space_before = space
            segments.append(segment)
            end = stop
        return segments

    def _has_words(self, masked: str, item_count: int) -> bool:
        """Tell whether a masked sentence has anything for the model to translate."""
        if self.finder.is_protection_on:
            return bool(self.finder.source_letter.search(masked))
        return len(masked) > item_count  # With protection off, any character but a mask counts.

    def _is_known_word(self, word: str) -> bool:
        """Tell whether several training pairs hold a word, or with no lexicon, whether the word is a single token."""
        if self.lexicon:
            return self.lexicon[word].pairs > 1
        return len(self.decoder.source_tokenizer.encode(word)) <= 2  # one piece, and the end token

    def _respell(self, sentence: str) -> str:
        """Spell a sentence's quotation marks and capitals as the model knows them best."""
        if not self.finder.is_protection_on:
            return sentence
        tokenizer = self.decoder.source_tokenizer
        if not sentence.isascii() and self._knows_straight_quotes_better:
            sentence = with_straight_quotes(sentence)
        if self._lacks_corner_brackets:
            sentence = with_curly_quotes(sentence)  # 「好」 → “好”
        sentence = truecase_capitals(sentence, tokenizer)  # DELETE PAGE → Delete page
        # This lowers a short label's capitals (Draft → draft). It is skipped for a target language that has capitals,
        # as the translation would then lose its own.
        if self.finder.target in CASELESS_LANGUAGES:
            sentence = truecase_label(sentence, tokenizer)
        return sentence

    @cached_property
    def _lacks_corner_brackets(self) -> bool:
        """Whether the source is Chinese, and the quotation mark 「 is outside the model's vocabulary."""
        return self.finder.source == "zh" and bool(self.decoder.source_tokenizer.out_of_vocabulary("「"))

    @cached_property
    def _knows_straight_quotes_better(self) -> bool:
        """Whether an English corpus was typed with straight quotation marks, to judge by its spelling of "don't"."""
        return self.finder.source == "en" and self.lexicon["don't"].pairs > self.lexicon["don’t"].pairs

    def _check_tag(self, tag: str) -> None:
        """Refuse a language tag that a multilingual model lacks, and warn if it needs one and has none."""
        tokenizer = self.decoder.source_tokenizer
        if tag and tag not in tokenizer.tags:
            raise InputError(
                Message(
                    "This model has no tag {tag}. It has {known}.",
                    tag=tag,
                    known=tags.list_tags(tokenizer.tags),
                )
            )
        if tag or tokenizer.usual_tag:  # The tokenizer adds its usual tag to a text that has none.
            return
        # If no tag names the model's own target language, the model learned to write that language with no tag.
        language = self.decoder.config.target_language
        was_learned_without_tag = language and not tags.tag_for(language, tokenizer.tags)
        if not was_learned_without_tag:
            message = Message(
                "This model writes several languages. To choose one, start with {known}.",
                known=tags.list_tags(tokenizer.tags),
            )
            warnings.warn(message, stacklevel=2)


def _split_off_tag(passage: Passage) -> tuple[Passage, str]:
    """Return a passage without the language tag that it starts with, and that tag, which may be empty."""
    first = passage[0] if passage else None
    if isinstance(first, str):
        match = tags.LEADING_TAG.match(first)
        if match:
            return [first[match.end() :], *passage[1:]], match[1]
    return passage, ""


def _distribute_codes(codes: list[PlacedCode], spans: list[_SegmentSpan], segments: list[Segment]) -> None:
    """Give each inline code to a segment, in order.

    Between two segments, a "close" goes to the earlier segment, and any other code to the later. So in
    "<b>One.</b> <i>Two.</i>", each sentence gets its own pair.
    """
    starts = [span.start for span in spans]
    stops = [span.stop for span in spans]
    owner = 0  # the index of the segment that gets the code
    for offset, code in codes:
        if code.role == "close":
            nearest = bisect_left(starts, offset) - 1  # the last segment that starts before the code
        else:
            nearest = bisect_right(stops, offset)  # the first segment that stops after the code
        owner = max(owner, nearest)  # A code never goes to an earlier segment than the code before it did.
        owner = min(owner, len(spans) - 1)  # A code after the last segment goes to that segment.
        # A code that lies in the white space outside its segment moves to the segment's edge.
        clamped_offset = min(max(offset, starts[owner]), stops[owner])
        offset_within = clamped_offset - starts[owner]
        segments[owner].codes.append(PlacedCode(offset_within, code))
        is_between_touching_segments = owner > 0 and stops[owner - 1] == offset == starts[owner]
        if code.role == "gap" and is_between_touching_segments:  # "One.<br>Two." gains no space.
            segments[owner].space_before = ""
