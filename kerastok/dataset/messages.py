"""Words for messages and metadata, with no access token or credential in them."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

import pyarrow as pa

from kerastok.core.terminal import harmless

HIDDEN = "***"

# A password may hold a "/" that its owner forgot to escape.
_USER = re.compile(r"(?<=://)(?:[^/]*:.*|[^/]*)@")
_OPTIONS = re.compile(r"\?\w+=.*")
# The short names are the terms of an Azure SAS token, whose secret is its "sig".
_PLAIN_OPTION = re.compile(
    r"region|scheme|endpoint_override|allow_\w+|anonymous|enable_tls|\w+_authority|"
    r"retry_limit_seconds|s[vsrpte]|srt|spr"
)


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
    parts += [value for name, value in options if not _PLAIN_OPTION.fullmatch(name)]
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


def some(names: Iterable[str]) -> str:
    """Names for a message.

    >>> print(some("abcdefg"))
    'a', 'b', 'c', 'd', 'e' and 2 more
    """
    shown = [repr(name) for name in names]
    return ", ".join(shown[:5]) + (f" and {len(shown) - 5:,} more" if shown[5:] else "")


@contextlib.contextmanager
def naming_errors(action: str, secrets: Iterable[str]) -> Iterator[None]:
    """Turns a failure of the storage into "Can't <action>: <cause>"."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise OSError(f"Can't {action}: {describe(error, secrets)}") from None
