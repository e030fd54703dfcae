"""Addresses that may hold a password."""

import re

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_SCHEME.match(source))


def without_secrets(url: str) -> str:
    """Shortens a URL to its scheme, its host and the part of its path that cannot hold a password.

    Cameras take passwords before the host, in the query, and as `key=value` in the path. People do not escape them.
    """
    scheme, _, rest = url.partition("://")
    user, _, rest = rest.rpartition("@")
    if "=" in user:  # the @ may be part of a value, and then what follows it is too
        return f"{scheme}://…"
    rest = re.split(r"[?#;]|(?<![^/])[^/?]*=", rest, maxsplit=1)[0]
    return f"{scheme}://{rest}"
