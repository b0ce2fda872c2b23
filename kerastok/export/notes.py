"""What a file will say about each input and output: its meaning, and the names of classes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from kerastok.export.checks import Case
from kerastok.export.metadata import Note, Notes
from kerastok.export.signature import Arrays

Labels = Iterable[str] | Mapping[str, Iterable[str]]

_MEANINGS = {
    "token_ids": "Token ids.",
    "padding_mask": "1 for a token, and 0 for padding.",
    "segment_ids": "Which text of the pair each token belongs to.",
    "starts": "Where each token starts in its text.",
    "ends": "Where each token ends in its text.",
}


def on(case: Case, labels: Labels | None) -> Notes:
    signature, (_, inputs, outputs) = case.signature, case.examples[0]
    classes = {} if labels is None else _by_output(labels, outputs)
    for name, names in classes.items():
        _check_fit(name, names, [example.outputs[name] for example in case.examples])

    def meaning(name: str, array: np.ndarray, padding: str, other: str) -> str:
        if array.dtype != object:
            return _MEANINGS.get(name, other)
        text = "UTF-8 bytes of one text" if array.size == 1 else "UTF-8 bytes, a row for each text"
        return f"{text}, padded with {padding}." if signature.pads(array.shape) else f"{text}."

    def on_output(name: str, array: np.ndarray) -> Note:
        if name not in classes:
            return Note(meaning(name, array, "0xFF", "An output of the model."))
        is_float = array.dtype.kind == "f"
        return Note("A score for each label." if is_float else "A label's index.", classes[name])

    return Notes(
        signature.description,
        {n: Note(meaning(n, a, "0 or 0xFF", "An input of the model.")) for n, a in inputs.items()},
        {name: on_output(name, array) for name, array in outputs.items()},
    )


def _by_output(labels: Labels, outputs: Arrays) -> dict[str, list[str]]:
    if isinstance(labels, Mapping):
        if strays := [name for name in labels if name not in outputs]:
            raise ValueError(
                f"labels names {strays[0]!r}, but the outputs are {list(outputs)}. Pass a list of "
                "the class names in the order of their indexes, or a dict of such lists by output."
            )
        return {name: _names(names) for name, names in labels.items()}
    names = _names(labels)
    scores = [
        n for n, a in outputs.items() if a.dtype.kind == "f" and a.shape[-1:] == (len(names),)
    ]
    chosen = scores or list(outputs)
    if len(chosen) > 1:
        raise ValueError(
            f"labels could be for any of the outputs {chosen}. Say which, as in "
            f"labels={{{chosen[0]!r}: names}}."
        )
    return {chosen[0]: names}


def _names(labels: Iterable[str]) -> list[str]:
    if isinstance(labels, str | bytes | set) or not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a list of class names, not a {type(labels).__name__}.")
    names = list(labels)
    for name in names or [""]:
        if not isinstance(name, str) or name.splitlines() != [name] or name.isspace():
            raise ValueError(f"Each of labels must be one line of text, not {name!r}.")
    return list(map(str, names))


def _check_fit(output: str, names: Sequence[str], arrays: list[np.ndarray]) -> None:
    count = f"labels has {len(names)} names, but the output {output!r}"
    for array in arrays:
        if array.dtype == object:
            raise ValueError(f"{count} is text.")
        if array.dtype.kind != "f":
            if (largest := array.max(initial=0)) >= len(names):
                raise ValueError(f"{count} gives the index {largest}.")
        elif (width := array.shape[-1] if array.ndim > 1 else 1) != len(names):
            raise ValueError(
                f"{count} has {width} score{'s' * (width != 1)}. Give a name for each score."
            )
