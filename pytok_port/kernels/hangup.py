"""Ending the process when its owner goes, even while a kernel holds the GIL."""

import cython
from cython.cimports.pytok_port.kernels.native import exit_now, wait_for_hangup


def exit_on_hangup(descriptor: cython.int) -> None:
    with cython.nogil:
        wait_for_hangup(descriptor)
        exit_now(0)
