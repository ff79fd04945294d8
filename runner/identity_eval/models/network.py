"""Handles proxies, certificates and redirects.

It reads environment variables as litellm does, so that both transports behave alike.
"""

import os
import ssl
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit

import certifi
from yarl import URL

from identity_eval.core.errors import CellError
from identity_eval.models.faults import Fault

# Many servers close an idle connection after five seconds, and a call sent as they do so is lost.
IDLE_SECONDS = 4


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names for a URL. Raise `CellError` if it is not an HTTP proxy."""
    parts = urlsplit(url)
    if _is_set_to("DISABLE_AIOHTTP_TRUST_ENV", "true"):
        return None
    if urllib.request.proxy_bypass(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or _is_in_exempt_range(parts.hostname or ""):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        # The address is not shown, since it may hold a password.
        variable = f"{parts.scheme if proxies.get(parts.scheme) else 'all'}_proxy".upper()
        raise CellError(
            f"{variable} names a SOCKS or other proxy, and only HTTP proxies are supported. "
            "Name an HTTP proxy there, or unset it for this command."
        )
    return proxy


def prepare_proxy_for_litellm(api_base: str | None) -> None:
    """Make litellm treat proxies as `proxy_for` does. It knows no ranges, so it is given the address itself."""
    url = api_base or "https://"
    host = urlsplit(url).hostname or ""
    if proxy_for(url) is None and _is_in_exempt_range(host) and not urllib.request.proxy_bypass(host):
        variable = "no_proxy" if os.environ.get("no_proxy") else "NO_PROXY"
        os.environ[variable] += f",{host}"


def _is_in_exempt_range(host: str) -> bool:
    """Return whether the host is an IP address within a range that NO_PROXY lists, such as 10.0.0.0/8."""
    for entry in urllib.request.getproxies().get("no", "").replace(",", " ").split():
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return False


def tls_context() -> ssl.SSLContext:
    bundles = (os.environ.get(name, "") for name in ("SSL_VERIFY", "SSL_CERT_FILE"))
    bundle = next((path for path in bundles if Path(path).is_file()), certifi.where())
    context = ssl.create_default_context(cafile=bundle)
    if _is_set_to("SSL_VERIFY", "false"):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if own := os.environ.get("SSL_CERTIFICATE"):
        context.load_cert_chain(own)
    if ciphers := os.environ.get("SSL_SECURITY_LEVEL"):
        context.set_ciphers(ciphers)
    if curve := os.environ.get("SSL_ECDH_CURVE"):
        context.set_ecdh_curve(curve)
    return context


def redirected(url: URL, location: str) -> URL:
    """Return the URL that a redirect leads to, or raise `Fault` if it is not allowed.

    The key and the prompt may go only to the server that the user chose. That server may redirect to https.
    """
    try:
        target = url.join(URL(location))
    except ValueError:
        raise Fault("fatal", "the server redirected to something that is not a URL") from None
    is_allowed = (target.scheme, target.port) in ((url.scheme, url.port), ("https", 443))
    if target.host != url.host or not is_allowed:
        where = target.with_user(None).with_query(None) if target.absolute else target.scheme
        raise Fault("fatal", f"the server redirects to {where}; if you trust that, give it as api_base")
    return target


def _is_set_to(variable: str, value: str) -> bool:
    return os.environ.get(variable, "").strip().lower() == value
