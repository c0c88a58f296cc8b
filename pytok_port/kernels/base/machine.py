"""What a process asks of the machine as a whole."""

from cython.cimports.pytok_port.kernels.system import trim_heap
from cython.cimports.pytok_port.kernels.vectors import choose_vectors


def give_back_memory() -> None:
    """Return to the system what malloc keeps of freed memory, as it does much of a load's."""
    trim_heap()


def use_vectors(is_wanted: bool) -> bool:
    """Choose between the loops of vectors.h, before any runs. Returns whether vectors are on."""
    return bool(choose_vectors(is_wanted))
