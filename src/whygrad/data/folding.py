"""Traditional and simplified Chinese, folded into one spelling."""

from functools import cache
from typing import Any

# Forms that OpenCC leaves alone, because simplified Chinese has them too, in rarer senses.
_VARIANTS = str.maketrans("著妳牠祂麽", "着你它他么")


def fold(text: str) -> str:
    return _converter().convert(text.encode(errors="replace").decode()).translate(_VARIANTS)


@cache
def _converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
