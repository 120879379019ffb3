"""``local:MODEL``: any server with OpenAI's chat API, such as llama.cpp, Ollama or vLLM."""

import httpx

from kcgraph.agents.backends.backend import Reply, Request
from kcgraph.agents.backends.server import CHECK_SECONDS, Server, chat_arguments, read_chat
from kcgraph.agents.settings import api_key
from kcgraph.errors import KcgraphError
from kcgraph.prompts.prompt import clipped

KEY_VARIABLE = "KCGRAPH_LOCAL_API_KEY"
CHAT = "chat/completions"


class LocalBackend:
    """Plain HTTP with a key of its own: OpenAI's SDK would send the cloud key to any address."""

    def __init__(self, model: str, base_url: str) -> None:
        url, key = _api_root(base_url), api_key(KEY_VARIABLE, required=False)
        self.name = f"local:{model}"
        self._server = Server(str(url.copy_with(userinfo=b"")), model, KEY_VARIABLE, key)
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=CHECK_SECONDS,
            # A proxy from the environment must not see what was meant to stay on this machine.
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
            # Calls are few and slow, and so no connection is left to close.
            limits=httpx.Limits(max_keepalive_connections=0),
        )
        try:
            self._check()
        except httpx.HTTPError:
            raise self._server.refuse(self._server.unreachable()) from None

    def complete(self, request: Request) -> Reply:
        body = chat_arguments(self._server.model, request, bounds=True)
        try:
            response = self._client.post(
                CHAT,
                json=body | {"max_tokens": request.reply_tokens, "temperature": request.temperature or 0},
                timeout=request.timeout,
            )
        except httpx.TimeoutException:
            return Reply.timed_out()
        except httpx.HTTPError:
            return self._server.unreachable()
        return self._server.reply(response, read_chat)

    def _check(self) -> None:
        """Check the address, the key and the model, without making the model work."""
        model = self._server.model
        try:
            served = [str(entry["id"]) for entry in self._client.get("models").json()["data"]]
        except (ValueError, LookupError, TypeError):
            self._server.check(self._client.post(CHAT, json={"model": model, "messages": []}))
            return
        # Ollama lists a model that has no tag under the tag "latest".
        if model not in served and f"{model}:latest" not in served:
            choice = clipped(", ".join(served), 300) or "none"
            raise KcgraphError(f"{self._server.address} has no model named {model}. It has: {choice}.")
        # llama.cpp shows its models to anyone, and asks for its key only on other paths.
        if (response := self._client.get(CHAT)).status_code == 401:
            self._server.check(response)


def _api_root(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url.strip().rstrip("/").removesuffix(f"/{CHAT}"))
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query:
        raise KcgraphError("--base-url must be an address such as http://localhost:8080/v1.")
    return url.copy_with(path="/v1") if url.path == "/" else url
