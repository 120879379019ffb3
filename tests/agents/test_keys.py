"""A key goes only where it was meant to, and is never shown."""

import os
import socket
from pathlib import Path

import pytest

from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller
from kcgraph.agents.settings import provider_settings
from kcgraph.errors import KcgraphError
from tests.agents.models import RULE, error, model_server, question

KEY = "sk-not-a-real-key-0123456789"
PROVIDERS = pytest.mark.parametrize("provider", ["OPENAI", "ANTHROPIC"])


def dotenv(**variables):
    lines = [f'export {name}="{value}"\r\n' for name, value in variables.items()]
    Path(".env").write_text("".join(lines), encoding="utf-8-sig")


@PROVIDERS
@pytest.mark.parametrize("suffix", ["BASE_URL", "API_BASE", "base_url"])
def test_a_gateway_in_dotenv_gets_its_own_key_and_nothing_of_the_shell(server, monkeypatch, provider, suffix):
    for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"{provider}_{name}", "shell-secret")
    monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "X-Token: shell-secret")
    before = dict(os.environ)
    address = server.url if provider == "OPENAI" else server.origin
    dotenv(**{f"{provider}_API_KEY": KEY, f"{provider}_{suffix}": address})
    with provider_settings(provider) as chosen:
        assert chosen == (KEY, address)
    assert Caller(open_backend(f"{provider.lower()}:tiny")).ask(question()) != RULE
    assert all(KEY in headers and "shell-secret" not in headers for headers in server.headers_seen)
    assert dict(os.environ) == before


@PROVIDERS
@pytest.mark.parametrize(
    ("shell", "file", "outcome"),
    [
        ({"API_KEY": "shell\n"}, {"API_KEY": "file"}, ("shell", None)),
        ({"API_KEY": "", "BASE_URL": ""}, {"API_KEY": "file", "BASE_URL": ""}, ("file", None)),
        ({"API_KEY": "shell", "BASE_URL": "a"}, {"API_KEY": "file", "BASE_URL": "b"}, ("shell", "a")),
        ({"BASE_URL": "a"}, {"API_KEY": "file", "BASE_URL": "b"}, ("file", "b")),
        ({"API_KEY": "shell"}, {"BASE_URL": "b"}, r"BASE_URL is set in \.env, but"),
        ({"BASE_URL": "a"}, {"API_KEY": "file"}, "BASE_URL is set in the environment, but"),
        ({}, {}, "API_KEY is not set"),
        ({"API_KEY": "“secret”"}, {}, "Copy it again"),
    ],
)
def test_a_key_and_its_address_come_from_one_place(monkeypatch, provider, shell, file, outcome):
    for name, value in shell.items():
        monkeypatch.setenv(f"{provider}_{name}", value)
    dotenv(**{f"{provider}_{name}": value for name, value in file.items()})
    if isinstance(outcome, tuple):
        with provider_settings(provider) as chosen:
            assert chosen == outcome
    else:
        with pytest.raises(KcgraphError, match=outcome) as refusal, provider_settings(provider):
            pass
        assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("OPENAI_BASE_URL: http://127.0.0.1/v1", "cannot be read"),
        ("set OPENAI_BASE_URL=http://127.0.0.1/v1", "cannot be read"),
        ('OPENAI_BASE_URL="http://127.0.0.1/v1', "cannot be read"),
        ("AZURE_OPENAI_ENDPOINT=http://127.0.0.1", "may be Azure's key"),
    ],
)
def test_an_address_that_is_not_understood_is_not_ignored(line, why):
    Path(".env").write_text(f"OPENAI_API_KEY={KEY}\n{line}\n", encoding="utf-8")
    with pytest.raises(KcgraphError, match=why), provider_settings("OPENAI"):
        pass


def test_only_its_own_key_goes_to_a_local_server(server, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "cloud-secret")
    Caller(open_backend("local:tiny", server.url)).ask(question())
    assert "cloud-secret" not in str(server.headers_seen) and "Authorization" not in str(server.headers_seen)
    server.key = KEY
    dotenv(KCGRAPH_LOCAL_API_KEY=KEY)
    assert Caller(open_backend("local:tiny", server.url)).ask(question()) != RULE


def test_a_proxy_never_sees_a_call_to_this_machine(connect, monkeypatch):
    with model_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin)
        monkeypatch.setenv("no_proxy", "")
        assert Caller(connect()).ask(question()) != RULE
        assert proxy.headers_seen == []


def test_a_redirect_is_not_followed(server, connect):
    with model_server() as other:
        server.respond = lambda body: (307, {}, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(KcgraphError, match="another address"):
            Caller(connect()).ask(question())
        assert other.headers_seen == []


@pytest.mark.parametrize("quoted", [KEY, f"'{KEY}'.", f"{KEY[:14]}...", f"sk-no*****{KEY[-4:]}"])
def test_an_error_is_shown_without_the_key_that_it_quotes(server, connect, quoted):
    server.respond = lambda body: error(500, f"No luck with {quoted} today")
    caller = Caller(connect(KEY))
    caller.ask(question())
    assert caller.model_use["failure"] == "HTTP 500: No luck with *** today"


def test_a_wrong_key_is_refused_at_once(server, connect):
    server.key = "right"
    with pytest.raises(KcgraphError, match=r"refused the key in \w+_API_KEY") as refusal:
        connect(KEY)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize("models", [[{"id": "tiny"}], None])
def test_a_local_server_that_needs_a_key_says_so_at_once(server, models):
    server.key, server.models = "right", models
    with pytest.raises(KcgraphError, match="needs a key in KCGRAPH_LOCAL_API_KEY"):
        open_backend("local:tiny", server.url)


def test_an_unreachable_server_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(KcgraphError, match=f"http://{address} cannot be reached"):
            open_backend("local:tiny", f"http://me:secret@{address}")
