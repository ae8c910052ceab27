"""This module translates subtitles, in SRT and in WebVTT. Numbers, times and settings stay as they are.

A *cue* is the text that is on the screen at one time. It gives one *passage* (a text to translate) for each speaker in
it, and for each language if it is bilingual. A translation is wrapped onto the number of lines that its passage had.

A passage is made from *spans*, each of which is some words or one piece of markup: an "open" or a "close" such as <i>,
a "break" between words, or a "gap" that has no meaning in the sentence. In a translation, a *code* stands for each
piece of markup, and `spell` gives its text.

This block of SRT has a number, a timing and a cue of two passages:

    12
    00:01:02,500 --> 00:01:04,000
    - Who is <i>that</i>?
    - Tom.
"""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Literal

from whygrad.errors import InputError
from whygrad.localize.documents.document import CodeSpeller, Document
from whygrad.localize.documents.spans import Span, text_spans, unwrap_lines
from whygrad.localize.passages import Passage
from whygrad.messages import Message
from whygrad.text.languages import script_of_text
from whygrad.text.tokenizers import UNSPACED

Line = re.Match[str]  # a line of the file, without its end; `line[0]` is its text

TIME = r"-?(?:\d+:)?\d+:\d+(?:[,.:]\d+)?"  # 00:01:02,500
TIMING = re.compile(rf"\s*{TIME}\s*-->\s*{TIME}(?![^\s])")  # 00:01:02,500 --> 00:01:04,000
# A line that was meant to be a timing: "00：01 -> 00：03", or "1 --> x".
BROKEN_TIMING = re.compile(r"\s*(\d+[:：]\d[\d:：,，. ]*+[-–—>]+\s*(\d+[:：]|$)|\d[^\s>]*+\s*-->)")

SPEAKER_DASH = r"[-–—－]|>>|&gt;&gt;"
NEW_SPEAKER = re.compile(rf"{SPEAKER_DASH}|[A-Z][A-Z .]+:")  # "- Hello", or "TOM: Hello"
BEFORE_SECOND_SPEAKER = re.compile(r"[^\s>}]\s+(?=-[^\d-])")  # the "好 " of "-你好 -再见"

# Where a translation may be wrapped.
WRAP_POINT = re.compile(
    r"(?<=\S) (?=[^\s\-–—>?!:;»])"  # at a space, but not before a dash or a closing mark
    rf"|(?<=[{UNSPACED}])(?<![（《「『“‘])(?=\w)(?=[{UNSPACED}])"  # within Chinese, but not after an opening mark
)
WRAP_POINTS_TRIED = 4  # on each side of the point that would make the lines even
# A wrap point that follows no punctuation mark counts as being this number of characters further from the ideal.
MID_CLAUSE_PENALTY_CHARACTERS = 4


