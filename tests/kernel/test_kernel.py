"""What is particular to the kernel: vector and scalar paths, caches, seams and threads."""

import functools
import itertools
import multiprocessing
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sentencepiece
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from kerastok import formats, limits
from kerastok.compile import Compiled
from kerastok.kernel import Kernel
from kerastok.kernel.binding import Program
from kerastok.kernel.program import pipeline, tokenizer_program
from tests.data import ROOT, TRICKY, hub_file, shared, texts
from tests.kernel.samples import PROSE
from tests.patterns import known

GPT2, BERT, T5 = "openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"
ROBERTA, MODERN = "FacebookAI/roberta-base", "answerdotai/ModernBERT-base"


@functools.cache
def both(name):
    path = hub_file(name) if "/" in name else shared(f"tokenizers/{name}.json")
    return Kernel(Compiled(formats.read(path))), tokenizers.Tokenizer.from_file(str(path))


def compiled_from(reference):
    return Compiled(formats.read(reference.to_str().encode()))


def rows(batch):
    return [batch.ids[start:end].tolist() for start, end in itertools.pairwise(batch.row_splits)]


def expected(reference, inputs):
    return [encoding.ids for encoding in reference.encode_batch_fast(inputs)]


def long_text(seed, parts):
    chance = random.Random(seed)
    choices = [*TRICKY, *["a ", "z  ", " <mask>", " [MASK]", "</s> ", "<s>", "e \u0301"] * 8]
    return "".join(chance.choices(choices, k=parts))


@pytest.mark.parametrize("name", [GPT2, BERT, T5, MODERN])
@given(st.lists(texts(max_size=80), max_size=4))
def test_vector_or_scalar_path_matches_the_reference(name, inputs):
    kernel, reference = both(name)
    assert rows(kernel.tokenize_texts(inputs, template=True)) == expected(reference, inputs)


@pytest.mark.parametrize("pattern", known.BOTH)
def test_vector_or_scalar_path_splits_runs_that_cross_blocks(pattern):
    reference = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0}))
    source = tokenizers.Regex(known.BOTH[pattern])
    reference.pre_tokenizer = tokenizers.pre_tokenizers.Split(source, "isolated")
    kernel = Kernel(compiled_from(reference))
    chance, parts = random.Random(0), [*"aAs1 \n.'é茶😀\u0301\u3000٣", "'ll", "'re"]
    for lengths in ([1], [1] * 20 + [2, 3, 5], [1] * 20 + [4, 30, 70], [1, 1, 2, 200]):
        for size in range(1, 400, 7 if max(lengths) < 100 else 150):
            text = "".join(chance.choice(parts) * chance.choice(lengths) for _ in range(size))
            ends = kernel.tokenize_texts([text], template=False, unit="char").ends
            assert ends.tolist() == [end for _, end in reference.encode(text).offsets], text


ILL_FORMED = [b"\x80", b"\xc0\x80", b"\xc2", b"\xe0\x9f\xbf", b"\xe2\x82", b"\xed\xa0\x80"]
ILL_FORMED += [b"\xf0\x8f\xbf\xbf", b"\xf0\x9f\x98", b"\xf4\x90\x80\x80", b"\xfd", b"\xfe", b"\xff"]


@pytest.mark.parametrize("fault", ILL_FORMED)
def test_vector_or_scalar_path_repairs_a_fault_at_any_place(fault):
    kernel, reference = both(GPT2)
    inputs = [b"a" * at + fault + b"z" * rest for at in range(100) for rest in (0, 1, 2, 70)]
    batch = kernel.tokenize_texts(inputs, template=True, unit="byte")
    assert rows(batch) == expected(reference, [data.decode(errors="replace") for data in inputs])
    assert batch.ends[batch.row_splits[1:] - 1].tolist() == list(map(len, inputs))


@pytest.mark.parametrize("bits", ["0", "256"])
def test_the_paths_of_other_processors(bits):
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "vector_or_scalar"]
    environment = {**os.environ, "KERASTOK_SIMD": bits}
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("name", [GPT2, BERT, T5, ROBERTA, MODERN, "llama2", "mistral03"])
def test_a_long_text_is_divided_without_changing_its_ids(name):
    kernel, reference = both(name)
    assert pipeline(kernel._compiled.encode, 0).has_seams
    inputs = ["tea", long_text(1, 60_000), "", long_text(2, 30_000)]
    right = expected(reference, inputs)
    for threads in (1, 2):
        assert rows(kernel.tokenize_texts(inputs, template=True, threads=threads)) == right


