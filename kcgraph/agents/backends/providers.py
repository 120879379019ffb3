"""``openai:MODEL``, ``anthropic:MODEL`` and ``local:MODEL``. Making one checks its key, model and address."""

import ipaddress
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from types import ModuleType
from typing import Any

import httpx2
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

from kcgraph.agents.backends.backend import DEFAULT_ROOM, HOSTED_ROOM, Reply, Request
from kcgraph.agents.backends.server import (
    CHECK_SECONDS,
    CUT_OFF,
    REFUSED,
    THINKING_TOKENS,
    Body,
    Rejection,
    Server,
    raise_for_status,
    text_of,
)
from kcgraph.agents.question import json_schema
from kcgraph.agents.settings import call_timeout, checked_key, provider_settings, setting
from kcgraph.errors import KcgraphError
from kcgraph.prompts.prompt import clipped

LOCAL_KEY = "KCGRAPH_LOCAL_API_KEY"
CHAT = "chat/completions"
GREETING = [{"role": "user", "content": "Hi"}]
MOST_AT_ONCE = 4
QUEUE_SECONDS = 30
"""How long a call may have to wait behind others on a server that takes one at a time."""
CALL_SECONDS = 120
"""How long a call that fills its room should take."""
ROOMS = (2048, DEFAULT_ROOM, 8192, 16_384, HOSTED_ROOM)
"""Few and far apart, so that two measurements of one server seldom lead to different prompts."""
LLAMA_CPP, OLLAMA, LM_STUDIO, VLLM = "llamacpp", "library", "organization_owner", "vllm"
"""What each server gives as the owner of its models."""


class Hosted(Server):
    """A model behind an official SDK. The two raise errors of the same names."""

    side_by_side = MOST_AT_ONCE

    def __init__(self, sdk: ModuleType, client_class: Callable[..., Any], model: str, **options: Any) -> None:
        provider = sdk.__name__.upper()
        with provider_settings(provider) as (key, address):
            url = _api_root(address, f"{provider}_BASE_URL") if address else None
            # The caller retries, within its count of calls.
            self._client = client_class(
                api_key=key,
                base_url=url and url.copy_with(query=None),
                default_query=dict(url.params) if url else None,
                default_headers=_azure_header(url, key) if url else None,
                http_client=_http_client(url),
                max_retries=0,
                **options,
            )
        super().__init__(model, self._client.base_url, f"{provider}_API_KEY", key)
        self.name, self._sdk = f"{sdk.__name__}:{model}", sdk
        self.room = DEFAULT_ROOM if url and _is_this_machine(url) else HOSTED_ROOM
        try:
            with self._plain_errors():
                self._client.models.with_raw_response.retrieve(model, timeout=CHECK_SECONDS)
        except httpx2.HTTPError as error:
            raise self._refuse(self._unreachable(error)) from None
        except Rejection as rejection:
            # A gateway may not know this path, and a key may be allowed calls but not look-ups.
            if self._failure(rejection).fatal and rejection.status != 403:
                self._try_model(GREETING)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except self._sdk.APITimeoutError:
            raise httpx2.ReadTimeout("no reply") from None
        except self._sdk.APIConnectionError as error:
            raise httpx2.ConnectError(str(error.__cause__ or error)) from None
        except self._sdk.APIStatusError as error:
            raise Rejection(error.status_code, error.response.text, error.response.headers) from None

    @contextmanager
    def _create(self, resource: Any, body: Body, timeout: float) -> Iterator[httpx2.Response]:
        """The raw response is read because the SDKs' own types do not validate it."""
        with self._plain_errors(), resource.with_streaming_response.create(**body, timeout=timeout) as raw:
            yield raw.http_response


class OpenAIBackend(Hosted):
    """Chat completions with a strict JSON schema, which OpenAI is told not to store."""

    def __init__(self, model: str) -> None:
        import openai

        super().__init__(openai, openai.OpenAI, model)

    def _post(self, body: Body, timeout: float) -> AbstractContextManager[httpx2.Response]:
        return self._create(self._client.chat.completions, body, timeout)

    def _extras(self, request: Request) -> Body:
        return {"store": False} | (
            {} if request.temperature is None else {"temperature": request.temperature}
        )


