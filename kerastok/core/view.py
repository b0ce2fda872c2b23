"""A text with its tokens in colour, for notebooks and terminals."""

import html
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kerastok.core.terminal import escaped

# Light backgrounds under black text read well in light and dark themes. (xterm index, CSS)
_COLORS = ((153, "#afd7ff"), (223, "#ffd7af"), (157, "#afffaf"), (225, "#ffd7ff"), (229, "#ffffaf"))
_GREY = (252, "#d0d0d0")
_SYMBOLS = {" ": "·", "\n": "↵", "\t": "→"}
_MAX_HTML_CELLS = 5000  # a notebook that holds many more stops responding


class _Cell(NamedTuple):
    """A stretch of the text. Without ids, no token covers it; without text, it is a template's."""

    text: str
    ids: tuple[int, ...]
    name: str = ""

    def label(self) -> str:
        label = "".join(map(_visible, self.text or self.name)) or "∅"
        # A combining mark at the start would otherwise land on the cell before.
        return "◌" + label if unicodedata.category(label[0]).startswith("M") else label

    def id_label(self) -> str:
        return "+".join(map(str, self.ids))


class TokenView:
    """Shows each token's text above its id. Tokens that share a character share a cell.

    `starts` and `ends` count characters. `names` are the tokens as the vocabulary spells them,
    and stand for those that cover no text, such as a template's.

    >>> print(TokenView("a 茶", [7, 8, 9], [0, 1, 2], [1, 3, 3]))
    a ·茶
    7 8+9
    """

    def __init__(
        self,
        text: str,
        ids: Sequence[int],
        starts: Sequence[int],
        ends: Sequence[int],
        names: Sequence[str | None] | None = None,
    ) -> None:
        self.text = text
        self.ids, self.starts, self.ends = (list(map(int, row)) for row in (ids, starts, ends))
        spelled = [""] * len(self.ids) if names is None else [name or "" for name in names]
        self._cells = _cells(text, self.ids, self.starts, self.ends, spelled)

    def __repr__(self) -> str:
        return self.to_terminal(color=False)

    def to_terminal(self, color: bool = True, width: int = 80) -> str:
        """Pairs of lines, the text and then the ids, broken between cells to fit `width`."""
        blocks = []
        for line in _lines(self._painted(), width):
            labels, ids = [], []
            for label, id_label, paint in line:
                columns = max(_columns(label), len(id_label))
                shown = f"\x1b[38;5;16;48;5;{paint}m{label}\x1b[0m" if color and paint else label
                labels.append(shown + " " * (columns - _columns(label)))
                ids.append(id_label.ljust(columns))
            id_line = " ".join(ids).rstrip()
            id_line = f"\x1b[2m{id_line}\x1b[0m" if color else id_line
            blocks += [" ".join(labels).rstrip(" "), id_line]
        return "\n".join(blocks)

    def _repr_html_(self) -> str:
        parts = []
        for cell, paint in itertools.islice(self._painted(), _MAX_HTML_CELLS):
            style = f"background:{paint[1]};color:#000" if paint else "opacity:.6"
            parts.append(
                '<span style="display:inline-flex;flex-direction:column;align-items:center;'
                'vertical-align:top;margin:0 1px 4px 0">'
                f'<span style="{style};padding:0 2px;border-radius:3px;overflow-wrap:anywhere">'
                f"{html.escape(cell.label())}</span>"
                f'<span style="font-size:70%;opacity:.7;padding:0 2px">{cell.id_label()}</span>'
                "</span>" + "<br>" * ("\n" in cell.text)
            )
        if left_out := sum(len(cell.ids) for cell in self._cells[_MAX_HTML_CELLS:]):
            parts.append(f"<br>and {left_out:,} more tokens")
        # The two classes keep Jupyter from reading text between dollar signs as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" dir="ltr" '
            f'style="font-family:monospace;line-height:1.4">{"".join(parts)}</div>'
        )

    def _painted(self) -> Iterator[tuple[_Cell, tuple[int, str] | None]]:
        colors = itertools.cycle(_COLORS)
        for cell in self._cells:
            yield cell, None if not cell.ids else next(colors) if cell.text else _GREY


def _cells(
    text: str, ids: list[int], starts: list[int], ends: list[int], names: list[str]
) -> list[_Cell]:
    groups: list[tuple[int, int, list[int], str]] = []
    done = 0
    for id, start, end, name in zip(ids, starts, ends, names, strict=True):
        if not 0 <= start <= end <= len(text):
            raise ValueError(
                f"The span ({start}, {end}) doesn't fit a text of {len(text)} characters. "
                'Pass offsets with unit="char".'
            )
        if start < min(done, end):
            first, _, shared, name = groups.pop()
            shared.append(id)
            done = max(done, end)
            groups.append((first, done, shared, name))
            continue
        if start > done:
            groups.append((done, start, [], ""))
        groups.append((max(start, done), max(end, done), [id], name))
        done = max(done, end)
    if done < len(text):
        # What a template puts after the text, at (0, 0), comes after its uncovered end too.
        closing = sum(1 for _ in itertools.takewhile((0).__eq__, reversed(ends)))
        place = len(groups) - closing if done else (len(groups) + 1) // 2
        groups.insert(place, (done, len(text), [], ""))
    return [_Cell(text[start:end], tuple(ids), name) for start, end, ids, name in groups]


def _visible(character: str) -> str:
    return _SYMBOLS.get(character, character if character.isprintable() else escaped(character))


def _columns(label: str) -> int:
    return sum(
        0
        if unicodedata.category(character) in ("Mn", "Me")
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in label
    )


def _lines(
    cells: Iterator[tuple[_Cell, tuple[int, str] | None]], width: int
) -> Iterator[list[tuple[str, str, int | None]]]:
    line: list[tuple[str, str, int | None]] = []
    used = 0
    for cell, paint in cells:
        label, id_label = cell.label(), cell.id_label()
        columns = max(_columns(label), len(id_label))
        if line and used + columns > width:
            yield line
            line, used = [], 0
        line.append((label, id_label, paint[0] if paint else None))
        used += columns + 1
        if "\n" in cell.text:
            yield line
            line, used = [], 0
    if line:
        yield line
