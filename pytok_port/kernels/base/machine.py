"""Settings of the whole process: its heap, and whether vector instructions are used."""

from cython.cimports.pytok_port.kernels.system import trim_heap
from cython.cimports.pytok_port.kernels.vectors import choose_vectors


def give_back_memory() -> None:
    """Return the freed memory that malloc still holds to the system. A load leaves much of it."""
    trim_heap()


def use_vectors(is_wanted: bool) -> bool:
    """Choose between the loops of vectors.h, before any runs. Returns whether vectors are on."""
    return bool(choose_vectors(is_wanted))
