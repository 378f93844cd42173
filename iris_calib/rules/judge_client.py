"""Asking a language model: only when told to, within a cap, and never for the same thing twice."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from threading import BoundedSemaphore, Event, Lock
from typing import Any, NamedTuple

from iris_calib._utils.display import progress
from iris_calib._utils.errors import InputError, check_format, warn
from iris_calib._utils.files import PathLike

CACHE_FORMAT = 1
# After this many failures in a row the endpoint is down, and waiting on every row is no use.
PATIENCE = 10
# Some models and servers refuse these, and answer well enough without.
OPTIONAL = ("temperature", "response_format")


class Reply(NamedTuple):
    text: str = ""
    fault: str | None = None


class Judge:
    """Leave to send rows to a language model, for a scorecard's judge rules, and its limits.

    Args:
        base_url: Any OpenAI-compatible endpoint. By default OPENAI_BASE_URL, or else OpenAI's.
        api_key: By default OPENAI_API_KEY. It is written nowhere.
        max_calls: The most calls that this judge makes in its life, or None for no cap. Rows past
            it are skipped. Cached replies are free, and a call's retries count as that one call.
        concurrency: The most calls under way at once.
        retries: How often to try again after a rate limit, a timeout or a server's error.
        timeout: Seconds to wait for one reply.
        cache: The file that keeps the replies. By default IRIS_CALIB_JUDGE_CACHE, or else one in
            the user's cache folder.

    Example:
        >>> judge = ic.Judge(base_url="http://localhost:8080/v1", max_calls=50, cache="replies.db")
        >>> judge.calls  # Nothing is sent until a call is given judge=judge.
        0
    """

    def __init__(
        self,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_calls: int | None = 1000,
        concurrency: int = 4,
        retries: int = 3,
        timeout: float = 120,
        cache: PathLike | None = None,
    ) -> None:
        try:
            import openai
        except ImportError:
            raise InputError(
                'A judge needs the openai package: pip install ".[judge]" in a clone of '
                "iris-calib, or pip install openai."
            ) from None
        for name, given, least in (
            ("max_calls", max_calls or 0, 0),
            ("concurrency", concurrency, 1),
            ("retries", retries, 0),
        ):
            if not isinstance(given, int) or given < least:
                raise InputError(f"The judge's {name} is {given!r}. It should be {least} or more.")
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        key = (api_key or os.environ.get("OPENAI_API_KEY", "")).strip()
        if not (key or base_url):
            raise InputError(
                "A judge needs a key in OPENAI_API_KEY, or a server in OPENAI_BASE_URL."
            )
        if base_url and not base_url.startswith(("http://", "https://")):
            raise InputError(
                "The judge's endpoint should be a URL, such as http://localhost:8080/v1."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError("The judge's key holds a character that no key has. Copy it again.")
        # A local server needs no key, but the client insists on one.
        self._client = openai.OpenAI(
            base_url=base_url, api_key=key or "no-key-given", max_retries=retries, timeout=timeout
        )
        self._cache = _Cache(cache)
        self._max_calls, self._concurrency = max_calls, concurrency
        self._lock, self._slots = Lock(), BoundedSemaphore(concurrency)
        self._refused: set[tuple[str, str]] = set()
        self.calls = 0

    def __repr__(self) -> str:
        return f"<Judge at {self._client.base_url.host}: {self.calls:,} calls made>"

    def _ask(self, requests: Sequence[dict[str, Any]]) -> list[Reply]:
        """A reply to each request, in order. Equal requests are one call."""
        endpoint = str(self._client.base_url)
        keys = [sha256(json.dumps([endpoint, r]).encode()).hexdigest() for r in requests]
        replies = self._cache.read(keys)
        new = {key: r for key, r in zip(keys, requests, strict=True) if key not in replies}
        failures: list[str] = []
        stopped = Event()

        def answer(key: str) -> Reply:
            with self._slots:
                if stopped.is_set():
                    return Reply(fault="not asked, after repeated failures")
                if not self._may_call():
                    return Reply(fault="over the cap on calls")
                try:
                    reply = self._call(new[key])
                    # Kept at once, and a refusal too: it was paid for, and the run may not finish.
                    self._cache.write(key, reply)
                except _Failure as failure:
                    if failure.outage:
                        failures.append(key)
                    details.setdefault(failure.reason, failure.detail)
                    if len(failures) >= PATIENCE:
                        stopped.set()
                    return Reply(fault=failure.reason)
                except InputError:
                    stopped.set()
                    raise
                failures.clear()
                return reply

        details: dict[str, str] = {}
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                answers = progress(pool.map(answer, new), total=len(new), desc="Judging")
                replies.update(zip(new, answers, strict=True))
            finally:
                stopped.set()
        for fault in dict.fromkeys(filter(None, (reply.fault for reply in replies.values()))):
            mend = (
                "Run again to go on, or raise the cap." if fault == "over the cap on calls" else ""
            )
            warn(f"The judge skipped some rows: {fault}. {details.get(fault, mend)}".strip())
        return [replies[key] for key in keys]

    def _may_call(self) -> bool:
        with self._lock:
            allowed = self._max_calls is None or self.calls < self._max_calls
            self.calls += allowed
            return allowed

    def _call(self, request: dict[str, Any]) -> Reply:
        import openai

        model = request["model"]
        sent = {
            name: value for name, value in request.items() if (model, name) not in self._refused
        }
        try:
            return _reply(self._client.chat.completions.create(**sent))
        except openai.APIStatusError as error:
            status = error.status_code
            said = error.body.get("message") if isinstance(error.body, dict) else None
            # Servers quote a wrong key back, whole or in part.
            detail = str(said or error.message).replace(self._client.api_key, "[key]")[:300]
            if status in (401, 403):
                raise InputError(
                    f"The judge's endpoint refused the key (HTTP {status}). "
                    f"Check OPENAI_API_KEY, and that it may use {model!r}."
                ) from None
            if status == 404:
                raise InputError(
                    f"The judge's endpoint answered 404: {detail} Check the model {model!r}, and "
                    "OPENAI_BASE_URL, which usually ends in /v1."
                ) from None
            refused = [name for name in OPTIONAL if name in sent and name in error.message]
            if refused and status in (400, 422):
                self._refused.update((model, name) for name in refused)
                return self._call(request)
            raise _Failure(
                f"HTTP {status}", detail, outage=status == 429 or status >= 500
            ) from None
        except openai.APITimeoutError:
            raise _Failure("no reply in time") from None
        except openai.APIConnectionError:
            raise _Failure("no connection", "Check OPENAI_BASE_URL and the server.") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise _Failure("the answer isn't a chat completion", "Check OPENAI_BASE_URL.") from None


class _Failure(Exception):
    """A call that brought no reply, and so is tried again by the next run."""

    def __init__(self, reason: str, detail: str = "", *, outage: bool = True) -> None:
        self.reason, self.detail, self.outage = reason, detail, outage


def _reply(completion: Any) -> Reply:
    choice = completion.choices[0]
    if choice.finish_reason == "content_filter" or choice.message.refusal:
        return Reply(fault="the model refused")
    if choice.finish_reason == "length":
        return Reply(fault="the reply was cut off")
    return Reply((choice.message.content or "").encode(errors="replace").decode())


class _Cache:
    """Replies by a hash of the request, in SQLite so that runs can share it and be killed."""

    def __init__(self, path: PathLike | None) -> None:
        import pooch

        chosen = path or os.environ.get("IRIS_CALIB_JUDGE_CACHE")
        self.path = Path(chosen or pooch.os_cache("iris-calib") / "judge.sqlite").expanduser()
        with self._opened() as database:
            if version := database.execute("PRAGMA user_version").fetchone()[0]:
                check_format(self.path, version, CACHE_FORMAT)
            database.execute("CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, text, fault)")
            # Also shows that the file can be written, before anything is paid for.
            database.execute(f"PRAGMA user_version = {CACHE_FORMAT}")

    def read(self, keys: Sequence[str]) -> dict[str, Reply]:
        query = "SELECT text, fault FROM replies WHERE key = ?"
        with self._opened() as database:
            return {key: Reply(*row) for key in keys for row in database.execute(query, [key])}

    def write(self, key: str, reply: Reply) -> None:
        with self._opened() as database:
            database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", (key, *reply))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Can't use the judge's cache {self.path}: {error}. "
                "Name another file in IRIS_CALIB_JUDGE_CACHE (in Python, cache=)."
            ) from None
