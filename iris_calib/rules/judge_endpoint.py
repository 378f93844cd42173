"""One request to an OpenAI-compatible endpoint, and the ways in which providers depart from it."""

import asyncio
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from iris_calib._utils.errors import InputError
from iris_calib.rules.judge_replies import Failure, Reply

Request = dict[str, Any]


def _without(option: str) -> Callable[[Request], Request]:
    return lambda request: {name: value for name, value in request.items() if name != option}


def _without_system_role(request: Request) -> Request:
    content = "\n\n".join(message["content"] for message in request["messages"])
    return request | {"messages": [{"role": "user", "content": content}]}


# What a refusal says, and the request that the model takes instead. Of Gemini's and OpenRouter's
# refusals, some name no cause, and then the schema is the likeliest.
MENDS: dict[str, Callable[[Request], Request]] = {
    r"top_p must be 1": lambda request: request | {"top_p": 1},
    r"temperature": _without("temperature"),
    r"developer instruction|system\W+(role|message|prompt|instruction)|does not support 'system'"
    r"|user and assistant roles|roles must alternate": _without_system_role,
    r"response.?format|\bjson|schema|structured.output|mime.?type|grammar"
    r"|contains an invalid argument|provider returned error": _without("response_format"),
}
# Fields of an error that quote the request or the reply, whose words say nothing of the cause.
_QUOTES = ("input", "flagged_input", "failed_generation")
_MODERATED = r"moderation|flagged|guardrail|content_filter|content_policy"
_NO_SUCH = r"invalid.model\b|unknown_model|model_not_found|not a valid model|unexpected endpoint"


class _Refusal(Exception):
    """An error in any provider's shape. `says` is all its words, and `message` those to show."""

    def __init__(self, status: int, body: Any) -> None:
        body = body[0] if isinstance(body, list) and body else body
        body = body.get("error", body) if isinstance(body, dict) else body
        fields = body if isinstance(body, dict) else {"message": body}
        # OpenRouter and LM Studio answer some errors with 200.
        code = fields.get("code")
        self.status = code if status == 200 and isinstance(code, int) else status
        self.says = _words(fields).lower()
        self.message = _words(fields.get("message") or fields)


def _words(part: Any) -> str:
    if isinstance(part, dict):
        part = [value for name, value in part.items() if name not in _QUOTES]
    return " ".join(map(_words, part)) if isinstance(part, list) else str(part or "")


class _Punctual(openai.DefaultAsyncHttpxClient):
    """The client's own timeout is for each piece of a reply. This is for the whole of it."""

    async def send(self, request: Any, **options: Any) -> Any:
        options["stream"] = False
        try:
            async with asyncio.timeout(self.timeout.read):
                return await super().send(request, **options)
        except TimeoutError:
            # Only its HTTP library's errors are retried: httpx's or, in later versions, httpx2's.
            library = import_module(type(request).__module__.partition(".")[0])
            raise library.ReadTimeout("no reply in time", request=request) from None


class Endpoint:
    def __init__(self, url: str | None, key: str, retries: int, timeout: float) -> None:
        parts = urlsplit(url or "")
        query = dict(parse_qsl(parts.query))
        # Azure's portal gives the whole address of a deployment, with its api-version.
        path = parts.path.removesuffix("/chat/completions")
        azure = "/openai/deployments/" in path or "api-version" in query
        if azure and (version := os.environ.get("OPENAI_API_VERSION")):
            query.setdefault("api-version", version)
        self._client = openai.AsyncOpenAI(
            base_url=url and parts._replace(path=path, query="", fragment="").geturl(),
            # A local server needs no key, but the client insists on one.
            api_key=key or "no-key-given",
            default_query=query,
            default_headers={"api-key": key} if azure and key else None,
            max_retries=retries,
            timeout=timeout,
            # A redirect drops the usual header for a key, but would pass Azure's on.
            http_client=_Punctual(timeout=timeout, follow_redirects=not azure),
        )
        self.host, self.url = self._client.base_url.host, str(self._client.base_url)
        self.close = self._client.close
        self._mends: dict[str, set[str]] = defaultdict(set)

    async def call(self, request: Request) -> Reply:
        """It raises `InputError` where no other row would fare better, or else `Failure`."""
        model = request["model"]
        for sign in self._mends[model]:
            request = MENDS[sign](request)
        learnt = set()
        while True:
            try:
                reply = await self._send(request)
            except _Refusal as refusal:
                self._raise_unless_mendable(refusal, model)
                signs = (sign for sign in MENDS if re.search(sign, refusal.says))
                if not (sign := next((s for s in signs if MENDS[s](request) != request), "")):
                    raise Failure(
                        f"HTTP {refusal.status}", self._shown(refusal), outage=False
                    ) from None
                request = MENDS[sign](request)
                # Groq refuses a single reply that misses the schema. The next may well fit.
                if "json_validate_failed" not in refusal.says:
                    learnt.add(sign)
            else:
                self._mends[model] |= learnt
                return reply

    async def _send(self, request: Request) -> Reply:
        try:
            response = await self._client.chat.completions.with_raw_response.create(**request)
            return _reply(json.loads(response.content))
        except openai.APIStatusError as error:
            raise _Refusal(error.status_code, error.body) from None
        except openai.APITimeoutError:
            raise Failure("no reply in time") from None
        except openai.APIConnectionError:
            raise Failure("no connection", "Check OPENAI_BASE_URL and the server.") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise Failure("the answer isn't a chat completion", "Check OPENAI_BASE_URL.") from None

    def _raise_unless_mendable(self, refusal: _Refusal, model: str) -> None:
        status, says, shown = refusal.status, refusal.says, self._shown(refusal)
        if status in (400, 403) and re.search(_MODERATED, says):
            raise Failure("the provider's moderation refused the row", shown, outage=False)
        # Gemini answers a wrong key with 400.
        if status in (401, 403) or (status == 400 and "valid api key" in says):
            raise InputError(
                f"The judge's endpoint refused the key (HTTP {status}). "
                f"Check OPENAI_API_KEY, and that it may use {model!r}."
            )
        if status == 402:
            raise InputError(
                f"The judge's account is out of credit (HTTP 402): {shown} Add some and run "
                "again: the replies so far are kept."
            )
        if status == 404 or (status in (200, 400) and re.search(_NO_SUCH, says)):
            deployed = "/openai/deployments/" in self.url
            form = "needs Azure's ?api-version=" if deployed else "usually ends in /v1"
            raise InputError(
                f"The judge's endpoint answered {status}: {shown} Check the model {model!r}, and "
                f"OPENAI_BASE_URL, which {form}."
            )
        if status not in (400, 422):
            reason = "the provider failed" if status == 200 else f"HTTP {status}"
            raise Failure(reason, shown, outage=status in (200, 408, 429) or status >= 500)

    def _shown(self, refusal: _Refusal) -> str:
        # Servers quote a wrong key back, whole or in part.
        return refusal.message.replace(self._client.api_key, "[key]")[:300]


def _reply(completion: dict[str, Any]) -> Reply:
    if completion.get("error"):
        raise _Refusal(200, completion)
    choice = completion["choices"][0]
    ending, message = choice.get("finish_reason") or "", choice.get("message") or {}
    if choice.get("error") or ending == "error":
        raise _Refusal(200, choice.get("error"))
    if ending.startswith("content_filter") or message.get("refusal"):
        return Reply(fault="the model refused")
    if ending in ("length", "model_length"):
        return Reply(fault="the reply was cut off")
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(chunk["text"] for chunk in content if chunk.get("type") == "text")
    return Reply(content.encode(errors="replace").decode())