class AnthropicBackend(Hosted):
    """Messages with a JSON schema as the output format. This API takes no temperature."""

    _limit_names = ("max_tokens",)

    def __init__(self, model: str) -> None:
        import anthropic

        super().__init__(anthropic, anthropic.Anthropic, model, open_telemetry=False)

    def _post(self, body: Body, timeout: float) -> AbstractContextManager[httpx2.Response]:
        return self._create(self._client.messages, body, timeout)

    def _body(self, request: Request, given_up: Counter[str]) -> Body:
        body: Body = {
            "model": self._model,
            "system": self._instructions(request, given_up),
            "messages": [{"role": "user", "content": request.prompt.user}],
            "max_tokens": request.reply_tokens + (0 if given_up["limit"] else THINKING_TOKENS),
            "stream": not given_up["stream"],
        }
        if not given_up["format"]:
            schema = json_schema(type(request.by_rule), bounds=False)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def _read(self, events: Iterable[Any]) -> Reply:
        text, ending, usage = "", None, Body()
        for event in events:
            part = event.get("message") or event.get("delta") or event
            text += part.get("text") or text_of(part.get("content") or [])
            ending = part.get("stop_reason") or ending
            usage |= {
                name: count
                for name, count in (event.get("usage") or part.get("usage") or {}).items()
                if count
            }
        failures = {"end_turn": None, "max_tokens": CUT_OFF, "refusal": REFUSED}
        failure = failures.get(ending or "", "the model did not finish its reply")
        return Reply(text, int(usage["input_tokens"]), int(usage.get("output_tokens", 0)), failure)


