"""Turns what users pass into flat texts or ids and their axes, or says what was expected."""

import array
import itertools
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kerastok.core.ragged import Axes, Ragged, splits_of
from kerastok.kernel import PackedTexts, Texts

_SURROGATE = re.compile("[\ud800-\udfff]")
_Complaint = Callable[[str], Exception]


def flat_texts(texts: Any, name: str = "texts") -> tuple[Texts, Axes]:
    r"""A string, or nested lists, a NumPy array or an Arrow array of them.

    >>> flat_texts([["a", "b\ud800"], ["c", "d"]])
    (['a', 'b�', 'c', 'd'], (2, 2))
    """
    if type(texts).__module__.startswith("pyarrow") and hasattr(texts, "null_count"):
        return _arrow_texts(texts, name)
    items, axes = _flatten(texts, lambda found: wrong_texts(name, found))
    for item in items:
        if not isinstance(item, str | bytes):
            raise wrong_texts(name, describe(item))
    return [well_formed(item) for item in items], axes


def on_flat_texts(method: Any, texts: Any, *arguments: Any, pairs: Any = None) -> tuple[Any, Axes]:
    """What `method` gives for the texts, and any `pairs`, as flat lists; and the batch's axes."""
    # Looking at each text takes long in Python, so the commonest inputs are tried as they are.
    try:
        if pairs is None:
            if type(texts) is list:
                return method(texts, *arguments), (len(texts),)
            if type(texts) is str:
                return method([texts], *arguments), ()
        elif type(texts) is type(pairs) is list and len(texts) == len(pairs):
            return method(texts, *arguments, pairs=pairs), (len(texts),)
        elif type(texts) is type(pairs) is str:
            return method([texts], *arguments, pairs=[pairs]), ()
    except (TypeError, UnicodeEncodeError):
        pass
    texts, axes = flat_texts(texts)
    if pairs is None:
        return method(texts, *arguments), axes
    pairs, pair_axes = flat_texts(pairs, "pairs")
    check_paired(axes, pair_axes)
    return method(texts, *arguments, pairs=pairs), axes


def check_paired(axes: Axes, pair_axes: Axes) -> None:
    if len(axes) != len(pair_axes) or not all(map(np.array_equal, axes, pair_axes)):
        raise ValueError(f"pairs must have the shape of texts, {axes}, not {pair_axes}.")


def well_formed(text: Any) -> Any:
    """A string with U+FFFD for each lone surrogate, which UTF-8 can't hold. Bytes stay."""
    return text if isinstance(text, bytes) or text.isascii() else _SURROGATE.sub("\ufffd", text)


def wrong_texts(name: str, found: str) -> TypeError:
    message = f"{name} must be a string, or a list, array or tensor of strings, but got {found}."
    if name == "pairs":
        message += (
            " To map a dataset with labels, use dataset.map(lambda text, label: "
            '(tokenizer(text, fields=["token_ids", "padding_mask"]), label)).'
        )
    return TypeError(message)


def wrong_ids(found: str) -> TypeError:
    return TypeError(f"ids must be a list, array or tensor of integers, but got {found}.")


def describe(value: Any) -> str:
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def flat_ids(ids: Any) -> tuple[np.ndarray, Axes]:
    """
    >>> flat_ids([[5, 6], [8]])
    (array([5, 6, 8]), (2, array([0, 2, 3])))
    """
    if type(ids) is list and ids:
        try:
            return _listed_ids(ids)
        except (TypeError, OverflowError):
            pass  # what follows takes other nestings, and names what is wrong
    values, axes = _flat_numbers(ids, wrong_ids)
    if values.size == 0:
        return values.astype(np.int64), axes
    if values.dtype.kind not in "iu":
        items = values.tolist()
        stray = next((item for item in items if type(item) is not int), None)
        if all(type(item) is int for item in items):
            raise ValueError(f"No token has the id {max(items, key=abs)}: it is not even an int64.")
        raise wrong_ids(describe(stray))
    return values, axes


