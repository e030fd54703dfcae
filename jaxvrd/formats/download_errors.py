"""Why a download failed, and what to do about it. The HTTP clients wrap the cause in errors of their own."""

import errno
import ssl
from http.client import responses
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from jaxvrd.core.cache import READ_ONLY
from jaxvrd.core.errors import is_bug

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, *READ_ONLY)
_STATUS_ADVICE = {
    401: "If you have set a token, such as HF_TOKEN, renew it or unset it.",
    403: "Your network may block this site.",
    404: "The file is no longer at this address.",
    407: "The proxy needs your name and password.",
    429: "Wait some minutes, and try again.",
}


def raise_unless_from_network(error: Exception, target: Path) -> None:
    """Raises the error again if it is a bug, or a fault of the disk that holds `target`."""
    # The client raises an ImportError for a SOCKS proxy, and names the package that it needs.
    if is_bug(error) and not isinstance(error, ImportError):
        raise error
    if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
        raise OSError(error.errno, error.strerror, str(target)) from None


def explain(error: Exception, url: str) -> str:
    """Says why a download failed, and what to do."""
    causes = _cause_chain(error)
    # The class is matched by name, because importing Hugging Face's client is slow.
    if any(type(cause).__name__ == "OfflineModeIsEnabled" for cause in causes):
        return "offline mode is on. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE."
    return f"{_reason(causes)}{_proxy_note(url)}"


def _cause_chain(error: BaseException | None) -> list[BaseException]:
    """Lists the error and then its causes."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def _reason(causes: list[BaseException]) -> str:
    for cause in causes:
        if status := getattr(getattr(cause, "response", None), "status_code", None):
            answer = f"{status} {responses.get(status, '')}".strip()
            return f"the server answered {answer}. {_STATUS_ADVICE.get(status, 'Try again later.')}"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the server's certificate is not trusted ({cause.verify_message}). If your network has certificates "
                "of its own, name their file in SSL_CERT_FILE and REQUESTS_CA_BUNDLE."
            )
    root = causes[-1]
    detail = getattr(root, "strerror", None) or str(root) or type(root).__name__
    return f"{detail.rstrip('.')}. Check the connection, and try again."


def _proxy_note(url: str) -> str:
    """Names the proxy's variable, if one is in use. Its value may hold a password, so it is not shown."""
    address = urlsplit(url)
    scheme = next((scheme for scheme in (address.scheme, "all") if scheme in getproxies()), None)
    if scheme is None or proxy_bypass(address.netloc):
        return ""
    return f" The download goes through the proxy that {scheme.upper()}_PROXY names, so check that too."
