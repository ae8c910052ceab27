"""This module is the session store: what the server keeps in memory for its visitors, such as uploaded tables.

A visitor is one tab of a browser. Each has a quota of their own, so one visitor's work never evicts another's.
"""

import time
from dataclasses import dataclass, field
from threading import Lock
from typing import Annotated, Any, NamedTuple

import psutil
from fastapi import Query

from whygrad.errors import InputError
from whygrad.messages import Message

# This is the type of a route's `visitor` argument: a name that a tab makes up for itself.
Visitor = Annotated[str, Query(max_length=40)]

MAX_IDLE_HOURS = 4  # after which an item is forgotten
MAX_BYTES_PER_VISITOR = 150_000_000  # for each kind of item
STORE_IS_FULL = Message(
    "The server has no room for more until some of its visitors' work has been idle for a few hours. Try a smaller "
    "table or network, or start the server again."
)


class ItemKind(NamedTuple):
    """One kind of item in the store, such as an uploaded table or a training run."""

    max_per_visitor: int
    missing: Message  # the error for a key that is no longer in the store


@dataclass
class _Entry:
    """One item in the store."""

    kind: ItemKind
    item: Any
    size: int  # in bytes, roughly
    last_used: dict[str, float] = field(default_factory=dict)  # by visitor: when each holder last used it


class SessionStore:
    """The store keeps items by key. It is safe to use from several threads.

    A visitor *holds* each item that they add or get, so one item may have several holders, as when a teacher shares a
    link to a table. It counts against each holder's quota, and is deleted when it has no holder left, or when no
    holder has used it for `MAX_IDLE_HOURS`.
    """

    def __init__(self) -> None:
        self.capacity_bytes = psutil.virtual_memory().total // 4  # a quarter of the machine's memory
        self._entries: dict[str, _Entry] = {}
        self._lock = Lock()

    def add(self, visitor: str, kind: ItemKind, key: str, item: object, size: int) -> None:
        """Keep an item of about `size` bytes, unless the key is taken already. If there is no room, raise an error."""
        with self._lock:
            self._forget_idle()
            if key not in self._entries:
                self._make_room(visitor, kind, size)
                self._entries[key] = _Entry(kind, item, size)
            self._record_use(visitor, self._entries[key])

    def get(self, visitor: str, kind: ItemKind, key: str) -> Any:
        """Return the item of that kind with that key, or raise the kind's error."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.kind is not kind:
                raise InputError(kind.missing)
            self._record_use(visitor, entry)
            return entry.item

    def _forget_idle(self) -> None:
        cutoff = time.monotonic() - 3600 * MAX_IDLE_HOURS
        for key, entry in list(self._entries.items()):
            if max(entry.last_used.values()) <= cutoff:
                del self._entries[key]

    def _has_room(self, size: int) -> bool:
        return sum(entry.size for entry in self._entries.values()) + size <= self.capacity_bytes

    def _make_room(self, visitor: str, kind: ItemKind, size: int) -> None:
        """Drop items of this kind that only this visitor holds, the oldest first, until `size` more bytes fit."""
        for key, entry in list(self._entries.items()):
            is_unshared = entry.kind is kind and entry.last_used.keys() == {visitor}
            if is_unshared and not self._has_room(size):
                del self._entries[key]
        if not self._has_room(size):
            raise InputError(STORE_IS_FULL)

    def _record_use(self, visitor: str, entry: _Entry) -> None:
        """Make the visitor a holder of the entry as of now. If they were not one before, enforce their quota."""
        is_new_to_visitor = visitor not in entry.last_used
        entry.last_used[visitor] = time.monotonic()
        if is_new_to_visitor:
            self._enforce_quota(visitor, entry)

    def _enforce_quota(self, visitor: str, newest: _Entry) -> None:
        """Let go of the visitor's least recently used items of the newest one's kind, until they are within quota."""
        older_keys = []
        for key, entry in self._entries.items():
            if entry.kind is newest.kind and visitor in entry.last_used and entry is not newest:
                older_keys.append(key)
        older_keys.sort(key=lambda key: self._entries[key].last_used[visitor])
        while older_keys:
            count = 1 + len(older_keys)
            size = newest.size + sum(self._entries[key].size for key in older_keys)
            if count <= newest.kind.max_per_visitor and size <= MAX_BYTES_PER_VISITOR:
                break
            self._release(visitor, older_keys.pop(0))

    def _release(self, visitor: str, key: str) -> None:
        entry = self._entries[key]
        del entry.last_used[visitor]
        if not entry.last_used:
            del self._entries[key]
