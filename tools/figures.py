"""This script draws the course's figures again, by running its notebooks with the exercises solved.

    python tools/figures.py [07 08 …]

With no lesson numbers it does every lesson. It relies on `tests/solved_course.py` to fill in the answers.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from solved_course import figures_in, run_solved

from whygrad.course.notebooks import FIGURE, lessons, write_course
from whygrad.messages import Language


def redraw_lesson(notebook: Path, markdown: Path, language: Language) -> int:
    """Run a lesson's notebook, save each figure where the lesson's Markdown links to it, and return their number."""
    figures = figures_in(run_solved(notebook, language))
    links = FIGURE.findall(markdown.read_text("utf-8"))
    for link, svg in zip(links, figures, strict=True):
        (markdown.parent / link).write_text(svg, "utf-8")
    return len(figures)


def redraw_course(language: Language, numbers: tuple[str, ...]) -> None:
    """Redraw the lessons that have these numbers, or all of them if none is given."""
    with TemporaryDirectory() as folder:
        write_course(Path(folder), language)
        _introduction, *later_lessons = lessons(language).items()
        for name, markdown in later_lessons:
            if not numbers or name.startswith(numbers):
                figure_count = redraw_lesson(Path(folder, name), markdown, language)
                print(language, name, figure_count)


if __name__ == "__main__":
    redraw_course("en", tuple(sys.argv[1:]))
    redraw_course("zh", tuple(sys.argv[1:]))
