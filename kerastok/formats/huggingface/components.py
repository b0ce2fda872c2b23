"""What the components of a tokenizer.json have in common: a type, and sequences."""

from collections.abc import Iterator, Mapping

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.definition import Pattern
from kerastok.errors import UnsupportedError
from kerastok.formats.fields import Fields


def refuse(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} is not supported, as kerastok can't reproduce it exactly. "
        "The `tokenizers` library runs this tokenizer."
    )


def components(
    document: Fields, key: str, list_key: str, types_by_field: Mapping[str, str]
) -> list[tuple[str, Fields]]:
    """The stage's components with their types, in order, with sequences flattened.

    Old files name no types. There the first field of `types_by_field` that is present tells it.
    """

    def walk(component: Fields) -> Iterator[tuple[str, Fields]]:
        name = component_type(component, {list_key: "Sequence", **types_by_field})
        if name == "Sequence":
            for child in component.children(list_key):
                yield from walk(child)
        else:
            yield name, component

    found = list(walk(document.child(key))) if key in document else []
    check_limit(f"The number of steps in the {key}", len(found), limits.MAX_STEPS)
    return found


def component_type(component: Fields, types_by_field: Mapping[str, str]) -> str:
    implied = [name for field, name in types_by_field.items() if field in component]
    return component.text("type", *implied[:1])


def read_pattern(component: Fields) -> Pattern:
    pattern = component.child("pattern")
    if "Regex" in pattern:
        return Pattern(pattern.text("Regex"), "oniguruma")
    return Pattern(pattern.text("String"), "literal")
