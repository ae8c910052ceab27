"""What the server keeps for its visitors. Each has a shelf of their own, so nobody's work makes room for another's."""

import time
from dataclasses import dataclass, field
from threading import Lock
from typing import Annotated, Any, NamedTuple

import psutil
from fastapi import Query

from whygrad.errors import InputError, Note
from whygrad.messages import Message

Visitor = Annotated[str, Query(max_length=40)]  # a name that a browser's tab makes up for itself
KEPT_HOURS = 4  # after the last use
VISITOR_BYTES = 150_000_000
FULL = Note(
    "The server has no room for more until some of its visitors' work has been idle for a few hours. Try a smaller "
    "table or network, or start the server again.",
    "服务器的内存已经用满，要等一些访客的内容闲置几个小时后才有空位。请换小一些的表格或网络，或者重新启动服务器。",
)


class Kind(NamedTuple):
    most: int  # for each visitor
    gone: Message


@dataclass
class _Kept:
    kind: Kind
    item: Any
    size: int
    users: dict[str, float] = field(default_factory=dict)  # each with the time of their last use


class Shelves:
    """Whoever uses a thing, as a pupil uses the table in a teacher's link, has it on their own shelf too."""

    def __init__(self) -> None:
        self.room = psutil.virtual_memory().total // 4
        self._kept: dict[str, _Kept] = {}
        self._lock = Lock()

    def add(self, visitor: str, kind: Kind, key: str, item: Any, size: int) -> None:
        """If all the room is taken, the newcomer is refused."""
        with self._lock:
            self._forget_the_idle()
            if key not in self._kept:
                own = [
                    k
                    for k, kept in self._kept.items()
                    if kept.kind is kind and kept.users.keys() == {visitor}
                ]
                while own and sum(kept.size for kept in self._kept.values()) + size > self.room:
                    del self._kept[own.pop(0)]
                if sum(kept.size for kept in self._kept.values()) + size > self.room:
                    raise InputError(FULL)
            self._use(visitor, self._kept.setdefault(key, _Kept(kind, item, size)))

    def get(self, visitor: str, kind: Kind, key: str) -> Any:
        with self._lock:
            if not (kept := self._kept.get(key)) or kept.kind is not kind:
                raise InputError(kind.gone)
            self._use(visitor, kept)
            return kept.item

    def _use(self, visitor: str, used: _Kept) -> None:
        """A visitor's own oldest things of that kind make room for a new one."""
        is_new = used.users.get(visitor) is None
        used.users[visitor] = time.monotonic()
        if not is_new:
            return
        others = [
            (k, kept)
            for k, kept in self._kept.items()
            if kept.kind is used.kind and visitor in kept.users and kept is not used
        ]
        others.sort(key=lambda pair: pair[1].users[visitor])
        while others and (
            len(others) >= used.kind.most or used.size + sum(kept.size for _, kept in others) > VISITOR_BYTES
        ):
            key, oldest = others.pop(0)
            del oldest.users[visitor]
            if not oldest.users:
                del self._kept[key]

    def _forget_the_idle(self) -> None:
        since = time.monotonic() - 3600 * KEPT_HOURS
        self._kept = {key: kept for key, kept in self._kept.items() if max(kept.users.values()) > since}
