"""SRT and WebVTT. A cue is a passage, or one for each speaker; numbers, times and settings stay."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

from whygrad.localize.documents.document import Document, Spell
from whygrad.localize.documents.pieces import Piece, text_pieces, unwrapped
from whygrad.localize.passages import Passage
from whygrad.text.languages import script_of_text
from whygrad.text.tokenizers import UNSPACED

TIME = r"-?(?:\d+:)?\d+:\d+(?:[,.:]\d+)?"
TIMING = re.compile(rf"\s*{TIME}\s*-->\s*{TIME}(?![^\s])")
BROKEN_TIMING = re.compile(r"\s*(\d+[:：]\d[\d:：,，. ]*+[-–—>]+\s*(\d+[:：]|$)|\d[^\s>]*+\s*-->)")
NEEDS_TIMES = "a cue needs its times, as in 00:00:01{0}000 --> 00:00:03{0}500, on the line above its text."
DASH = r"[-–—－]|>>|&gt;&gt;"
NOT_LAST = "（《「『“‘"
# Where a line may end: at a space, or between two Chinese characters; never before a dash or a closing mark.
CUT = re.compile(rf"(?<=\S) (?=[^\s\-–—>?!:;»])|(?<=[{UNSPACED}])(?<![{NOT_LAST}])(?=\w)(?=[{UNSPACED}])")


class Srt(Document):
    tag = (
        r"<(?P<closes>/)?(?P<name>(?i:[bius]|font|span|br|em|strong))(?:[\s/][^<>]*+)?>|\{\\[^{}]*+\}|\\[Nh]"
    )

    def _read(self) -> None:
        lines, has_begun = list(re.finditer(r"(?m)^.*$", self.source.text)), False
        cue: list[re.Match[str]] = []
        for i, line in enumerate(lines):
            words, following = line[0].strip("\ufeff\x1a \t"), lines[i + 1][0] if i + 1 < len(lines) else ""
            is_number = words.isdecimal() and (TIMING.match(following) or BROKEN_TIMING.match(following))
            if is_number or not words.strip() or TIMING.match(words):
                has_begun = has_begun or bool(words.strip())
                self._read_cue(cue)
                cue = []
            elif not has_begun or BROKEN_TIMING.match(words):
                raise self.source.refusal(line.start(), NEEDS_TIMES.format(","))
            elif words.isdecimal() and not lines[i - 1][0].strip():
                raise self.source.refusal(line.end() + 1, NEEDS_TIMES.format(","))
            else:
                cue.append(line)
        self._read_cue(cue)

    def _read_cue(self, lines: list[re.Match[str]]) -> None:
        """Lines belong together, unless another speaker starts, or the cue is in two languages."""
        cuts: list[int] = []
        script: str | None = None
        for line in lines:
            words = re.sub(self.tag, "", line[0]).strip()
            previous, script = script, script_of_text(words) or script
            if (
                not cuts
                or previous not in (None, script)
                or re.match(rf"{DASH}|[A-Z][A-Z .]+:", words)
                or "<v" in line[0]
            ):
                cuts.append(line.start())
            if words.startswith("-"):  # Chinese subtitles put two speakers on one line.
                cuts += [
                    line.start() + found.end() for found in re.finditer(r"[^\s>}]\s+(?=-[^\d-])", line[0])
                ]
        for start, stop in pairwise([*cuts, lines[-1].end()] if lines else []):
            raw = self.source.text[start:stop].rstrip()
            self.add(list(self._pieces(start, raw)), partial(self._write, raw.count("\n") + 1))

    def _pieces(self, start: int, raw: str) -> Iterator[Piece]:
        done, has_words = 0, False
        for code in re.finditer(rf"{self.tag}|(?P<dash>(?:{DASH})(?![-\d])\s*)", raw):
            has_words = has_words or bool(raw[done : code.start()].strip())
            if code["dash"] and has_words:
                continue
            yield from text_pieces(start + done, raw[done : code.start()], self._decode)
            name, span, done = (
                (code["name"] or "").lower(),
                (start + code.start(), start + code.end()),
                code.end(),
            )
            if name == "br" or code[0][0] == "\\":
                yield Piece("break", *span)
            else:
                yield Piece("gap" if not name else "close" if code["closes"] else "open", *span, name)
        yield from text_pieces(start + done, raw[done:], self._decode)

    def _write(self, lines: int, parts: Passage, spell: Spell) -> str:
        """On as many lines as the source had, of about the same length."""
        texts = [re.sub(r"[^\S\xa0\u3000]+", " ", part) if isinstance(part, str) else "" for part in parts]
        letters = iter(_wrapped("".join(texts), lines))
        return "".join(
            self._escape("".join(islice(letters, len(text)))) if isinstance(part, str) else spell(part)
            for part, text in zip(parts, texts, strict=True)
        )

    def _decode(self, raw: str) -> str:
        return unwrapped(raw)

    def _escape(self, text: str) -> str:
        """SRT has no escapes, so what would be read as a tag or as times is changed a little."""
        return re.sub(r"<(?=/?[a-zA-Z])", "‹", re.sub(r"(?<!-)-{2,}>", "→", text)).replace("{\\", "{ \\")


class WebVtt(Srt):
    tag = r"<rt\b[^<>]*+>[^<]*+</rt>|<(?P<closes>/)?(?P<name>[a-zA-Z]*+)(?<!<(?=\s))[^<>]*+>"

    def _read(self) -> None:
        if not re.match(r"\s*WEBVTT\b", self.source.text):
            raise self.source.refusal(0, "a WebVTT file starts with WEBVTT. If this is SRT, name it .srt.")
        cue: list[re.Match[str]] = []
        state = "between"
        for line, following in pairwise([*re.finditer(r"(?m)^.*$", self.source.text), None]):
            assert line
            if TIMING.match(line[0]) or not line[0]:
                self._read_cue(cue)
                cue, state = [], "cue" if line[0] else "between"
            elif state == "between" and re.match(r"\s*(WEBVTT|NOTE|STYLE|REGION)\b", line[0]):
                state = "other"
            elif state == "other" or not line[0].strip():
                self._read_cue(cue)
                cue = []
            elif BROKEN_TIMING.match(line[0]):
                raise self.source.refusal(line.start(), NEEDS_TIMES.format("."))
            elif state == "cue":
                cue.append(line)
            elif not (following and "->" in following[0]):  # A cue may have a name.
                raise self.source.refusal(line.start(), NEEDS_TIMES.format("."))
        self._read_cue(cue)

    def _decode(self, raw: str) -> str:
        return html.unescape(unwrapped(raw))

    def _escape(self, text: str) -> str:
        return html.escape(text, quote=False).replace("\xa0", "&nbsp;")


def _wrapped(text: str, lines: int) -> list[str]:
    """The text's characters, with a line's end in the place of some spaces, or before some characters."""
    characters, places = list(text), [found.start() for found in CUT.finditer(text)]
    for line in range(1, lines):
        even = len(text) * line / lines
        near = places[max(0, (middle := bisect_left(places, even)) - 4) : middle + 4]
        # The end of a clause is worth a few characters of imbalance.
        for _, place in sorted((abs(at - even) + 4 * text[at - 1].isalnum(), at) for at in near)[:1]:
            characters[place] = "\n" + text[place].strip()
    return characters
