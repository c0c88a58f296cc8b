"""Runs requests within a deadline, retries them as the policy says, and explains their failures."""

import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError

from pytok_port.errors import DownloadTimeoutError, NetworkError, NotFoundError, TokenizerError
from pytok_port.sources import policy

_Result = TypeVar("_Result")

_SILENCE_SECONDS = 10
_USABLE_STATUSES = (200, 203, 206)
_THREAD_NAME = "pytok-download"
# Each HTTP library has error classes of its own, so they are known by name.
_CUTS = {"RemoteProtocolError", "ReadError", "WriteError", "DecodingError", "IncompleteRead"}
_CUTS |= {"ConnectionResetError", "SSLEOFError"}


@dataclass
class RequestError(Exception):
    """One failed try. Its `headers` are the answer's, in lower case."""

    cause: policy.Cause
    reason: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(error: Exception) -> "RequestError":
        if isinstance(error, RequestError):
            return error
        if isinstance(error, HTTPError):
            return _refusal(error.code, error.headers)
        names: set[str] = set()
        link: object = error
        while isinstance(link, BaseException):
            if (response := getattr(link, "response", None)) is not None:
                return _refusal(response.status_code, response.headers)
            names.update(kind.__name__ for kind in type(link).__mro__)
            link = link.reason if type(link) is URLError else link.__cause__ or link.__context__
        reason = " ".join(str(error.__cause__ or error).split())[:300] or type(error).__name__
        if any("Timeout" in name for name in names):
            return RequestError("silent", "the server went silent")
        return RequestError("cut" if names & _CUTS else "failed", reason)

    def explain(self, subject: str) -> TokenizerError:
        message = f"could not download {subject}: {self.reason}"
        if isinstance(self.cause, int):
            kind = NotFoundError if self.cause in (401, 403, 404) else NetworkError
            return kind(message, status=self.cause)
        return (DownloadTimeoutError if self.cause == "silent" else NetworkError)(message)


def _refusal(status: int, headers: Any) -> RequestError:
    headers = {name.lower(): value for name, value in headers.items()}
    reason = f"the answer has status {status}"
    if (seconds := policy.stated_wait(headers)) is not None:
        reason += f", and asks for a wait of {seconds} s"
    return RequestError(status, reason, headers)


class Requests:
    """The requests of one load, which share a deadline."""

    def __init__(self, timeout: float, explain: Callable[[RequestError, str], TokenizerError]):
        self.timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._explain = explain

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def check_time(self, subject: str) -> None:
        if self.seconds_left() <= 0:
            raise self._too_slow(subject)

    def run(
        self, subject: str, work: Callable[[], _Result], retries: int = policy.MOST_RETRIES
    ) -> _Result:
        outcome: Future[_Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(self._retrying(subject, work, retries))
            except Exception as error:  # noqa: BLE001 - the caller gets it
                outcome.set_exception(error)

        # A request can't be interrupted. A daemon thread can be left, and doesn't delay an exit.
        threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
        if not wait([outcome], min(self.seconds_left(), threading.TIMEOUT_MAX)).done:
            raise self._too_slow(subject)
        return outcome.result()

    def _retrying(self, subject: str, work: Callable[[], _Result], most: int) -> _Result:
        earlier: list[policy.Cause] = []
        while True:
            try:
                return work()
            except TokenizerError:
                raise
            except Exception as error:  # noqa: BLE001 - each HTTP library has errors of its own
                failure = RequestError.of(error)
            seconds = policy.retry_wait(failure.cause, failure.headers, earlier, most)
            if seconds is None or seconds >= self.seconds_left():
                raise self._explain(failure, subject)
            time.sleep(seconds)
            earlier.append(failure.cause)

    def _too_slow(self, subject: str) -> TokenizerError:
        return DownloadTimeoutError(f"the download of {subject} took longer than {self.timeout} s")

    def get(self, url: str, headers: Mapping[str, str], most: int) -> tuple[str | None, bytes]:
        """One try, for `run`. Gives the answer's Content-Range, and at most `most` of its bytes."""
        body = bytearray()
        with _stream(url, {**headers, "accept-encoding": "identity"}) as (answered, blocks):
            while len(body) < most and (block := next(blocks, b"")):
                body += block
                self.check_time(url)
        return answered.get("content-range"), bytes(body[:most])


@contextmanager
def _stream(url: str, headers: dict[str, str]) -> Iterator[tuple[Any, Iterator[bytes]]]:
    if not find_spec("huggingface_hub"):
        # OpenAI's encodings load without the `hub` extra.
        request = urllib.request.Request(url, headers=headers)  # noqa: S310 - the user's own setting
        with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as answer:  # noqa: S310
            if answer.status not in _USABLE_STATUSES:
                raise _refusal(answer.status, answer.headers)
            yield answer.headers, iter(answer.read1, b"")
        return
    from huggingface_hub import constants  # noqa: PLC0415 - it is an extra

    options = {"timeout": constants.HF_HUB_DOWNLOAD_TIMEOUT, "follow_redirects": True}
    with watched_client().stream("GET", url, headers=headers, **options) as answer:
        yield answer.headers, answer.iter_bytes()


def watched_client() -> Any:
    """The HTTP client of `huggingface_hub`, hooked to raise on a bad status in our own threads.

    The library would otherwise sleep through a 429 past any deadline, and save a 202 as the file.
    """
    from huggingface_hub import get_session  # noqa: PLC0415 - it is an extra

    client = get_session()
    if _raise_refusal not in client.event_hooks["response"]:
        client.event_hooks["response"].append(_raise_refusal)
    return client


def _raise_refusal(answer: Any) -> None:
    is_usable = answer.status_code in _USABLE_STATUSES or answer.has_redirect_location
    if not is_usable and threading.current_thread().name == _THREAD_NAME:
        raise _refusal(answer.status_code, answer.headers)
