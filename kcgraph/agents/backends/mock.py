"""``mock``: the default, which needs no model."""

from kcgraph.agents.backends.backend import Reply, Request


class MockBackend:
    """Replies with the rule's answer, in the JSON that a model would send."""

    name = "mock"

    def complete(self, request: Request) -> Reply:
        return Reply(request.by_rule.model_dump_json(), calls=0)
