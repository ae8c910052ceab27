"""TMX translation memories: a <tu> holds a <tuv> for each language."""

from collections.abc import Iterator

from whygrad.data.corpora.formats.grid import Grid, from_records
from whygrad.data.corpora.formats.inline import text_of
from whygrad.data.corpora.formats.markup import Element, elements, name
from whygrad.files.archives import File
from whygrad.text.languages import language_code

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(file: File) -> Grid:
    source: list[str | None] = []

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        for element in elements(file, "header", "tu"):
            if name(element) == "header":
                tag = element.get("srclang", "").lower()
                source.extend([tag, language_code(tag)])
            elif name(element) == "tu":
                yield element.sourceline, _texts(element)

    grid = from_records(file, records())
    grid.header = [f"source ({tag})" if tag in source else tag for tag in grid.header]
    return grid


def _texts(unit: Element) -> dict[str, str]:
    """Merged memories spell a language in several ways, so a tag matters only where a unit has two."""
    texts = {
        (variant.get(XML_LANG) or variant.get("lang") or "").lower(): text_of(variant.find("{*}seg"))
        for variant in unit.iterfind("{*}tuv")
    }
    codes = [language_code(tag) or tag for tag in texts]
    return {
        code if codes.count(code) == 1 else tag: texts[tag] for tag, code in zip(texts, codes, strict=True)
    }
