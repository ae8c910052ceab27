"""This package draws reports, in English or Chinese, for a terminal, for a web page and for Jupyter.

A `Report` (in `report`) is a list of blocks (in `blocks`), such as paragraphs and tables. `terminal` draws them as text
and `page` as HTML. They rely on `formulas` and `equations` for arithmetic, on `values` and `heatmaps` for arrays, and
on `curves` for learning curves. `model_card` draws a whole model in Jupyter.
"""

from importlib.resources import files


def read_asset(name: str) -> str:
    """Return the text of report.css or report.js."""
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
