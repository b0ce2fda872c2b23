"""Keeps access tokens and credentials out of messages and metadata."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from kerastok.terminal import harmless

HIDDEN = "***"

# A password may hold a "/" that its owner forgot to escape.
_USER = re.compile(r"(?<=://)(?:[^/]*:.*|[^/]*)@")
_OPTIONS = re.compile(r"\?\w+=.*")
_PLAIN_OPTIONS = ("region", "scheme", "endpoint_override", "allow_", "anonymous", "enable_tls")


def public_uri(location: str) -> str:
    """A path as it is, or a URI without its credentials and options.

    >>> public_uri("s3://key:secret@bucket/folder?region=eu-west-1")
    's3://bucket/folder'
    """
    if "://" not in location:
        return location
    return re.split("[?&]", _USER.sub("", _OPTIONS.sub("", location)))[0]


def uri_secrets(location: str) -> list[str]:
    """The parts of a URI that may be secret, as typed and as decoded.

    >>> sorted(set(uri_secrets("s3://key:a%2Fb@bucket/folder?region=eu-west-1&sig=xyz")))
    ['a%2Fb', 'a/b', 'key', 'xyz']
    """
    if "://" not in location:
        return []
    user = _USER.search(_OPTIONS.sub("", location))
    parts = user[0][:-1].split(":", 1) if user else []
    options = re.findall("[?&]([^=&]*)=([^&]*)", location)
    parts += [value for name, value in options if not name.startswith(_PLAIN_OPTIONS)]
    return parts + [unquote(part) for part in parts]


def describe(error: BaseException, secrets: Iterable[str]) -> str:
    """An error's message on one line, without the secrets.

    >>> describe(OSError("no access with hf_abc"), ["hf_abc"])
    'no access with ***'
    """
    message = str(error) or type(error).__name__
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, HIDDEN)
    # Parquet's errors quote bytes of the damaged file, which a terminal must not act on.
    return harmless(" ".join(message.split()))
