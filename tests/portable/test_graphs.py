"""The engine inside functions, datasets and SavedModels."""

import numpy as np
import pytest
import tensorflow as tf

from kerastok import definition as d
from kerastok.compile import Compiled
from kerastok.graph.portable import PortableEngine, reading, texts
from kerastok.graph.portable.double_array import place
from kerastok.kernel.layout import Layout
from tests.portable.support import byte_texts, rows, untraced

FILLER = tuple(f"z{number}" for number in range(30_000))
WORDS = d.Definition(
    d.WordPiece(("[UNK]", "tea", "##s", None, *FILLER), 0), decoder=(d.DecodeWordPiece(),)
)


@pytest.fixture(scope="module")
def portable():
    return PortableEngine(Compiled(WORDS))


def test_first_use_may_be_inside_a_dataset():
    portable = PortableEngine(Compiled(WORDS))
    dataset = tf.data.Dataset.from_tensor_slices(["teas", "", "cup"]).batch(2)
    ids = dataset.map(lambda texts: portable.tokenize(texts, template=True).ids)
    assert [batch.tolist() for batch in ids.as_numpy_iterator()] == [[1, 2], [0]]
    assert portable.tokenize(["tea"], template=True).ids.numpy().tolist() == [1]


def test_a_saved_model_holds_the_tables_once(portable, tmp_path):
    def saved(units):
        module, folder = tf.Module(), tmp_path / str(len(units))
        module.tokenize = tf.function(
            lambda texts: [portable.tokenize(texts, template=True, unit=u).ids for u in units],
            input_signature=[tf.TensorSpec([None], tf.string)],
            autograph=False,
        )
        tf.saved_model.save(module, folder)
        return folder

    one, two = saved([None]), saved([None, "char"])
    sizes = [(folder / "saved_model.pb").stat().st_size for folder in (one, two)]
    assert sizes[1] < 1.5 * sizes[0]
    found = tf.saved_model.load(two).tokenize(["teas", "z7"])
    assert [ids.numpy().tolist() for ids in found] == [[1, 2, 11]] * 2


@pytest.mark.parametrize("bad", [-1, 3, 30_004, 2**31 - 1, 2**32 + 1])
def test_a_bad_id_is_named(portable, bad):
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"detokenize the id\W+{bad}\b"):
        portable.detokenize([1, bad, -7], [0, 3], skip_special_tokens=False)
    assert portable.detokenize([1, bad, -100], [0, 3], skip_special_tokens=True) == b"tea"


@pytest.mark.parametrize("form", [list, byte_texts])
@pytest.mark.parametrize(("unit", "size"), [("byte", 3), ("char", 2)])
def test_the_prefix_joins_a_text_and_not_its_pair(form, unit, size):
    spaces = (d.Split(d.Pattern("whitespace", "class"), "removed"),)
    model = d.WordPiece(("?", "tea", "##s", "é", "s"), 0)
    engine = PortableEngine(Compiled(d.Definition(model, splitter=spaces, prefix="é tea")))
    layout = Layout((d.TextSlot(0), d.TextSlot(1)), 6, 0)
    with untraced():
        tokens = engine.tokenize(form(["s é", ""]), template=True, unit=unit)
        paired = engine.encode([form(["s"]), form(["s"])], layout, ["token_ids"])
    assert rows(tokens) == [[3, 1, 2, 3], [3, 1]]
    assert rows(tokens, "starts") == [[0, 0, 0, 2], [0, 0]]
    assert rows(tokens, "ends") == [[0, 0, 1, size + 1], [0, 0]]
    assert rows(tokens, "words") == [[0, 1, 1, 2], [0, 1]]
    assert paired["token_ids"].numpy().tolist() == [[3, 1, 2, 4, 0, 0]]


@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize("density", [0.002, 0.1, 1.0])
def test_every_cell_of_a_double_array_gets_its_own_slot(density, distinct):
    rows, columns = np.nonzero(np.random.RandomState(0).rand(100, 300) < density)
    bases, size = place(rows, columns, 100, 300, distinct)
    assert len(set((bases[rows] ^ columns).tolist()) - {0, 1}) == len(rows)
    assert (bases[:, None] ^ np.arange(300)).max() < size
    if distinct:
        assert len(set(bases[rows].tolist()) - {0}) == len(set(rows.tolist()))


def test_many_short_texts_pass_the_limit_too(monkeypatch):
    for module in (reading, texts):
        monkeypatch.setattr(module, "MAX_TEXT_BYTES", 100)
    spaces = (d.Split(d.Pattern("whitespace", "class"), "removed"),)
    engine = PortableEngine(Compiled(d.Definition(d.WordPiece(("?", "tea"), 0), splitter=spaces)))
    with untraced():
        assert rows(engine.tokenize(["tea"] * 25, template=False)) == [[1]] * 25
        with pytest.raises(tf.errors.InvalidArgumentError, match="smaller batches"):
            engine.tokenize(["tea"] * 26, template=False)