class SubtitleDocument(Document):
    """What SRT and WebVTT share: cutting a cue into passages, and wrapping their translations."""

    tag_pattern: str  # It matches one inline tag, and has the groups "closes" and "name".
    example_timing: str

    def _decode(self, raw: str) -> str:
        """Return the words that a cue's raw text stands for, on one line."""
        raise NotImplementedError

    def _escape(self, text: str) -> str:
        """Return a translation's words in a form that cannot be read as markup."""
        raise NotImplementedError

    def _lines(self) -> list[Line]:
        return list(re.finditer(r"(?m)^.*$", self.source.text))

    def _missing_times_error(self, offset: int) -> InputError:
        problem = Message(
            "a cue needs its times, as in {example}, on the line above its text.", example=self.example_timing
        )
        return self.source.error_at(offset, problem)

    def _add_cue(self, lines: list[Line]) -> None:
        """Add the passages of a cue's lines, if there are any."""
        if not lines:
            return
        for start, stop in pairwise([*self._find_passage_starts(lines), lines[-1].end()]):
            raw = self.source.text[start:stop].rstrip()
            line_count = raw.count("\n") + 1
            self.add_run(list(self._iter_spans(start, raw)), partial(self._write, line_count))

    def _find_passage_starts(self, lines: list[Line]) -> list[int]:
        """Return the offsets at which a cue, a new speaker, or the cue's second language starts."""
        starts: list[int] = []
        script = None
        for line in lines:
            words = re.sub(self.tag_pattern, "", line[0]).strip()
            previous_script = script
            # A change of writing system, such as from Chinese to Latin, starts the second language.
            script = script_of_text(words) or previous_script
            changes_script = previous_script not in (None, script)
            changes_speaker = NEW_SPEAKER.match(words) or "<v" in line[0]  # WebVTT has <v Tom>.
            if not starts or changes_script or changes_speaker:
                starts.append(line.start())
            if words.startswith("-"):  # Chinese subtitles put two speakers on one line.
                starts += [line.start() + match.end() for match in BEFORE_SECOND_SPEAKER.finditer(line[0])]
        return starts

    def _iter_spans(self, offset: int, raw: str) -> Iterator[Span]:
        """Cut one speaker's text into spans. A dash is markup only before the first word."""
        position = 0
        has_words = False
        # A dash is not a speaker's if another dash or a digit follows it, as in "--" and "-5".
        for markup in re.finditer(rf"{self.tag_pattern}|(?P<dash>(?:{SPEAKER_DASH})(?![-\d])\s*)", raw):
            text_before = raw[position : markup.start()]
            has_words = has_words or bool(text_before.strip())
            if markup["dash"] and has_words:
                continue
            yield from text_spans(offset + position, text_before, self._decode)
            yield _span_of_markup(offset, markup)
            position = markup.end()
        yield from text_spans(offset + position, raw[position:], self._decode)

    def _write(self, line_count: int, parts: Passage, spell: CodeSpeller) -> str:
        """Write a translation on `line_count` lines of about the same length. Its codes take up no room."""
        # White space becomes single spaces, except for no-break and ideographic spaces.
        texts = [re.sub(r"[^\S\xa0\u3000]+", " ", part) if isinstance(part, str) else "" for part in parts]
        # The whole text is wrapped at once, and then each part takes back its own characters.
        characters = iter(_wrap_characters("".join(texts), line_count))
        written = []
        for part, text in zip(parts, texts, strict=True):
            if isinstance(part, str):
                written.append(self._escape("".join(islice(characters, len(text)))))
            else:
                written.append(spell(part))
        return "".join(written)


class SrtDocument(SubtitleDocument):
    """An SRT file: blocks of a number, a timing and a cue."""

    tag_pattern = (
        r"<(?P<closes>/)?(?P<name>(?i:[bius]|font|span|br|em|strong))(?:[\s/][^<>]*+)?>"  # </i>, <font size="9">
        r"|\{\\[^{}]*+\}|\\[Nh]"  # SubStation Alpha's markup, which players accept: {\an8}, \N
    )
    example_timing = "00:00:01,000 --> 00:00:03,500"

    def _find_passages(self) -> None:
        """Gather the lines of each cue, which a blank line, a number or a timing ends."""
        lines = self._lines()
        cue: list[Line] = []
        has_seen_cue = False
        for index, line in enumerate(lines):
            # Files that were joined have stray byte order marks, and DOS's end-of-file characters.
            content = line[0].strip("\ufeff\x1a \t")
            next_line = lines[index + 1][0] if index + 1 < len(lines) else ""
            is_cue_number = content.isdecimal() and (
                TIMING.match(next_line) or BROKEN_TIMING.match(next_line)
            )
            is_blank = not content.strip()
            if is_blank or is_cue_number or TIMING.match(content):
                has_seen_cue = has_seen_cue or not is_blank
                self._add_cue(cue)
                cue = []
            elif not has_seen_cue or BROKEN_TIMING.match(content):
                raise self._missing_times_error(line.start())
            elif content.isdecimal() and not lines[index - 1][0].strip():
                # This is a cue's number, as it follows a blank line, but it has no timing under it.
                raise self._missing_times_error(line.end() + 1)
            else:
                cue.append(line)
        self._add_cue(cue)

    def _decode(self, raw: str) -> str:
        return unwrap_lines(raw)

    def _escape(self, text: str) -> str:
        """Replace whatever would be read as a timing or a tag with a look-alike, as SRT has no escapes."""
        text = re.sub(r"(?<!-)-{2,}>", "→", text)  # -->
        text = re.sub(r"<(?=/?[a-zA-Z])", "‹", text)  # the < of <i> or </i>
        return text.replace("{\\", "{ \\")


