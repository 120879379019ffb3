"""What the two hosted backends share. Their SDKs raise errors of the same names."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from kcgraph.agents.backends.backend import HOSTED_ROOM, Reply
from kcgraph.agents.backends.server import CHECK_SECONDS, Server
from kcgraph.agents.settings import api_key


class Hosted:
    """A model behind an official SDK. Making one checks the key and the model, which costs no tokens."""

    room = HOSTED_ROOM

    def __init__(self, sdk: ModuleType, make_client: Callable[..., Any], model: str) -> None:
        variable = f"{sdk.__name__.upper()}_API_KEY"
        key = api_key(variable)
        self.name = f"{sdk.__name__}:{model}"
        self._sdk = sdk
        # The caller retries, within its deadline and its count of calls.
        self._client = make_client(api_key=key, max_retries=0)
        self._server = Server(self._client.base_url.host, model, variable, key)
        try:
            self._client.models.with_raw_response.retrieve(model, timeout=CHECK_SECONDS)
        except sdk.APIConnectionError:
            raise self._server.refuse(self._server.unreachable()) from None
        except sdk.APIStatusError as error:
            # A key may be allowed to call a model and yet not to look one up.
            if error.status_code != 403:
                self._server.check(error.response)

    def _send(self, resource: Any, read: Callable[[Any], Reply], **arguments: Any) -> Reply:
        """Call ``create``. Its raw response is read because the SDKs' own types do not validate it."""
        try:
            return self._server.reply(resource.with_raw_response.create(**arguments).http_response, read)
        except self._sdk.APITimeoutError:
            return Reply.timed_out()
        except self._sdk.APIConnectionError:
            return self._server.unreachable()
        except self._sdk.APIStatusError as error:
            return self._server.failure(error.response)
