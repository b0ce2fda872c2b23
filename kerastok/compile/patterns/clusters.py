"""Extended grapheme clusters, as the expression in table 1b of Unicode's annex 29."""

from kerastok.compile import unicode
from kerastok.compile.patterns import sets
from kerastok.compile.patterns.tree import Choice, Node, One, Repeat, Sequence

_REGIONAL_INDICATOR = One((0x1F1E6, 0x1F200))


def _one(name: str) -> One:
    return One(tuple(unicode.set_bounds(f"grapheme_{name}").tolist()))


def _then(*parts: Node) -> Node:
    return Sequence(parts)


def _any(node: Node) -> Node:
    return Repeat(node, 0, None)


def _some(node: Node) -> Node:
    return Repeat(node, 1, None)


def cluster() -> Node:
    leading, vowel, trailing = _one("l"), _one("v"), _one("t")
    nucleus = Choice((_some(vowel), _then(_one("lv"), _any(vowel)), _one("lvt")))
    pictograph, consonant, control = _one("pictographic"), _one("consonant"), _one("control")
    conjunct_marks = _any(_one("conjunct_mark"))
    cores = (
        _then(_any(leading), nucleus, _any(trailing)),
        _some(leading),
        _some(trailing),
        _then(_REGIONAL_INDICATOR, _REGIONAL_INDICATOR),
        _then(pictograph, _any(_then(_any(_one("extend")), _one("joiner"), pictograph))),
        _then(consonant, _some(_then(conjunct_marks, _one("linker"), conjunct_marks, consonant))),
        One(sets.complement(control.characters)),
    )
    line_break = _then(One(sets.single("\r")), One(sets.single("\n")))
    text = _then(_any(_one("prepend")), Choice(cores), _any(_one("mark")))
    return Choice((line_break, control, text))
