import warnings

import pytest
import tensorflow as tf

import kerastok
from kerastok import kernel
from kerastok.core import options
from tests.layers.helpers import PIECES, layer


@pytest.fixture
def no_kernel(monkeypatch):
    monkeypatch.setattr(kernel, "available", lambda: False)
    options._announce_fallback.cache_clear()


def test_auto_takes_the_kernel():
    assert layer("bert").engine == "native"


def test_the_engine_that_is_asked_for_runs(engine):
    traced = tf.function(layer("bert", engine)).get_concrete_function(
        tf.TensorSpec([None], "string")
    )
    operations = [operation.type for operation in traced.graph.get_operations()]
    assert ("KerastokTokenize" in operations) == (engine == "native")


def test_without_a_kernel_auto_says_so_once(no_kernel):
    with warnings.catch_warnings(record=True, action="always") as caught:
        engines = [kerastok.BertTokenizer(PIECES).engine for _ in range(2)]
    assert engines == ["portable", "portable"]
    assert ["Using the portable engine" in str(warning.message) for warning in caught] == [True]


def test_without_a_kernel_native_is_an_error(no_kernel):
    with pytest.raises(RuntimeError, match=r"reinstall with a C\+\+ compiler"):
        kerastok.BertTokenizer(PIECES, engine="native")


def test_a_native_config_opens_without_a_kernel(request):
    config = layer("bert", "native").get_config()
    request.getfixturevalue("no_kernel")
    with pytest.warns(UserWarning, match="portable engine"):
        assert kerastok.BertTokenizer.from_config(config).engine == "portable"
