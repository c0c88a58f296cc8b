"""The cap on a worker's memory. Past it, allocating raises `MemoryError`, which fails one request.

The cap is on the data segment, which Linux takes to be all private memory that can be written.
Unlike a cap on the address space, it leaves out libraries and the ranges that malloc only reserves.
"""

import resource


def cap(most_bytes: int) -> None:
    """Lower this process's cap. A lower one that it has inherited stays."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if most_bytes < (2**63 if soft == resource.RLIM_INFINITY else soft):
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, hard))


def exhausted() -> str:
    """What to tell the caller of a request that ran out of memory."""
    most_bytes, _ = resource.getrlimit(resource.RLIMIT_DATA)
    if most_bytes == resource.RLIM_INFINITY:
        return "the worker ran out of memory"
    return (
        f"the worker ran out of memory, of which it may use {most_bytes} bytes (max_worker_bytes)"
    )
