"""The value of --tkn_tokenizer_args. No message here quotes it, since it may hold a token."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kerastok.dataset.redaction import HIDDEN

_SECRET = ("token", "use_auth_token")
# The last two choose between implementations in `transformers`; kerastok runs no model's code.
_PUBLIC = ("cache_dir", "revision", "split_special_tokens", "use_fast", "trust_remote_code")
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class TokenizerArguments:
    values: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, given: str | Mapping[str, Any] | None) -> "TokenizerArguments":
        """
        >>> TokenizerArguments.parse("cache_dir=hf, use_auth_token=hf_abc").public_text()
        'cache_dir=hf,use_auth_token=***'
        """
        if isinstance(given, str):
            pairs = [pair for pair in given.split(",") if pair.strip()]
            matches = [re.fullmatch(r"\s*(\w+)\s*=\s*([^=]*[^=\s])\s*", pair) for pair in pairs]
            if not all(matches):
                raise ValueError(
                    f"Tokenizer argument {matches.index(None) + 1} is not of the form key=value; "
                    "write them like cache_dir=hf,revision=main."
                )
            given = {match[1]: match[2] for match in matches if match}
        for name in given or ():
            if name not in _SECRET + _PUBLIC:
                shown = name if re.fullmatch("[a-z_]+", name) else HIDDEN
                raise ValueError(
                    f"The tokenizer argument {shown} is not one of {', '.join(_SECRET + _PUBLIC)}. "
                    "To change a tokenizer's options, save it with them and give its folder."
                )
        return cls({name: value for name, value in (given or {}).items() if value is not None})

    @property
    def split_special_tokens(self) -> bool:
        text = str(self.values.get("split_special_tokens", False)).lower()
        if text not in _BOOLEANS:
            raise ValueError("The tokenizer argument split_special_tokens must be true or false.")
        return _BOOLEANS[text]

    def hub_options(self) -> dict[str, Any]:
        token = self.values.get("token", self.values.get("use_auth_token"))
        if token is None:
            token = os.environ.get("HF_READ_ACCESS_TOKEN") or None  # data-prep-kit's variable
        return {
            "token": _BOOLEANS.get(str(token).lower(), token),
            "revision": self.values.get("revision"),
            "cache_dir": self.values.get("cache_dir"),
        }

    def public_text(self) -> str | None:
        shown = self.values | {name: HIDDEN for name in _SECRET if name in self.values}
        return ",".join(f"{name}={value}" for name, value in shown.items()) or None
