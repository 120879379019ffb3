"""``mock``: the default, which needs no model."""

from kcgraph.agents.backends.backend import Backend, Reply, Request
from kcgraph.errors import KcgraphError


class MockBackend:
    """Replies with the rule's answer, in the JSON that a model would send."""

    name = "mock"
    instant = True

    def complete(self, request: Request) -> Reply:
        return Reply(request.by_rule.model_dump_json(), calls=0)


def open_mock(file: str) -> Backend:
    """The backend for ``mock``. ``file`` is what follows a colon."""
    if file:
        raise KcgraphError("--llm mock takes no file.")
    return MockBackend()
