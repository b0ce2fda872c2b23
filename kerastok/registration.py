"""Lets Keras open saved layers after a plain `import kerastok`, which imports no Keras itself.

Keras gets stand-ins, not the classes: TensorFlow imports Keras, so Keras may finish loading while
TensorFlow and our own modules are only half imported.
"""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

PACKAGE = "kerastok"
LAYER_NAMES = (
    "BertTokenizer",
    "BytePairTokenizer",
    "Detokenizer",
    "Embedding",
    "FastBertTokenizer",
    "GPT2Tokenizer",
    "RobertaTokenizer",
    "Tokenizer",
    "WordPieceTokenizer",
)


def register_when_keras_loads() -> None:
    if "keras" in sys.modules:
        _register(sys.modules["keras"])
    else:
        sys.meta_path.insert(0, _KerasWatcher())


@dataclass(frozen=True)
class _StandIn:
    """Holds a layer's place in Keras's registry until `kerastok.layers` is imported."""

    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module("kerastok.layers"), self.name).from_config(config)


def _register(keras: ModuleType) -> None:
    for name in (*LAYER_NAMES, "KerasHubTokenizer", "PaddingMask"):
        keras.saving.get_custom_objects().setdefault(f"{PACKAGE}>{name}", _StandIn(name))


class _KerasWatcher:
    """An import hook that leaves finding Keras to the others, and registers once it has run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "keras":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None:
            spec.loader = _RegisteringLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _RegisteringLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, keras: Any) -> None:
        keras.__loader__ = keras.__spec__.loader = self._loader
        self._loader.exec_module(keras)
        _register(keras)
