"""Plain downloads, held to a deadline and a size."""

import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from email.message import Message
from http.client import IncompleteRead
from typing import NamedTuple, TypeVar

from pytok_port.errors import DownloadTimeoutError, NetworkError, NotFoundError, TokenizerError

_Result = TypeVar("_Result")

# The network's time when the caller sets none, without a cached copy and with one.
DOWNLOAD_SECONDS = 600
REFRESH_SECONDS = 30
_SILENCE_SECONDS = 10
_BLOCK_BYTES = 64 * 1024


class Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes


def start(work: Callable[[], _Result], deadline: float) -> Future[_Result]:
    """The outcome of `work`, which isn't `done` if the monotonic `deadline` came first."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - the caller gets it
            outcome.set_exception(error)

    # A request can't be interrupted. A daemon thread can be left, and doesn't delay an exit.
    threading.Thread(target=run, name="pytok-download", daemon=True).start()
    wait([outcome], min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
    return outcome


def get(
    url: str, most: int, deadline: float, headers: Mapping[str, str], login: str | None = None
) -> Answer:
    """Reads at most `most` bytes of the body. The `login` never follows a redirect."""
    request = urllib.request.Request(url, headers=dict(headers))  # noqa: S310 - never a user's URL
    if login:
        request.add_unredirected_header("Authorization", login)
    body = bytearray()
    with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response:  # noqa: S310
        while len(body) < most and (block := response.read1(min(_BLOCK_BYTES, most - len(body)))):
            body += block
            if time.monotonic() > deadline:
                raise TimeoutError("the download was abandoned")
        if len(body) < most and response.length:
            raise IncompleteRead(bytes(body), response.length)
        return Answer(response.status, response.headers, bytes(body))


def classify(
    error: BaseException, status: int | None
) -> tuple[type[TokenizerError], dict[str, int]]:
    """Our class and details for a request's failure, given the answer's status if there was one."""
    if status:
        return NotFoundError if status in (401, 403, 404) else NetworkError, {"status": status}
    # urllib wraps a timeout, and each other HTTP library has classes of its own for one.
    classes = (*type(error).__mro__, type(getattr(error, "reason", None)))
    timed_out = any("Timeout" in each.__name__ for each in classes)
    return DownloadTimeoutError if timed_out else NetworkError, {}
