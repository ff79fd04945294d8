"""What the direct route does on the network. Every server here is the test's own, on loopback."""

import datetime
import ipaddress
import json
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from identity_eval.core.errors import CellError
from identity_eval.models import direct
from tests.support.fake_server import FakeServer, Raw, chat


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_verify"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def other():
    with FakeServer() as second:
        yield second


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
async def test_a_proxy_is_used_unless_the_host_is_excepted(ask, server, other, monkeypatch, variable):
    other.behave = lambda call: "By proxy."
    monkeypatch.setenv(variable, other.root.removeprefix("http://"))
    assert ((await ask()).text, server.calls) == ("By proxy.", [])
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert (await ask(max_tokens=5)).text == "Fine."


BOTH_TRANSPORTS = pytest.mark.parametrize("route", ["direct", pytest.param("openai", marks=pytest.mark.slow)])


@BOTH_TRANSPORTS
@pytest.mark.parametrize(("exempt", "text"), [("127.0.0.0/8", "Fine."), ("10.0.0.0/8", "By proxy.")])
async def test_a_range_of_addresses_may_be_excepted(ask, other, monkeypatch, route, exempt, text):
    other.behave = lambda call: "By proxy."
    monkeypatch.setenv("HTTP_PROXY", other.root)
    monkeypatch.setenv("NO_PROXY", f"localhost, {exempt}")
    assert (await ask(route)).text == text


@BOTH_TRANSPORTS
async def test_a_socks_proxy_is_refused_without_its_password(ask, server, other, monkeypatch, route):
    monkeypatch.setenv("ALL_PROXY", other.root.replace("http://", "socks5://me:hunter2@"))
    with pytest.raises(CellError, match="ALL_PROXY names a SOCKS") as raised:
        await ask(route)
    assert ("hunter2" in str(raised.value), server.calls, other.calls) == (False, [], [])


async def test_after_a_303_the_answer_is_fetched_and_the_call_is_not_posted_again(ask, server):
    server.behave = lambda call: (
        "Done." if len(server.calls) > 6 else Raw("", 303, {"Location": "/wait?id=1"})
    )
    assert (await ask()).text == "Done."
    assert [bool(call.body) for call in server.calls] == [True] + [False] * 6


async def test_no_key_is_sent_unless_one_is_named(ask, server):
    await ask(api_key_env=None, api_base=f"{server.url}/chat/completions")
    assert (server.calls[0].path, "authorization" in server.calls[0].headers) == (
        "/v1/chat/completions",
        False,
    )


async def test_a_redirect_is_followed_on_the_same_server(ask, server):
    server.behave = lambda call: "Moved." if call.path == "/new" else Raw("", 308, {"Location": "/new"})
    assert (await ask()).text == "Moved."


@pytest.mark.parametrize(
    "route", ["direct", *(pytest.param(route, marks=pytest.mark.slow) for route in ("anthropic", "gemini"))]
)
async def test_a_redirect_to_another_server_is_refused(ask, server, other, route):
    server.behave = lambda call: Raw("", 307, {"Location": other.url})
    with pytest.raises(CellError, match=f"redirects to {other.url}"):
        await ask(route)
    assert other.calls == []


async def test_a_response_over_the_limit_is_unscored(ask, server, monkeypatch):
    monkeypatch.setattr(direct, "MAX_RESPONSE_BYTES", 2**20)
    server.behave = lambda call: "a" * 2**20
    assert "over the limit of 1 MB" in (await ask()).failure.detail


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    day = datetime.timedelta(days=1)
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = unsigned.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return str(path)


@asynccontextmanager
async def secure_server(certificate, wants_the_clients=False):
    async def answer(request):
        return web.Response(text=json.dumps(chat("Securely.").body))

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate)
    context.verify_mode = ssl.CERT_REQUIRED if wants_the_clients else ssl.CERT_NONE
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    try:
        yield f"https://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()


@pytest.mark.parametrize(
    ("variable", "value"), [("SSL_CERT_FILE", None), ("SSL_VERIFY", None), ("SSL_VERIFY", "False")]
)
async def test_a_private_certificate_is_trusted_only_on_the_users_word(
    ask, tmp_path, monkeypatch, variable, value
):
    certificate = write_certificate(tmp_path / "own.pem")
    async with secure_server(certificate) as url:
        with pytest.raises(CellError, match="set SSL_CERT_FILE"):
            await ask(api_base=url)
        monkeypatch.setenv(variable, value or certificate)
        assert (await ask(api_base=url)).text == "Securely."


async def test_a_client_certificate_is_shown(ask, tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path / "own.pem")
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    monkeypatch.setenv("SSL_CERTIFICATE", certificate)
    async with secure_server(certificate, wants_the_clients=True) as url:
        assert (await ask(api_base=url)).text == "Securely."
