"""This module writes a formula out, in symbols or in numbers, as plain text or as MathML.

A `Formula` (from `ops/terms/formula.py`) is a tree. Each node has a value, an operator and parts. A leaf has the
operator "", and a formula that has been given a name has "=". Symbols are written as in LaTeX, such as w_{21}^{(1)}.

A person reads the result in `whygrad explain`. A leaf may stand for a *cell*: one number of a model's forward pass,
such as `logits[0,5]`.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from html import escape
from typing import NamedTuple

from whygrad.ops.terms.formula import Formula

# It matches "w", "w_{21}" and "w_{21}^{(1)}".
SYMBOL = re.compile(r"(?P<base>.+?)(?:_\{(?P<subscript>.*?)\})?(?:\^\{(?P<superscript>.*?)\})?")
# It matches the "+" and the "0" with which Python pads an exponent, so that 1e+05 becomes 1e5, and 1e−07 becomes 1e−7.
PADDED_EXPONENT = re.compile(r"e\+?(?P<minus>−?)0?")
TO_SUBSCRIPT = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
TO_SUPERSCRIPT = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")
CONSTANT_DIGITS = 6  # significant digits of a number that has no symbol, in a formula written in symbols


class Precedence(IntEnum):
    """How tightly a written formula holds together, from the loosest up. It decides where brackets are needed."""

    SUM = 0
    SIGNED = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class SymbolParts(NamedTuple):
    """A symbol taken apart. A missing subscript or superscript is the empty string."""

    base: str
    subscript: str
    superscript: str


def format_number(value: float, digits: int = 4) -> str:
    """Write a number to `digits` significant digits, with a true minus sign: 3, −0.25, 1.5e−7 or ∞."""
    if isinstance(value, int) or (value % 1 == 0 and abs(value) < 1e9):
        return f"{int(value)}".replace("-", "−")
    text = f"{value:.{digits}g}".replace("-", "−")
    return PADDED_EXPONENT.sub(r"e\g<minus>", text).replace("inf", "∞")


def atoms(formula: Formula) -> Iterator[Formula]:
    """Yield the parts that are written as one symbol: cells, constants, and formulas that have a name."""
    if formula.operator in ("", "="):
        yield formula
    else:
        for part in formula.parts:
            yield from atoms(part)


def split_symbol(symbol: str) -> SymbolParts:
    """Split a symbol such as "w_{21}^{(1)}" into "w", "21" and "(1)"."""
    match = SYMBOL.fullmatch(symbol)
    return SymbolParts(**match.groupdict("")) if match else SymbolParts(symbol, "", "")


class TextWriter:
    """This class writes formulas as plain text: in symbols (w × x + b), or with `digits` in numbers (0.5 × 2 + 1).

    `write` decides the order and the brackets. The public methods after it each write one kind of element, and
    `MathMLWriter` overrides them.
    """

    def __init__(self, digits: int = 0) -> None:
        self.digits = digits  # the number of significant digits, or 0 to write symbols

    def write(self, formula: Formula, at_least: Precedence = Precedence.SUM) -> str:
        """Write a formula, in brackets if it holds together less tightly than `at_least`."""
        text, precedence = self._write_bare(formula)
        return self.bracket(text) if precedence < at_least else text

    def _write_bare(self, formula: Formula) -> tuple[str, Precedence]:
        """Write a formula with no brackets round it, and say how tightly it holds together."""
        match formula.operator, formula.parts:
            case "" | "=", _:
                return self._write_atom(formula)
            case "+", (first, *others):
                added = [self.operator("+") + self.write(term, Precedence.PRODUCT) for term in others]
                return self.group(self.write(first), *added), Precedence.SUM
            case "−", (left, right):
                text = self.group(self.write(left), self.operator("−"), self.write(right, Precedence.PRODUCT))
                return text, Precedence.SUM
            case "−", (negated,):
                text = self.group(self.token("−", "mo"), self.write(negated, Precedence.PRODUCT))
                return text, Precedence.SIGNED
            case "×", (left, right):
                first_factor = self._write_first_factor(left)
                text = self.group(first_factor, self.operator("×"), self.write(right, Precedence.PRODUCT))
                return text, Precedence.PRODUCT
            case "/", (numerator, denominator):
                return self.fraction(numerator, denominator), Precedence.PRODUCT
            case "^", (base, exponent):
                return self.power(base, exponent), Precedence.POWER
            case "√", (radicand,):
                return self.root(radicand), Precedence.POWER
            case name, ():  # a function with no arguments to show
                return self.token(name, "mi"), Precedence.ATOM
        # Any other operator is the name of a function, such as max or ln.
        arguments = self.token(", ", "mo").join(self.write(part) for part in formula.parts)
        return self.group(self.token(formula.operator, "mi"), self.bracket(arguments)), Precedence.ATOM

    def _write_atom(self, formula: Formula) -> tuple[str, Precedence]:
        """Write an atom as its symbol, or as its value if numbers are wanted or it has no symbol."""
        if formula.symbol and not self.digits:
            precedence = Precedence.POWER if "^" in formula.symbol else Precedence.ATOM
            return self.mark_cell(self.symbol(formula.symbol), formula), precedence
        text = format_number(formula.value, self.digits or CONSTANT_DIGITS)
        if formula.value < 0:
            precedence = Precedence.SIGNED
        elif "e" in text:  # 1.5e−7 needs brackets where a power would.
            precedence = Precedence.POWER
        else:
            precedence = Precedence.ATOM
        return self.mark_cell(self.token(text, "mn"), formula), precedence

    def _write_first_factor(self, factor: Formula) -> str:
        """Write a product's first factor. A negative number gets brackets, since the product may follow a + or a −.

        So it is 1 + (−2) × 3 in numbers, while in symbols a leading minus stays bare: −a × b.
        """
        return self.write(factor, Precedence.PRODUCT if self.digits else Precedence.SIGNED)

    def symbol(self, symbol: str) -> str:
        """Write a symbol, which may be a derivative such as ∂L/∂w_{1}."""
        return "/".join(self.scripted(*split_symbol(half)) for half in symbol.split("/"))

    def scripted(self, base: str, subscript: str, superscript: str) -> str:
        """Write a letter with its scripts. Unicode has no subscript comma, so a list of indices gets brackets."""
        if "," in subscript and not superscript:
            return f"{base}[{subscript}]"
        return base + superscript.translate(TO_SUPERSCRIPT) + subscript.translate(TO_SUBSCRIPT)

    def mark_cell(self, text: str, formula: Formula) -> str:
        """Mark written text with the cell that it stands for. Only MathML can, so here it is unchanged."""
        return text

    def token(self, text: str, mathml_tag: str) -> str:
        """Write a name ("mi"), a number ("mn") or a punctuation mark ("mo")."""
        return text

    def operator(self, sign: str) -> str:
        return f" {sign} "

    def group(self, *parts: str) -> str:
        return "".join(parts)

    def bracket(self, text: str) -> str:
        return self.group(self.token("(", "mo"), text, self.token(")", "mo"))

    def fraction(self, numerator: Formula, denominator: Formula) -> str:
        return f"{self._write_first_factor(numerator)} / {self.write(denominator, Precedence.POWER)}"

    def power(self, base: Formula, exponent: Formula) -> str:
        written_base = self.write(base, Precedence.ATOM)
        if exponent.value == 2 and not exponent.symbol and not exponent.parts:
            return f"{written_base}²"
        return f"{written_base}^{self.write(exponent, Precedence.ATOM)}"

    def root(self, radicand: Formula) -> str:
        return f"√{self.write(radicand, Precedence.ATOM)}"


class MathMLWriter(TextWriter):
    """This class writes formulas as MathML, for a web page."""

    def symbol(self, symbol: str) -> str:
        halves = [self.scripted(*split_symbol(half)) for half in symbol.split("/")]
        return halves[0] if len(halves) == 1 else f"<mfrac>{''.join(halves)}</mfrac>"

    def scripted(self, base: str, subscript: str, superscript: str) -> str:
        """Write a letter with its scripts. A ∂ or Δ before it is an identifier of its own."""
        identifiers = re.findall(r"[∂Δ]|[^∂Δ]+", base)  # "∂L" gives ["∂", "L"].
        letters = self.group(*(self.token(identifier, "mi") for identifier in identifiers))
        if subscript and superscript:
            tag = "msubsup"
        elif subscript:
            tag = "msub"
        elif superscript:
            tag = "msup"
        else:
            return letters
        scripts = "".join(self.token(script, "mn") for script in (subscript, superscript) if script)
        return f"<{tag}>{letters}{scripts}</{tag}>"

    def mark_cell(self, text: str, formula: Formula) -> str:
        """Add `data-cell`, and `data-gradient` if it is that cell's gradient, so that it can be clicked."""
        if not formula.cell:
            return text
        gradient = " data-gradient" if formula.symbol.startswith("∂") else ""
        return f'<mrow data-cell="{escape(str(formula.cell))}"{gradient}>{text}</mrow>'

    def token(self, text: str, mathml_tag: str) -> str:
        return f"<{mathml_tag}>{escape(text)}</{mathml_tag}>"

    def operator(self, sign: str) -> str:
        return f"<mo>{sign}</mo>"

    def group(self, *parts: str) -> str:
        return parts[0] if len(parts) == 1 else f"<mrow>{''.join(parts)}</mrow>"

    def fraction(self, numerator: Formula, denominator: Formula) -> str:
        return f"<mfrac>{self.write(numerator)}{self.write(denominator)}</mfrac>"

    def power(self, base: Formula, exponent: Formula) -> str:
        return f"<msup>{self.write(base, Precedence.ATOM)}{self.write(exponent)}</msup>"

    def root(self, radicand: Formula) -> str:
        return f"<msqrt>{self.write(radicand)}</msqrt>"
