"""What the layers that can learn their vocabulary have in common."""

from collections.abc import Iterable
from typing import Any

from kerastok.arguments import check_count
from kerastok.definition import Definition
from kerastok.formats import families
from kerastok.layers import inputs
from kerastok.layers.tokenizer import Tokenizer


class LearnableTokenizer(Tokenizer):
    """`options` are the layer's own arguments, which shape the definition that it learns."""

    def __init__(self, definition: Definition | None, options: dict[str, Any], **kwargs: Any):
        super().__init__(definition, **kwargs)
        self._options = options

    def adapt(self, data: Any, vocabulary_size: int, verbose: bool = True) -> None:
        """Learns at most `vocabulary_size` tokens, special ones included.

        `data` is a dataset of strings (batched or not), a tensor, an array or an iterable.
        """
        if self._ready is not None:
            raise ValueError(
                f"The layer {self.name!r} already has a vocabulary, which models may depend on. "
                f"To learn another, adapt a new {type(self).__name__}()."
            )
        check_count("vocabulary_size", vocabulary_size, 1)
        if isinstance(data, str | bytes):
            raise TypeError(
                "data must be a collection of texts, not one string. "
                "For a file, pass tf.data.TextLineDataset(path)."
            )
        self._define(self._learn(inputs.iterate_texts(data), int(vocabulary_size), bool(verbose)))

    def _learn(self, texts: Iterable[str], size: int, verbose: bool) -> Definition:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        options = {
            name: list(value) if isinstance(value, list) else value  # not Keras's tracked list
            for name, value in self._options.items()
        }
        return super().get_config() | options


def token_list(tokens: Iterable[str] | None, argument: str) -> list[str] | None:
    return None if tokens is None else families.token_list(tokens, argument)