class WebVttDocument(SubtitleDocument):
    """A WebVTT file: blocks of an optional name, a timing and a cue, among blocks of notes and styles."""

    tag_pattern = (
        r"<rt\b[^<>]*+>[^<]*+</rt>"  # a ruby annotation, which is not translated
        r"|<(?P<closes>/)?(?P<name>[a-zA-Z]*+)(?<!<(?=\s))[^<>]*+>"  # <i>, <v Tom> and <00:01.000>, but not "a < b >"
    )
    example_timing = "00:00:01.000 --> 00:00:03.500"

    def _find_passages(self) -> None:
        """Gather the lines of each cue, and pass over the blocks that are no cues."""
        if not re.match(r"\s*WEBVTT\b", self.source.text):
            problem = Message("a WebVTT file starts with WEBVTT. If this is SRT, name it .srt.")
            raise self.source.error_at(offset=0, problem=problem)
        lines = self._lines()
        cue: list[Line] = []
        block: Literal["cue", "other"] | None = None  # None between blocks
        for index, line in enumerate(lines):
            next_line = lines[index + 1][0] if index + 1 < len(lines) else ""
            if not line[0] or TIMING.match(line[0]):
                self._add_cue(cue)
                cue = []
                block = "cue" if line[0] else None
            elif block is None and re.match(r"\s*(WEBVTT|NOTE|STYLE|REGION)\b", line[0]):
                block = "other"
            elif block == "other" or line[0].isspace():  # A line of spaces ends a passage, but not a block.
                self._add_cue(cue)
                cue = []
            elif BROKEN_TIMING.match(line[0]):
                raise self._missing_times_error(line.start())
            elif block == "cue":
                cue.append(line)
            # Outside a block, only a cue's name may stand, directly above its timing.
            elif "->" not in next_line:
                raise self._missing_times_error(line.start())
        self._add_cue(cue)

    def _decode(self, raw: str) -> str:
        return html.unescape(unwrap_lines(raw))

    def _escape(self, text: str) -> str:
        return html.escape(text, quote=False).replace("\xa0", "&nbsp;")


def _span_of_markup(offset: int, markup: re.Match[str]) -> Span:
    """Return the span of a tag or a speaker's dash, which was matched in a text that starts at `offset`."""
    start = offset + markup.start()
    stop = offset + markup.end()
    name = (markup["name"] or "").lower()
    if name == "br" or markup[0].startswith("\\"):  # \N is a line break, and \h a no-break space.
        return Span("break", start, stop)
    if not name:
        return Span("gap", start, stop)
    return Span("close" if markup["closes"] else "open", start, stop, name)


def _wrap_characters(text: str, line_count: int) -> list[str]:
    """Return a string for each character of a text. At a wrap, a line end replaces a space, or precedes a character.

    On two lines, "a b" gives ["a", "\\n", "b"], and "你好" gives ["你", "\\n好"].
    """
    characters = list(text)
    points = [match.start() for match in WRAP_POINT.finditer(text)]
    if not points:
        return characters
    for line in range(1, line_count):
        point = _best_wrap_point(text, points, ideal=len(text) * line / line_count)
        characters[point] = "\n" + text[point].strip()
    return characters


def _best_wrap_point(text: str, points: list[int], ideal: float) -> int:
    """Return the point that is nearest to the ideal offset, with a preference for one after punctuation."""

    def cost(point: int) -> float:
        penalty = MID_CLAUSE_PENALTY_CHARACTERS if text[point - 1].isalnum() else 0
        return abs(point - ideal) + penalty

    middle = bisect_left(points, ideal)
    nearby_points = points[max(0, middle - WRAP_POINTS_TRIED) : middle + WRAP_POINTS_TRIED]
    return min(nearby_points, key=cost)
