"""`cached_property` without the lock that Python 3.11 gives it, and that 3.12 dropped.

That lock is shared by all instances. So building one tokenizer's tables would hold up every other,
and a fork at that moment would hang the child. Without it, two threads may both build a value.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __init__(self, function):
            super().__init__(function)
            self.lock = nullcontext()