def _listed_ids(ids: list[Any]) -> tuple[np.ndarray, Axes]:
    """A list of integers, or of such lists. `array` reads them several times as fast as NumPy."""
    if type(ids[0]) is not list:
        return np.frombuffer(array.array("q", ids), np.int64), (len(ids),)
    values = array.array("q")
    for row in ids:
        values.fromlist(row)
    return np.frombuffer(values, np.int64), (len(ids), _axis_of(ids))


def _axis_of(rows: list[Any]) -> int | np.ndarray:
    lengths = list(map(len, rows))
    return lengths[0] if len(set(lengths)) == 1 else splits_of(lengths)


def flat_mask(mask: Any, count: int) -> np.ndarray:
    """A flag for each of `count` ids. One flag stands for all."""
    values, axes = _flat_numbers(mask, lambda found: TypeError(f"mask can't hold {found}."))
    if axes and values.size != count:
        raise ValueError("mask must have the shape of the ids.")
    return np.broadcast_to(values.astype(bool), count)


def iterate_texts(data: Any) -> Iterator[str]:
    """Every text of an array or of iterables, nested to any depth."""
    if isinstance(data, str):
        yield well_formed(data)
    elif isinstance(data, bytes):
        yield data.decode("utf-8", "replace")
    elif hasattr(data, "columns"):  # iterating over a table gives its columns or their names
        raise TypeError('data is a table. Pass its column of texts, as in table["text"].')
    elif hasattr(data, "__array__"):
        yield from iterate_texts(_plain(np.asarray(data).ravel()))
    elif isinstance(data, Iterable) and not isinstance(data, Mapping):
        for item in data:
            yield from iterate_texts(item)
    else:
        raise TypeError(f"data must hold only strings, but has {describe(data)}.")


def _flat_numbers(nested: Any, wrong: _Complaint) -> tuple[np.ndarray, Axes]:
    if isinstance(nested, Ragged):
        values, (_, *inner) = _flat_numbers(nested.values, wrong)
        return values, (len(nested), nested.row_splits, *inner)
    if hasattr(nested, "__array__") and (column := np.asarray(nested)).dtype != object:
        return column.ravel(), column.shape
    items, axes = _flatten(nested, wrong)
    return np.array(items, None if items else np.int64), axes


def _flatten(nested: Any, wrong: _Complaint) -> tuple[list[Any], Axes]:
    """Takes away one level of nesting at a time."""
    if isinstance(nested, np.ndarray) and nested.size == 0:
        return [], nested.shape
    items, axes = [nested], []
    while items:
        if not (kinds := set(map(type, items))) <= {list, str, bytes, int}:
            items = list(map(_plain, items))
            kinds = set(map(type, items))
        if list not in kinds:
            break
        if len(kinds) > 1:
            stray = next(item for item in items if not isinstance(item, list))
            if isinstance(stray, str | bytes | int):
                raise ValueError(f"All values must have the same nesting depth: {describe(stray)}.")
            raise wrong(describe(stray))
        axes.append(_axis_of(items))
        items = items[0] if len(items) == 1 else list(itertools.chain.from_iterable(items))
    return items, tuple(axes)


def _plain(value: Any) -> Any:
    """A list for any sequence or array, and Python's own value for a scalar."""
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, Ragged):
        return value.to_list()
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    return list(value) if isinstance(value, Sequence) else value


def _arrow_texts(column: Any, name: str) -> tuple[PackedTexts, Axes]:
    """The array's own bytes, unless it is in chunks that must be joined."""
    import pyarrow as pa

    axes: list[int | np.ndarray] = [len(column)]
    while not column.null_count and hasattr(column.type, "value_field"):  # a list of any kind
        import pyarrow.compute as pc

        axes.append(splits_of(pc.list_value_length(column).to_numpy()))
        column = pc.list_flatten(column)
    if column.null_count:
        raise wrong_texts(name, 'an Arrow array with nulls. Fill them first: fill_null("")')
    try:
        column = column.cast(pa.large_binary())
    except pa.ArrowNotImplementedError:
        raise wrong_texts(name, f"an Arrow array of {column.type}") from None
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets or bytes(8), np.int64)[column.offset :][: len(column) + 1]
    return PackedTexts(np.frombuffer(data or b"", np.uint8), bounds), tuple(axes)
