import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok import limits
from kerastok.compile import patterns
from kerastok.definition import Pattern
from kerastok.errors import UnsupportedError

EITHER = [
    ("", "empty string"),
    ("a*", "empty string"),
    ("a|(?=b)", "empty string"),
    ("(?:a*)+b", "repeats what can be empty"),
    (r"(a)\1", r"the escape '\\\\1'"),
    (r"\X", "the escape"),
    (r"\p{Klingon}", "Klingon"),
    ("(?<=ab)c", "lookbehind"),
    ("(?x)a", "flag"),
    ("a(?i)b", r"the group '\(\?i\)'"),
    ("a**", "the quantifier"),
    ("a{3,2}", "reversed count"),
    ("[a--b]", "class operator"),
    ("[b-a]", "the range 'b-a'"),
    ("[a", "ends inside"),
    ("(a", "never closed"),
    ("a)", "closes no group"),
    (r"\x{110000}", "code point"),
    ("a" * (limits.MAX_PATTERN_LENGTH + 1), "longer than"),
    ("(" * 5000 + "a" + ")" * 5000, "nested"),
    ("[" * 5000 + "a" + "]" * 5000, "nested"),
    ("((a{999}){999}){999}", "steps"),
    ("a{1000}", "states"),
    ("[ab]{24}a", "states"),
    ("|".join(chr(0x4E00 + i) * 2 for i in range(600)), "classes"),
]
ONE_SYNTAX = [
    ("oniguruma", "(?i:ss)", "multi-character case fold"),
    ("oniguruma", "(?i:ß)", "multi-character case fold"),
    ("oniguruma", r"(?i:[\p{L}])", "multi-character case fold"),
    ("oniguruma", r"[^[^²]&&[^\d\D]A]", "nested negated class"),
    ("oniguruma", r"\xe9", "the escape"),
    ("oniguruma", "a{1,2}" + "+" * 5000, "quantifier"),
    ("oniguruma", "a{1}" + "+" * 5000, "quantifier"),
    ("rust", r"\<a", "the escape"),
    ("rust", "a+b?a+", "two like loops"),
    ("rust", "(?:a+(?:ba+)?)+", "two like loops"),
    ("rust", "a+a|a+b", "start alike"),
    ("literal", "", "empty string"),
    ("class", "vowels", "no character set named 'vowels'"),
]
CASES = [(syntax, *case) for syntax in ("oniguruma", "rust") for case in EITHER] + ONE_SYNTAX


@pytest.mark.parametrize(("syntax", "source", "cause"), CASES, ids=lambda value: ascii(value[:16]))
def test_refused_by_name(syntax, source, cause):
    with pytest.raises(UnsupportedError, match=cause) as error:
        patterns.matcher(Pattern(source, syntax))
    assert len(str(error.value)) < 400


@settings(max_examples=400)
@given(st.text(r"ab()[]{}?*+|\^$-&:<=!>,1ipx", max_size=10), st.sampled_from(["oniguruma", "rust"]))
def test_any_source_compiles_or_is_refused(source, syntax):
    try:
        automaton = patterns.matcher(Pattern(source, syntax))
    except UnsupportedError as error:
        assert repr(source) in str(error)
    else:
        assert automaton.forward.shape == (len(automaton.marks), len(automaton.backward))