@pytest.mark.parametrize("name", [GPT2, BERT, T5, ROBERTA, "llama2"])
def test_a_long_text_keeps_its_offsets_and_words(name):
    kernel, reference = both(name)
    parts = ["tea ", "pot  ", "café ", "茶", "x, ", "a </s>", "b\n"]
    inputs = ["".join(random.Random(size).choices(parts, k=size)) for size in (25_000, 3, 15_000)]
    right = reference.encode_batch(inputs, add_special_tokens=False)
    spans = [span for encoding in right for span in encoding.offsets]
    batch = kernel.tokenize_texts(inputs, template=False, unit="char", threads=2)
    assert list(zip(batch.starts.tolist(), batch.ends.tolist(), strict=True)) == spans
    assert batch.words.tolist() == [word for encoding in right for word in encoding.word_ids]
    in_bytes = kernel.tokenize_texts(inputs[:1], template=False, unit="byte")
    places = np.cumsum([0, *(len(character.encode()) for character in inputs[0])])
    assert in_bytes.ends.tolist() == [places[end] for _, end in right[0].offsets]


@pytest.mark.parametrize("separator", [" ", "▁", "e"])
def test_a_split_that_cuts_at_no_seam_or_at_some_keeps_its_words(separator):
    reference = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="[UNK]"))
    reference.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    reference.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=["[UNK]"], show_progress=False)
    reference.train_from_iterator(PROSE, trainer)
    reference.pre_tokenizer = tokenizers.pre_tokenizers.Split(separator, "merged_with_previous")
    kernel, text = Kernel(compiled_from(reference)), "the tea " * 30_000
    right = reference.encode(text)
    assert kernel.tokenize_texts([text], template=True).ids.tolist() == right.ids
    assert (
        kernel.tokenize_texts([text], template=True, unit="char").words.tolist() == right.word_ids
    )


def test_near_ties_fall_as_in_sentencepiece_however_high_the_score_before_them():
    path = hub_file(T5, "spiece.model")
    chance = random.Random(0)
    parts = [*"-=.*0 _", "tea ", "茶", "Ж", "\n", "<unk>", *PROSE[0].split()]
    inputs = [
        "".join(chance.choice(parts) * chance.choice([1, 1, 2, 3, 7, 300]) for _ in range(size))
        for size in [*range(100), 3000]
    ]
    right = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(inputs)
    kernel = Kernel(Compiled(formats.read(path)))
    for _ in "new", "cached":
        assert rows(kernel.tokenize_texts(inputs, template=False)) == right


LETTERS = "ab1-é茶😀▁"


@given(
    st.dictionaries(st.text(LETTERS, min_size=1, max_size=3), st.integers(1, 9), min_size=1),
    st.lists(st.text(LETTERS + "?ж", max_size=300), max_size=4),
    st.booleans(),
)
def test_cutting_a_unigram_word_changes_no_id(costs, inputs, byte_fallback):
    # Tenths tie often, and their sums round in many ways.
    pieces = [("?", -0.3), *((piece, -cost / 10) for piece, cost in costs.items())]
    pieces += [(f"<0x{byte:02X}>", 0.0) for byte in range(256 * byte_fallback)]
    reference = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0, byte_fallback))
    reference = tokenizers.Tokenizer.from_str(reference.to_str())
    inputs = [*inputs, "".join(random.Random(0).choices([*costs, "?", "ж"], k=500))] * 2
    batch = Kernel(compiled_from(reference)).tokenize_texts(inputs, template=False)
    assert rows(batch) == expected(reference, inputs)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.add_tokens(["a z"]),
        lambda t: t.add_tokens([tokenizers.AddedToken("za", rstrip=True)]),
        lambda t: t.add_tokens([tokenizers.AddedToken(" z", single_word=True)]),
        lambda t: setattr(t, "normalizer", tokenizers.normalizers.Strip()),
        lambda t: setattr(t, "normalizer", tokenizers.normalizers.Replace(" ", "")),
        lambda t: setattr(t, "normalizer", tokenizers.normalizers.Replace("a ", "b")),
        lambda t: setattr(t, "normalizer", tokenizers.normalizers.Prepend("x")),
        lambda t: setattr(t.pre_tokenizer, "use_regex", False),
        lambda t: setattr(t.pre_tokenizer, "add_prefix_space", True),
    ],
)
def test_steps_that_look_across_a_space_keep_their_ids_in_a_long_text(change):
    reference = tokenizers.Tokenizer.from_file(str(hub_file(GPT2)))
    change(reference)
    kernel = Kernel(compiled_from(reference))
    inputs = ["za " * 20_000]
    assert rows(kernel.tokenize_texts(inputs, template=True)) == expected(reference, inputs)