class LocalBackend(Server):
    """Any server with OpenAI's chat API, by plain HTTP: OpenAI's SDK would send its key to any address."""

    _limit_names = ("max_tokens", "max_completion_tokens")
    _schema_bounds = True
    _thinks = False

    def __init__(self, model: str, base_url: str) -> None:
        url, key = _api_root(base_url, "--base-url"), checked_key(LOCAL_KEY, setting(LOCAL_KEY))
        url = url.copy_with(path="/v1") if url.path == "/" else url
        super().__init__(model, url, LOCAL_KEY, key)
        self._client = _http_client(
            url,
            base_url=url.copy_with(query=None),
            params=url.params,
            headers={"Authorization": f"Bearer {key}", **_azure_header(url, key)} if key else {},
        )
        try:
            self._listing = self._check()
        except httpx2.HTTPError as error:
            raise self._refuse(self._unreachable(error)) from None
        self._owner = self._listing.get("owned_by")
        # An alias may stand for other weights tomorrow, whose replies must not be taken for these.
        size = (self._listing.get("meta") or {}).get("n_params")
        self.name = f"local:{model}" + (f" ({size / 1e9:.3g}B)" if size else "")
        self._slowest = 0.0

    @property
    def side_by_side(self) -> int:
        """One, until the server has shown itself quick. The slots of llama.cpp may share one context."""
        if not self._slowest or self._owner == LLAMA_CPP:
            return 1
        return min(MOST_AT_ONCE, 1 + int(min(QUEUE_SECONDS, call_timeout() / 4) / self._slowest))

    @property
    def context(self) -> int | None:
        """The tokens that the model was loaded with, where the server says."""
        listing = self._listing
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
            if self._owner in (OLLAMA, LM_STUDIO):
                path, field = ("/api/ps", "models") if self._owner == OLLAMA else ("/api/v0/models", "data")
                loaded = self._client.get(self._client.base_url.copy_with(path=path)).json()[field]
                listing = self._find(loaded) or {}
            stated = (listing.get("meta") or {}) | listing
            for name in ("n_ctx", "max_model_len", "loaded_context_length", "context_length"):
                if stated.get(name):
                    return int(stated[name])
        return None

    @cached_property
    def room(self) -> int:
        """The server's context, or less if a call that filled it would take long."""
        tokens = HOSTED_ROOM
        if self._owner in (LLAMA_CPP, OLLAMA, LM_STUDIO):
            with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
                in_time = CALL_SECONDS * self._tokens_a_second()
                tokens = max((room for room in ROOMS if room <= in_time), default=ROOMS[0])
        return min(tokens, self.context or DEFAULT_ROOM)

    def complete(self, request: Request) -> Reply:
        started = time.perf_counter()
        reply = super().complete(request)
        if not reply.busy:
            self._slowest = max(self._slowest, time.perf_counter() - started)
        return reply

    def _post(self, body: Body, timeout: float) -> AbstractContextManager[httpx2.Response]:
        return self._client.stream("POST", CHAT, json=body, timeout=timeout)

    def _extras(self, request: Request) -> Body:
        """Thinking is turned off, in Ollama's way and in that of llama.cpp and vLLM."""
        extras = {
            "temperature": request.temperature or 0,
            "reasoning_effort": "none",
            "chat_template_kwargs": {"enable_thinking": False},
        }
        return extras | ({"return_progress": True} if self._owner == LLAMA_CPP else {})

    def _tokens_a_second(self) -> float:
        """Time a miniature of a call, after one that loads the model. No cache holds random numbers."""
        for numbers, tokens in ((1, 1), (30, 16)):
            prompt = " ".join(map(str, random.Random().sample(range(100, 1000), numbers)))
            body = {"model": self._model, "prompt": prompt, "max_tokens": tokens}
            started = time.perf_counter()
            try:
                usage = self._client.post("completions", json=body, timeout=call_timeout()).json()["usage"]
            except httpx2.ReadTimeout:
                raise self._refuse(self._never_answers(call_timeout())) from None
        return float(usage["prompt_tokens"] + usage["completion_tokens"]) / (time.perf_counter() - started)

    def _check(self) -> Body:
        """Check the address, the key and the model, and give the model's entry in the server's list."""
        try:
            served = self._models_once_loaded().json()["data"]
            listing, names = self._find(served), ", ".join(entry["id"] for entry in served)
        except (ValueError, LookupError, TypeError, AttributeError):
            self._try_model([])
            return {}
        if listing is None:
            choice = f"It has: {clipped(names, 300) or 'none'}"
            if any(entry.get("owned_by") in (LLAMA_CPP, OLLAMA, LM_STUDIO, VLLM) for entry in served):
                raise KcgraphError(f"{self._address} has no model named {self._model}. {choice}.")
            # Azure lists its catalogue, and not the deployments that can be called.
            self._try_model(GREETING, f". {choice}")
            return {}
        # llama.cpp shows its models to anyone, and asks for its key only on other paths.
        try:
            raise_for_status(self._client.get(CHAT))
        except Rejection as rejection:
            if rejection.status == 401:
                raise self._refuse(str(self._failure(rejection).failure)) from None
        return listing

    def _models_once_loaded(self) -> httpx2.Response:
        """A llama.cpp server that has just been started says that it is loading its model."""
        return Retrying(
            retry=retry_if_result(
                lambda response: response.status_code == 503 and "Loading" in response.text
            ),
            stop=stop_after_delay(call_timeout()),
            wait=wait_exponential(0.05, max=1),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )(self._client.get, "models")

    def _find(self, entries: list[Body]) -> Body | None:
        """Gemini puts "models/" before a name. Ollama puts ":latest" after one, and ignores case."""

        def bare(name: str) -> str:
            return name.casefold().removeprefix("models/").removesuffix(":latest")

        for entry in entries:
            names = [entry.get("id") or entry["name"], *(entry.get("aliases") or [])]
            if bare(self._model) in map(bare, names):
                return entry
        return None


def _api_root(address: str, source: str) -> httpx2.URL:
    """The address without the path of a call. Azure's may carry the API's version."""
    try:
        url = httpx2.URL(address.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or set(url.params) - {"api-version"}:
        raise KcgraphError(f"{source} must be an address such as http://localhost:8080/v1.")
    path = url.path.rstrip("/").removesuffix(f"/{CHAT}")
    return url.copy_with(path=path or ("/openai/v1" if url.host.endswith(".openai.azure.com") else "/"))


def _azure_header(url: httpx2.URL, key: str) -> dict[str, str]:
    return {"api-key": key} if url.path.startswith("/openai/") else {}


def _is_this_machine(url: httpx2.URL) -> bool:
    try:
        address = ipaddress.ip_address(url.host)
    except ValueError:
        return url.host == "localhost"
    return address.is_loopback or address.is_unspecified


def _http_client(url: httpx2.URL | None, **options: Any) -> httpx2.Client:
    """A client that follows no redirect, which could take a key or a prompt elsewhere."""
    return httpx2.Client(
        timeout=CHECK_SECONDS,
        # A proxy from the environment must not see what was meant to stay on this machine.
        trust_env=not (url and _is_this_machine(url)),
        # Calls are few and slow, and so no connection is left to close.
        limits=httpx2.Limits(max_keepalive_connections=0),
        **options,
    )
