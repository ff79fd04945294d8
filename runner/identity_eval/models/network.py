"""Handles proxies, certificates and redirects.

It reads environment variables as litellm does, so that both transports behave alike.
"""

import os
import ssl
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import certifi
from yarl import URL

from identity_eval.models.faults import Fault

# Many servers close an idle connection after five seconds, and a call sent as they do so is lost.
IDLE_SECONDS = 4


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if _is_set_to("DISABLE_AIOHTTP_TRUST_ENV", "true"):
        return None
    if urllib.request.proxy_bypass(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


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