def test_ids_stay_right_as_the_word_cache_grows_and_then_forgets():
    vocabulary = ["[UNK]", *(mark + letter for mark in ("", "##") for letter in "abcdefgh")]
    model = tokenizers.models.WordPiece({token: index for index, token in enumerate(vocabulary)})
    reference = tokenizers.Tokenizer(model)
    reference.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    kernel, chance = Kernel(compiled_from(reference)), np.random.default_rng(0)
    seen = []
    # Twice as many words as the largest table holds, around the size of a key.
    for size in [8, 16, 17, 40] * 3:
        letters = chance.integers(ord("a"), ord("i"), (100_000, size + 1), np.uint8)
        letters[:, -1] = ord(" ")
        ids = kernel.tokenize_texts([letters.tobytes()], template=False, threads=2).ids
        seen.append(letters[:200].tobytes().decode())
        assert len(ids) == 100_000 * size
        assert ids[: 200 * size].tolist() == reference.encode(seen[-1]).ids
        assert rows(kernel.tokenize_texts(seen, template=False)) == expected(reference, seen)


def test_parallel_calls_give_the_same_ids():
    kernel, reference = both(ROBERTA)
    batches = [[long_text(seed, 500), *PROSE] for seed in range(64)]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda batch: rows(kernel.tokenize_texts(batch, template=True)), batches)
    assert list(results) == [expected(reference, batch) for batch in batches]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_threads_tokenize_gives_the_same_ids():
    kernel, reference = both(GPT2)
    batches = [PROSE, [long_text(seed, 500) for seed in range(200)]]
    right = [expected(reference, batch) for batch in batches]
    done = threading.Event()

    def tokenize(batch):
        return rows(kernel.tokenize_texts(batch, template=True, threads=0))

    def keep_busy(batch):
        while not done.is_set():
            kernel.tokenize_texts(batch, template=True, threads=0)

    def in_child():
        sys.exit(list(map(tokenize, batches)) != right)

    with ThreadPoolExecutor() as pool:
        pool.map(keep_busy, batches)
        children = [multiprocessing.get_context("fork").Process(target=in_child) for _ in range(8)]
        for child in children:
            child.start()
            child.join(30)
            child.kill()
        done.set()
    assert [child.exitcode for child in children] == [0] * 8


def test_a_text_past_the_limit_is_refused():
    size = limits.MAX_TEXT_BYTES + 1
    with pytest.raises(ValueError, match=f"Text 1 has {size} bytes.*1 GiB"):
        both(GPT2)[0].tokenize_texts(
            (np.zeros(size, np.uint8), np.array([0, 0, size])), template=True
        )


@pytest.mark.parametrize("bad", [-1, 50257, 2**31 - 1])
def test_an_id_outside_the_vocabulary_is_named(bad):
    with pytest.raises(ValueError, match=f"No token has the id {bad}"):
        both(GPT2)[0].detokenize([1, bad], [0, 2], skip_special_tokens=False)


@pytest.mark.parametrize("splits", [[], [-1, 1], [0, 3], [2, 1]])
def test_row_splits_must_fit(splits):
    kernel = both(GPT2)[0]
    with pytest.raises(ValueError, match="row splits"):
        kernel.tokenize_texts((np.zeros(2, np.uint8), np.array(splits, np.int64)), template=True)
    with pytest.raises(ValueError, match="row splits"):
        kernel.detokenize([1, 2], splits, skip_special_tokens=False)


def test_cut_off_tables_are_refused():
    tables = tokenizer_program(Compiled(formats.read(hub_file(BERT))))
    for size in [0, 3, *range(4, len(tables), len(tables) // 20), len(tables) - 1]:
        with pytest.raises(ValueError, match="tables are damaged"):
            Program(tables[:size])
