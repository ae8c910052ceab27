"""BRIDGE"""

from collections.abc import Iterable

from whygrad.messages import Option
from whygrad.web.views.training import RUN_IS_GONE as GONE  # noqa: F401  # BRIDGE
from whygrad.web.views.training import SAMPLE_FOLDER as FOLDER  # noqa: F401  # BRIDGE
from whygrad.web.views.training import FrameRequest as Frame  # noqa: F401  # BRIDGE
from whygrad.web.views.training import StartRequest as Chosen  # noqa: F401  # BRIDGE
from whygrad.web.views.training import check_limit


def check_limits(counts: Iterable[tuple[str, str, int, int]]) -> None:  # BRIDGE
    for flag, _, value, limit in counts:
        check_limit(Option(flag), value, limit)
