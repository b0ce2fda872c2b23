"""What the files beside a tokenizer say, read as `transformers` 4.57 reads them."""

import dataclasses
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from kerastok.definition import AddedToken
from kerastok.errors import UnsupportedError
from kerastok.formats import adjust
from kerastok.formats.fields import Fields, check, check_id, wrong
from kerastok.formats.huggingface import classes, read_token

NAMES = [f"{name}_token" for name in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
ADDITIONAL = "additional_special_tokens"

# A token that is given as text alone leaves a known token's flags as they are.
Token = AddedToken | str


@dataclasses.dataclass(frozen=True)
class Settings:
    """`family` is a key of `classes.CLASSES`, or empty if the folder names no class.

    `stored` is the tokenizer.json, with no fields if there is none. `numbered` has the tokens that
    the folder lists with their ids.
    """

    family: str
    config: Fields
    stored: Fields
    numbered: dict[int, AddedToken]

    @staticmethod
    def read(read_json: Callable[[str], Fields], stored: Fields) -> "Settings":
        """`read_json` gives a file of the folder by name, with no fields if it is absent."""
        config = read_json("tokenizer_config.json")
        family = _family(config, read_json)
        if "added_tokens_decoder" in config:
            entries = config.child("added_tokens_decoder")
            for key in entries.values:
                if not re.fullmatch("[0-9]{1,10}", key):
                    raise wrong(f"A key of {entries.where}", "an id", key)
            numbered = {int(key): read_token(entries.child(key)) for key in entries.values}
            return Settings(family, config, stored, numbered)

        older = read_json("special_tokens_map.json")
        lists = [file.get(ADDITIONAL, list, default=None) for file in (config, older)]
        config = Fields(config.values | older.values, config.where)
        if lists[0]:
            config.values[ADDITIONAL] = lists[0] + [t for t in lists[1] or [] if t not in lists[0]]
        special = set(map(text_of, Settings("", config, stored, {}).special_tokens()))
        ids = read_json("added_tokens.json")
        numbered = {
            check_id(id, ids.path(text)): read_token(Fields({"content": text}), text in special)
            for text, id in ids.values.items()
        }
        numbered |= {t.id("id"): read_token(t) for t in stored.children("added_tokens", [])}
        return Settings(family, config, stored, numbered)

    @property
    def tokenizer_class(self) -> classes.TokenizerClass:
        return classes.CLASSES.get(self.family, classes.CLASSES["pretrained"])

    def sets_stored_aside(self) -> bool:
        """Whether `transformers` converts the other files, though there is a tokenizer.json."""
        config = self.config
        if self.tokenizer_class.converter in ("llama", "t5") and "add_prefix_space" in config:
            return True
        own, names = self.tokenizer_class.tokens, ("pad_token", "eos_token", "unk_token")
        if self.family == "pegasus" and any(self.text(name) != own[name] for name in names):
            return True
        no_file = config.values.get("tokenizer_file", "") is None
        return bool(self.family) and (no_file or config.flag("from_slow", False))

    def without_stored(self) -> "Settings":
        """A class that sets a tokenizer.json aside converts with its own add_prefix_space: null."""
        takes_null = self.stored.values and self.tokenizer_class.converter in ("llama", "t5")
        values = ({"add_prefix_space": None} if takes_null else {}) | self.config.values
        return Settings(self.family, Fields(values, self.config.where), Fields({}), self.numbered)

    @cached_property
    def named(self) -> dict[str, Token]:
        """Tokens such as "mask_token". A null in the config takes the class's own away."""
        padding = {"pad_token": self.stored.child("padding", {}).text("pad_token", None)}
        values = (padding if self.family else {}) | {**self.tokenizer_class.tokens}
        values |= self.config.values
        stated = (name for name in NAMES if values.get(name) not in (None, ""))
        return {name: self._token(values[name], name) for name in stated}

    @cached_property
    def extra(self) -> dict[str, Token]:
        """Tokens that a model names itself, such as Gemma 3's "boi_token"."""
        key = "extra_special_tokens"
        stated = self.config.get(key, dict, list, default={})
        if isinstance(stated, list):  # as `transformers` 5 writes the additional ones
            return {}
        return {name: self._token(value, key) for name, value in stated.items()}

    @cached_property
    def additional(self) -> list[Token]:
        own = self.tokenizer_class
        stated = self.config.get(ADDITIONAL, list, default=None)
        if isinstance(newer := self.config.values.get("extra_special_tokens"), list):
            stated = [*(stated or []), *newer]
        tokens = [
            self._token(v, ADDITIONAL) for v in (own.additional if stated is None else stated)
        ]
        if own.converter == "t5" and not any("<extra_id_" in text_of(token) for token in tokens):
            tokens += [f"<extra_id_{n}>" for n in range(self.count("extra_ids", 100))]
        if self.family == "pegasus":
            sentence = self.config.values.get("mask_token_sent", "<mask_1>")
            if sentence and sentence not in map(text_of, tokens):
                tokens.insert(0, self._token(sentence, "mask_token_sent"))
            end = self.count("offset", 103)
            numbers = range(2, end) if stated is None else range(len(tokens), end - 1)
            tokens += [f"<unk_{n}>" for n in numbers]
        first = self.family == "mbart"
        return [*own.always_added, *tokens] if first else [*tokens, *own.always_added]

    def special_tokens(self) -> list[Token]:
        """In the order in which new ones get their ids."""
        return [*self.named.values(), *self.additional, *self.extra.values()]

    def text(self, name: str) -> str | None:
        return text_of(self.named[name]) if name in self.named else None

    def count(self, key: str, default: int) -> int:
        return self.config.id(key) if key in self.config else default

    def _token(self, value: Any, key: str) -> Token:
        where = self.config.path(key)
        if isinstance(check(value, where, str, dict), dict):
            return read_token(Fields(value, where), special=True)
        if key == "mask_token" and self.tokenizer_class.mask_takes_space:
            return AddedToken(value, adjust.NO_ID, lstrip=True)
        return value


def text_of(token: Token) -> str:
    return token if isinstance(token, str) else token.text


def _family(config: Fields, read_json: Callable[[str], Fields]) -> str:
    model = config if "tokenizer_class" in config else read_json("config.json")
    if name := model.text("tokenizer_class", ""):
        family = re.sub("Tokenizer(Fast)?$", "", name).lower()
    else:
        name = model.text("model_type", "")
        family = classes.of_model_type(name)
    # `transformers` 5 writes this name for a tokenizer.json that is taken as it is.
    if family not in ("", "tokenizersbackend", *classes.CLASSES):
        raise in_code(f"The tokenizer of {name[:60]!r}")
    return family


def in_code(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} is not supported: its rules are in `transformers`' code. If a tokenizer.json "
        "holds them all, as one from save_pretrained may, give that file's own path."
    )
