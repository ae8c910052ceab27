"""Working out one cell of a trace: its value from its operands, or its gradient from its readers."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.trace import Cell, Trace
from whygrad.errors import InputError
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.insight.render.equations import as_json, shown_atoms, with_definitions
from whygrad.insight.render.formulas import Plain, scripts
from whygrad.insight.render.page import Page
from whygrad.insight.render.report import Report
from whygrad.ops.terms import Notation, Path, letter_of, local_slopes, paths, slope_between, terms
from whygrad.ops.terms.formula import Formula, Many, constant, total, values_of

_CELL = re.compile(r"(?:[∂d][lL]/[∂d])?([^\[\]]+)(?:\[(\d{1,9}(?:,\d{1,9})*)\])?")
MOST_ONWARD = 4  # cells of each operand, to which a gradient is followed
ELSEWHERE = Text(
    "r is what the paths shown do not account for. Either the model uses this value outside any operation, or a "
    "`backward` is wrong, which `whygrad doctor` would find.",
    "r 是列出的路径解释不了的部分：要么模型在运算之外用到了这个值，"
    "要么某个 `backward` 写错了（`whygrad doctor` 能查出来）。",
)


@dataclass(repr=False)
class Working:
    cell: Cell
    backward: bool
    lines: list[Formula]  # the last is the cell's own; those before it define what it uses
    blocks: list[Block]
    language: Language

    @property
    def value(self) -> float:
        """The engine's number. Padding has none."""
        return self.lines[-1].value if self.lines else np.nan

    def as_dict(self) -> dict[str, Any]:
        lines = [as_json(line) for line in self.lines]
        return {"cell": str(self.cell), "backward": self.backward, "value": self.value, "lines": lines}

    def html(self) -> str:
        return Page(self.language).html(self.blocks)

    def __repr__(self) -> str:
        return repr(self._report())

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()

    def _report(self) -> Report:
        return Report("∂L/∂" * self.backward + str(self.cell), self.blocks, self.language)


def read_cell(text: str, trace: Trace, shape_of: Callable[[str], tuple[int, ...]]) -> Cell:
    """From `name[1,2]`, or from a bare name. The index of a lone row or sentence may be left out."""
    typed = _plain(text).replace("][", ",")
    if not (match := _CELL.fullmatch(typed)):
        raise InputError(
            f"{text[:80]!r} is not a cell. Write a name and its indices, such as losses[0].",
            f"{text[:80]!r} 不是一个格子。请写出名称和下标，例如 losses[0]。",
        )
    name, at = match[1], tuple(int(n) for n in (match[2] or "").split(",") if n)
    name = name if name in trace else next((n for n in trace if _plain(n).lower() == name.lower()), name)
    if name not in trace and name == "source.table" and "target.table" in trace:  # The two sides share it.
        name = "target.table"
    if name not in trace:
        close = difflib.get_close_matches(name[:80], trace, 3, 0.4)
        guess = f"Did you mean {' or '.join(close)}?" if close else "Leave out --cell to see the names."
        zh = f"是不是想找 {' 或 '.join(close)}？" if close else "去掉 --cell 可以看到所有名称。"
        raise InputError(
            f"Nothing here is named {name[:80]!r}. {guess}", f"这里没有名叫 {name[:80]!r} 的东西。{zh}"
        )
    shape = shape_of(name)
    if at and shape[:1] == (1,) and len(at) == len(shape) - 1:
        at = (0, *at)
    if at and (len(at) != len(shape) or any(n >= size for n, size in zip(at, shape, strict=True))):
        raise InputError(
            f"There is no cell {typed[:80]}: the shape is {list(shape)}, and indices count from 0.",
            f"没有 {typed[:80]} 这个格子：形状是 {list(shape)}，下标从 0 数起。",
        )
    return trace[name].cell((0, *at) if at and trace[name].is_lone else at)


def _plain(text: str) -> str:
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


def value_line(trace: Trace, cell: Cell, notation: Notation) -> Formula:
    """The cell as the sum of its terms. Its value is the engine's own, which they match but for rounding."""
    record, found = trace[cell.name], terms(trace, cell, notation)
    value, symbol = np.asarray(record.value).item(cell.at), notation(letter_of(record), cell)
    return (
        Formula(value, "=", (total(found),), symbol, cell) if found else Formula(value, "", (), symbol, cell)
    )


def forward(trace: Trace, cell: Cell, notation: Notation, language: Language) -> Working:
    lines, said = with_definitions(value_line(trace, cell, notation)), trace[cell.name].note
    heading = Paragraph(Text(f"`{cell}`: {said.en}.", f"`{cell}`：{said.zh}。"))
    blocks = [heading, Equations(lines), *_legend(lines[-1], lines)]
    if slopes := local_slopes(trace, cell, notation):
        source = Text("Its `backward` gives these slopes:", "它的 `backward` 给出这些斜率：")
        blocks += [Paragraph(source, "aside"), Equations(slopes)]
    return Working(cell, False, lines, blocks, language)


