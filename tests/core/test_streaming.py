"""Streaming decode gives exactly what decoding all ids at once gives."""

import functools

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok import definition as d
from kerastok import formats
from kerastok.compile import Compiled
from kerastok.core.streaming import DecodeStream
from kerastok.definition.alphabet import spell
from kerastok.kernel import Kernel
from tests import data
from tests.layers import helpers

BYTES = b" A\xc3\xa9\xe8\x8c\xb6\xf0\x9f\x98\x80\xed\xa0\xff\xe0"
TOKENS = (
    *["<s>", "tea", "▁tea", "▁", "▁▁", "##s", "##", ".", " ", "'s", "pot</w>", "</w>", "茶", None],
    *(f"<0x{byte:02X}>" for byte in BYTES),
    *(spell(bytes([byte])) for byte in BYTES if byte != 0x41),
    *[spell(b"\xb6 \xe8"), spell(b"\xf0\x9f")],
)
SPACES = d.DecodeReplace("▁", " ")
DECODERS = {
    "none": (),
    "spaced": (d.DecodeSpaced(),),
    "byte level": (d.DecodeByteLevel(),),
    "wordpiece": (d.DecodeWordPiece(),),
    "metaspace": (d.DecodeMetaspace(),),
    "metaspace bytes": (d.DecodeMetaspace(), d.DecodeByteFallback()),
    "suffix": (d.DecodeSuffix(),),
    "suffix byte level": (d.DecodeSuffix(), d.DecodeByteLevel()),
    "suffix bytes": (d.DecodeSuffix(), d.DecodeByteFallback()),
    "llama": (SPACES, d.DecodeByteFallback(), d.DecodeFuse(), d.DecodeStrip(" ", 1, 0)),
    "sentencepiece": (d.DecodeSentencePiece(((0, ""),), True, True, False),),
    "sentencepiece stripping": (d.DecodeSentencePiece(((0, ""),), True, True, True),),
}
IDS = [id for id, token in enumerate(TOKENS) if token is not None]
# Random bytes seldom make a character.
CHARACTERS = [[TOKENS.index(f"<0x{byte:02X}>") for byte in c.encode()] for c in " Aé茶😀"]
ROWS = st.lists(st.sampled_from([[id] for id in IDS]) | st.sampled_from(CHARACTERS), max_size=8)


@functools.cache
def toy(decoder):
    return Compiled(
        d.Definition(d.BPE(TOKENS), (d.AddedToken("<s>", 0),), decoder=DECODERS[decoder])
    )


@functools.cache
def engine_of(compiled):
    return Kernel(compiled)


def streamed(stream, ids):
    return [*map(stream.step, ids), stream.flush()]


@pytest.mark.parametrize("decoder", DECODERS)
@settings(max_examples=200)
@given(ROWS, st.booleans())
def test_pieces_join_to_the_whole_text(decoder, groups, skip):
    compiled = toy(decoder)
    ids = [id for group in groups for id in group]
    [whole] = engine_of(compiled).detokenize(
        np.array(ids, np.int32), np.array([0, len(ids)]), skip_special_tokens=skip
    )
    stream = DecodeStream(compiled, skip)
    assert "".join(streamed(stream, ids)) == whole
    assert "".join(streamed(stream, groups)) == whole


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-bert/bert-base-cased", "google-t5/t5-small", "llama"]
)
def test_random_ids_decode_as_in_tokenizers(name):
    path = data.shared("tokenizers/llama2.json") if name == "llama" else data.hub_file(name)
    reference = tokenizers.Tokenizer.from_file(str(path))
    compiled = Compiled(formats.read(path))
    random = np.random.default_rng(0)
    for skip in (False, True):
        stream = DecodeStream(compiled, skip)
        for high in [300, reference.get_vocab_size()] * 150:
            ids = random.integers(high, size=6).tolist()
            assert "".join(streamed(stream, ids)) == reference.decode(ids, skip)


def ids_of(*tokens):
    return list(map(TOKENS.index, tokens))


@pytest.mark.parametrize(
    ("decoder", "tokens", "pieces"),
    [
        ("byte level", ["tea", "è", "Į", "¶", "è"], ["tea", "", "", "茶", "", "\ufffd"]),
        ("wordpiece", ["tea", "##s", "tea"], ["tea", "s", " tea", ""]),
        ("suffix", ["tea", "pot</w>", "tea"], ["tea", "", "pot tea", ""]),
        ("sentencepiece", ["<0xC3>", "<0xA9>", "<0xFF>"], ["", "é", "\ufffd", ""]),
        ("llama", ["▁tea", "<0xC3>", "<0xA9>", "▁tea"], ["tea", "", "", "é tea", ""]),
        ("llama", ["<0x41>", "<0xFF>", "<0x41>"], ["", "\ufffd\ufffd", "\ufffd", ""]),
    ],
)
def test_text_comes_as_soon_as_it_is_certain(decoder, tokens, pieces):
    assert streamed(DecodeStream(toy(decoder)), ids_of(*tokens)) == pieces


@pytest.mark.parametrize("bad", [-1, TOKENS.index(None), len(TOKENS), 1 << 70])
def test_a_bad_id_is_named_and_changes_nothing(bad):
    stream = DecodeStream(toy("wordpiece"))
    with pytest.raises(ValueError, match=f"No token has the id {bad};"):
        stream.step([1, bad])
    assert stream.step(1) == "tea"


@pytest.mark.parametrize("bad", [1.0, "1", [[1]], None])
def test_only_ids_are_taken(bad):
    with pytest.raises(TypeError, match="one integer id or a flat list"):
        DecodeStream(toy("none")).step(bad)


def test_a_layer_streams_its_own_tensors(engine):
    tokenizer = helpers.layer("roberta", engine)
    ids = tokenizer("tea 茶😀")
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    assert [piece for piece in streamed(stream, ids) if piece] == ["tea", " ", "茶", "😀"]
    assert streamed(stream, [ids]) == ["tea 茶😀", ""]
    assert streamed(tokenizer.decode_stream(), [ids.numpy()]) == ["<s>tea 茶😀</s>", ""]
