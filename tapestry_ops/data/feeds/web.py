"""HTTP for the live feeds: time-outs, retries, size limits, and a token that stays with its host."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from tapestry_ops.core.errors import TapestryError

_TOKEN_HEADER = "X-App-Token"
_PASSING = (429, 500, 502, 503, 504)
_LARGEST_REPLY = 100_000_000

# Each retry would otherwise print a warning; a feed's outcome is reported once.
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)


class FeedError(TapestryError):
    """A feed could not be read. The message never quotes a request or a reply, which could hold the token."""


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """requests drops only `Authorization` on a redirect to another host."""
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]
        if urlsplit(response.url)[:2] != urlsplit(prepared_request.url or "")[:2]:
            prepared_request.headers.pop(_TOKEN_HEADER, None)


@dataclass(frozen=True)
class Client:
    """Downloads for one feed, which stop `limit_seconds` after the client is made."""

    timeout_seconds: float
    limit_seconds: float
    retries: int
    token: str | None = field(default=None, repr=False)
    _started: float = field(default_factory=time.monotonic, repr=False)

    def get(self, address: str, query: Mapping[str, str] | None = None) -> bytes:
        host = urlsplit(address).hostname
        retry = urllib3.Retry(
            self.retries,
            backoff_factor=0.5,
            status_forcelist=_PASSING,
            raise_on_status=False,
        )
        headers = {_TOKEN_HEADER: self.token} if self.token else {}
        try:
            with _Session() as session:
                session.mount(f"{urlsplit(address).scheme}://", HTTPAdapter(max_retries=retry))
                reply = session.get(
                    address, params=query, headers=headers, timeout=self.timeout_seconds, stream=True
                )
                with reply:
                    if reply.status_code != requests.codes.ok:
                        status = reply.status_code
                        raise FeedError(f"{host} answered with status {status}. {self._advice(status)}.")
                    return self._body(reply)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise FeedError(
                f"{host} gave no complete answer ({type(error).__name__}). Check the network, or wait."
            ) from None

    def _advice(self, status: int) -> str:
        if status in _PASSING or status > 500:
            return "Try again later"
        if status in (401, 403):
            return "Check feeds.token, or leave it out" if self.token else "Check your proxy"
        return "The data have moved or changed. Upgrade tapestry-ops, or correct the address under [feeds]"

    def _body(self, reply: requests.Response) -> bytes:
        body = bytearray()
        while chunk := reply.raw.read1(1 << 20, decode_content=True):
            body += chunk
            if len(body) > _LARGEST_REPLY:
                raise FeedError("The reply is over 100 MB, far more than the feed holds. Check its address.")
            if time.monotonic() > self._started + self.limit_seconds:
                raise _too_slow(self.limit_seconds)
        return bytes(body)


class Download[T]:
    """Work in the background that is given up after `limit_seconds`, whatever it is waiting for.

    A socket's time-out restarts with every byte and does not cover name look-ups, so only a thread that
    can be left behind gives a hard limit. It is a daemon, unlike an executor's, so it cannot delay exit.
    """

    def __init__(self, work: Callable[[], T], limit_seconds: float) -> None:
        self._limit_seconds = limit_seconds
        self._started = time.monotonic()
        self._future: Future[T] = Future()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def result(self) -> T:
        try:
            return self._future.result(max(self._started + self._limit_seconds - time.monotonic(), 0))
        except TimeoutError:
            raise _too_slow(self._limit_seconds) from None

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._future.set_result(work())
        except Exception as error:
            self._future.set_exception(error)


def _too_slow(limit_seconds: float) -> FeedError:
    return FeedError(f"It did not finish within {limit_seconds:g} seconds. Try again later.")
