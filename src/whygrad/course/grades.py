"""A learner's file, graded: what is right, what is wrong and why, and what the right parts can already do."""

import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whygrad.backends.user_ops import NEWER, replaces, run_file
from whygrad.core.language import Language, Text
from whygrad.core.operation import Operation, defined_in
from whygrad.course.grader import Grade, grade, grade_by_nudges
from whygrad.course.operations import MILESTONES, OPERATIONS, OTHERS
from whygrad.course.practice import PRACTICE
from whygrad.errors import InputError
from whygrad.insight.render import asset, terminal
from whygrad.insight.render.blocks import Block, Paragraph, Section, Table
from whygrad.insight.render.page import Page
from whygrad.insight.render.report import Report

MARKS = {
    "right": Text("✓ {}: right", "✓ {}：正确"),
    "wrong": Text("✗ {}: wrong", "✗ {}：有错"),
    "missing": Text("○ {}: not written yet", "○ {}：还没写"),
    "unchecked": Text("? {}: not checked", "? {}：未检查"),
}
TYPING = {
    "invalid character|invalid non-printable": Text(
        "Code needs ASCII marks: , : ( ) and plain spaces. Switch the keyboard's input method to English.",
        "代码里要用半角符号 , : ( ) 和半角空格。请把输入法切换到英文，重新输入这个字符。",
    ),
    "indent|tabs": Text("Indent each level by four spaces.", "缩进不对。每一级请缩进四个空格。"),
    "utf|null bytes|unicode": Text("Save the file as UTF-8.", "请把文件另存为 UTF-8 编码。"),
}


class LearnerError(InputError):
    def _render_traceback_(self) -> list[str]:
        """Jupyter shows this, and none of our frames."""
        return [str(self)]


@dataclass(repr=False)
class Grades:
    """Print it, or let Jupyter show it."""

    title: str
    grades: Sequence[Grade]
    language: Language
    of_the_file: Sequence[Grade] = ()  # from which the progress is told

    def named(self, state: str) -> list[str]:
        return [one.name for one in self.grades if one.state == state]

    def as_dict(self) -> dict[str, Any]:
        right = self._right()
        return {
            "operations": {one.name: one.state for one in self.grades if one.state != "unchecked"},
            "unchecked": self.named("unchecked"),
            "right": len(right),
            "total": len(OPERATIONS),
            "can": [goal.en for goal, parts in MILESTONES.items() if right >= set(parts.split())],
            "reasons": {one.name: terminal.text(one.said, self.language) for one in self.grades if one.said},
        }

    def __repr__(self) -> str:
        return repr(self._report())

    def _repr_html_(self) -> str:
        body = Page(self.language).html(self._report().blocks, level=3)
        return f'<style>{asset("report.css")}</style><div class="whygrad alone">{body}</div>'

    def _right(self) -> set[str]:
        return {one.name for one in self.of_the_file if one.state == "right" and one.name in OPERATIONS}

    def _report(self) -> Report:
        blocks: list[Block] = []
        for state, marks in MARKS.items():
            if names := [one.name for one in self.grades if one.state == state and not one.said]:
                said = Text(marks.en.format(", ".join(names)), marks.zh.format("、".join(names)))
                blocks.append(Paragraph(said, "good" if state == "right" else ""))
        for one in (one for one in self.grades if one.said):
            blocks.append(Section(Text(*(mark.format(one.name) for mark in MARKS[one.state])), one.said))
        return Report(self.title, [*blocks, *(self._progress() if self.of_the_file else [])], self.language)

    def _progress(self) -> list[Block]:
        right, total = self._right(), len(OPERATIONS)
        bar = "■" * len(right) + "□" * (total - len(right))
        en, zh = (
            f"{bar} {len(right)} of the course's {total} operations.",
            f"{bar} 课程的 {total} 个运算，已完成 {len(right)} 个。",
        )
        if following := next((name for name in OPERATIONS if name not in right), None):
            lesson = OPERATIONS[following].lesson
            en, zh = (
                f"{en} Next: `{following}`, in lesson {lesson}.",
                f"{zh}下一个是第 {lesson} 课的 `{following}`。",
            )
        if self.of_the_file is not self.grades:
            return [Paragraph(Text(en, zh), "aside")]
        rows: list[list[Text | str]] = [
            [goal, ", ".join(name for name in OPERATIONS if name in set(parts.split()) - right) or "✓"]
            for goal, parts in MILESTONES.items()
        ]
        return [Paragraph(Text(en, zh)), Table([Text("To", "目标"), Text("you still need", "还缺")], rows)]


def read_functions(path: Path, language: Language) -> dict[str, Operation]:
    """The file is run, as `--ops` runs it."""
    if not path.is_file():
        said = Text(
            f"There is no file {path.absolute()}. `whygrad course FOLDER` writes a my_ops.py beside the notebooks.",
            f"找不到文件 {path.absolute()}。运行 `whygrad course 文件夹`，会在笔记本旁边生成 my_ops.py。",
        )
        raise LearnerError(said.to(language))
    linecache.checkcache(str(path))
    try:
        found = defined_in(run_file(path))
    except SystemExit:
        raise LearnerError(Text(f"{path} calls exit().", f"{path} 调用了 exit()。").to(language)) from None
    except InputError as error:
        raise LearnerError(_unreadable(path, error).to(language)) from None
    return {name: thing for name, thing in found.items() if not isinstance(thing, type)}


def _unreadable(path: Path, error: InputError) -> Text:
    if not isinstance(cause := error.__cause__, SyntaxError):
        return Text(str(error), f"{path} 无法运行：{error}")
    hints = (
        hint for words, hint in TYPING.items() if any(word in cause.msg.lower() for word in words.split("|"))
    )
    en, zh = next(hints, Text("Look at that line, and the one before it.", "请检查这一行和它的上一行。"))
    line, text = cause.lineno or 1, (cause.text or "").strip()[:200]
    return Text(
        f"{path}, line {line}: {cause.msg}. {en}\n    {text}".strip(),
        f"{path} 第 {line} 行有语法错误（{cause.msg}）。{zh}\n    {text}".strip(),
    )


def grade_functions(functions: dict[str, Operation]) -> list[Grade]:
    """The course's operations, written or not, and then whatever else is there."""
    exercises, grades = OPERATIONS | OTHERS | {"adam": PRACTICE["adam"]}, []
    for name in dict.fromkeys([*OPERATIONS, *functions]):
        function = functions.get(name)
        if function and (name not in exercises or (name in NEWER and not replaces(name, function))):
            grades.append(grade_by_nudges(name, function))
        else:
            grades.append(grade(name, function, exercises[name]))
    return grades


def grade_file(path: Path, language: Language) -> Grades:
    grades = grade_functions(read_functions(path, language))
    return Grades(path.name, grades, language, grades)
