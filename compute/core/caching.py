"""A cached property for objects that different threads compute at the same time."""

from functools import cached_property
from typing import Any, TypeVar

ValueT = TypeVar("ValueT")


class unlocked_cached_property(cached_property[ValueT]):
    """Python 3.12's `cached_property`. That of 3.11 holds one lock for all instances of a class.

    Two threads that read the property of one instance can therefore both compute it.
    """

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(str(self.attrname), self.func(instance))
