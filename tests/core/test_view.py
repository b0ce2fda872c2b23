"""The token view, as HTML and on a terminal."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given

from kerastok.core.view import TokenView
from tests import data
from tests.layers import helpers

COLOR = re.compile("\x1b\\[[0-9;]*m")


class Page(HTMLParser):
    def __init__(self, view):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(view._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def by_character(text):
    return TokenView(text, range(len(text)), range(len(text)), range(1, len(text) + 1))


def test_markup_stays_text():
    text = "<script>alert('&lt;')</script>"
    page = Page(TokenView(text, [1, 2], [0, 0], [0, len(text)], ['<img src="x">', None]))
    assert page.tags == {"div", "span"}
    assert page.texts == ['<img·src="x">', "1", text, "2"]


@given(data.texts(["\x1b[2J", "\x9b", "\u202e", "\x7f"]))
def test_nothing_unprintable_is_drawn(text):
    view = by_character(text)
    assert all(line.isprintable() for line in repr(view).split("\n"))
    assert COLOR.sub("", view.to_terminal()) == repr(view)
    assert "".join(Page(view).texts).isprintable()


def test_whitespace_and_controls_are_visible():
    view = TokenView("a \t\n\x1b\u0301", [1, 2, 3, 4], [0, 1, 4, 5], [1, 4, 5, 6])
    assert repr(view).splitlines() == ["a ·→↵", "1 2", "\\x1b ◌\u0301", "3    4"]


def test_tokens_that_share_characters_share_a_cell():
    view = TokenView("茶茶a", [1, 2, 3, 4], [0, 0, 1, 2], [1, 2, 2, 3])
    assert repr(view).splitlines() == ["茶茶  a", "1+2+3 4"]


@pytest.mark.parametrize(
    ("text", "starts", "ends", "drawn"),
    [
        (" a b ", [0, 1, 3, 0], [0, 2, 4, 0], "<s> · a · b · </s>"),
        (" ", [0, 0], [0, 0], "<s> · </s>"),
        ("", [0, 0], [0, 0], "<s> </s>"),
    ],
)
def test_the_template_stands_around_all_the_text(text, starts, ends, drawn):
    names = ["<s>", *"x" * (len(starts) - 2), "</s>"]
    view = TokenView(text, range(len(starts)), starts, ends, names)
    assert repr(view).splitlines()[0] == drawn


def test_lines_fit_the_width():
    lines = by_character("茶" * 12).to_terminal(color=False, width=17).splitlines()
    assert lines == [
        "茶 茶 茶 茶 茶 茶",
        "0  1  2  3  4  5",
        "茶 茶 茶 茶 茶 茶",
        "6  7  8  9  10 11",
    ]


def test_a_long_page_says_what_it_leaves_out():
    assert Page(by_character("a" * 5002)).texts[-1] == "and 2 more tokens"


def test_byte_offsets_are_refused():
    with pytest.raises(ValueError, match='unit="char"'):
        TokenView("é", [1], [0], [2])


def test_a_layer_shows_its_tokens(engine):
    assert repr(helpers.layer("bert", engine).show("Café teapot")).splitlines() == [
        "[CLS] Café · tea pot [SEP]",
        "2     10     5   6   3",
    ]
