"""Locks for objects that mutate themselves during a call that is logically read-only."""

from threading import Lock
from weakref import WeakKeyDictionary

_locks: WeakKeyDictionary[object, Lock] = WeakKeyDictionary()
_registry_lock = Lock()


def get_lock(owner: object) -> Lock:
    """Return the lock of `owner`. It is stored outside `owner`, which therefore can still be pickled and copied."""
    with _registry_lock:
        return _locks.setdefault(owner, Lock())