def backward(
    trace: Trace, cell: Cell, notation: Notation, language: Language, chain: Callable[[Path], Formula]
) -> Working:
    """`chain` writes out one path's product."""
    record, readers = trace[cell.name], paths(trace, cell, notation)
    value = 0.0 if record.gradient is None else np.asarray(record.gradient).item(cell.at)
    symbol = f"∂L/∂{notation(letter_of(record), cell)}"
    shares = {reader: total(_chained(found, chain)) for reader, found in readers.items() if found}
    blocks: list[Block] = [Paragraph(_chain_rule(cell, sum(map(len, readers.values())), len(shares)))]
    lines: list[Formula] = []
    products = np.concatenate([[], *map(values_of, readers.values())])
    rest = value - float(products.sum())
    if (
        is_short := cell.name != "loss"
        and abs(rest) > 1e-3 * (abs(value) + float(np.abs(products).sum())) + 1e-9
    ):
        blocks = [*blocks[: len(shares)], Paragraph(ELSEWHERE, "aside")]

    def show(line: Formula) -> None:
        new = with_definitions(line)
        lines.extend(new)
        blocks.extend([Equations(new), *_legend(line, new)])

    parts, others = list(shares.values()), [constant("r", rest)] * is_short
    if len(shares) > 1:
        parts = [share.named(f"g_{{{n}}}") for n, share in enumerate(parts, 1)]
        for reader, part in zip(shares, parts, strict=True):
            blocks.append(Paragraph(Text(f"Through `{reader}`:", f"经过 `{reader}`：")))
            show(part)
        lines.append(Formula(value, "=", (total(parts + others),), symbol, cell))
        blocks.append(Equations(lines[-1:]))
    else:
        show(
            Formula(value, "=", (total(parts + others),), symbol, cell)
            if parts + others
            else Formula(value, "", (), symbol, cell)
        )
    return Working(cell, True, lines, blocks, language)


def onward(trace: Trace, cell: Cell, notation: Notation) -> Equations:
    """What the cell's gradient adds to those of its operands: for each, to the cells that weigh most in it."""
    record, chosen = trace[cell.name], dict[str, dict[Cell, str]]()
    if record.gradient is None or not record.call:
        return Equations([])
    own, quota = notation(letter_of(record), cell), MOST_ONWARD * (3 if len(record.operands) == 1 else 1)
    for atom in _weightiest(value_line(trace, cell, notation), set()):
        if atom.cell and trace[atom.cell.name].contributions.get(cell.name) is not None:
            found = chosen.setdefault(atom.cell.name, {})
            found |= {atom.cell: atom.symbol} if len(found) < quota else {}
    arriving = Formula(np.asarray(record.gradient).item(cell.at), symbol=f"∂L/∂{own}", cell=cell)
    lines = [
        (arriving * constant(f"∂{own}/∂{symbol}", slope_between(trace, cell, operand))).named(
            f"∂L/∂{symbol}", operand
        )
        for name in dict.fromkeys(record.operands)
        for operand, symbol in chosen.get(name, {}).items()
    ]
    return Equations(lines, sign="+=")


def _weightiest(formula: Formula, seen: set[str]) -> Iterator[Formula]:
    """Its atoms, and those of the formulas that it names, with the largest terms of each sum first."""
    if not formula.operator:
        yield formula
    if formula.operator == "=" and formula.symbol in seen:
        return
    seen.add(formula.symbol)
    parts = formula.parts
    order = (
        np.argsort(-np.abs(values_of(parts)), kind="stable").tolist()
        if formula.operator == "+"
        else range(len(parts))
    )
    last = [len(parts) - 1] * (len(parts) > 4 * MOST_ONWARD)  # which may be a bias
    for n in [*order[: 4 * MOST_ONWARD], *last]:
        yield from _weightiest(parts[n], seen)


def _chained(found: Sequence[Path], chain: Callable[[Path], Formula]) -> Many[Formula]:
    return Many(values_of(found), lambda n: chain(found[n]))


def _chain_rule(cell: Cell, count: int, readers: int) -> Text:
    if cell.name == "loss":
        return Text("The backward pass starts here, with ∂L/∂L = 1.", "反向传播从这里开始：∂L/∂L = 1。")
    if not count:
        return Text(
            f"No gradient comes back to `{cell}`: it is masked, unused or given.",
            f"没有梯度传回 `{cell}`：它被遮住了、没有被用到，或者是给定的。",
        )
    if count == 1:
        return Text(
            f"Backward: `{cell}` has one path to the loss. Multiply the gradient that arrives by the slope.",
            f"反向：`{cell}` 只有一条路径通向损失，把传回的梯度乘以这一步的斜率。",
        )
    en, zh = (f", through {readers} operations", f"（经过 {readers} 个运算）") if readers > 1 else ("", "")
    return Text(
        f"Backward: `{cell}` has {count:,} paths to the loss{en}. On each, multiply the gradient that arrives "
        "by the slope; then add them up.",
        f"反向：`{cell}` 有 {count:,} 条路径通向损失{zh}。每条路径上把传回的梯度乘以斜率，再全部相加。",
    )


def _legend(own: Formula, lines: Sequence[Formula]) -> list[Block]:
    return legend(atom for line in lines for atom in shown_atoms(line) if atom.cell != own.cell)


def legend(atoms: Iterable[Formula]) -> list[Block]:
    """Which stage each letter stands for."""
    meanings = {(_letter(atom.symbol), atom.cell.name): None for atom in atoms if atom.cell}
    en = ", ".join(f"{letter} is `{name}`" for letter, name in meanings)
    zh = "，".join(f"{letter} 是 `{name}`" for letter, name in meanings)
    return [Paragraph(Text(f"Here {en}.", f"其中 {zh}。"), "aside")] if meanings else []


def _letter(symbol: str) -> str:
    base, _, above = scripts(symbol.removeprefix("∂L/∂"))
    return Plain().scripted(base, "", above)
