import importlib.util
import itertools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import keras
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import kerastok
from kerastok.dataset import TokenSource, reading, sources, token_files, token_pages, token_source
from kerastok.dataset.reading import read_tokens
from tests import data
from tests.dataset.support import (
    REFERENCE,
    documents_in,
    expected_tokens,
    made_up_tokenizer,
    read,
    some_texts,
    write,
)


@pytest.fixture
def documents(job, monkeypatch):
    """In many row groups, which are read in many chunks and windows."""
    monkeypatch.setattr(sources, "BATCH_BYTES", 400)
    monkeypatch.setattr(reading, "CHUNK_IDS", 300)
    monkeypatch.setattr(token_source, "WINDOW_IDS", 1000)
    texts = some_texts(70)
    write(job.input / "a.parquet", texts[:40])
    write(job.input / "b/empty.parquet", [""])
    write(job.input / "c.parquet", texts[40:])
    job.run()
    return expected_tokens(texts)


def listed(examples):
    return [
        tf.nest.map_structure(
            lambda x: x.to_list() if hasattr(x, "to_list") else np.array(x).tolist(), e
        )
        for e in examples
    ]


def test_ragged_documents(job, documents):
    dataset = kerastok.read_tokens(job.output)
    assert dataset.element_spec == tf.RaggedTensorSpec([None, None], tf.int32)
    assert len(dataset) == 3
    assert [row for batch in dataset for row in batch.to_list()] == documents
    assert [row.numpy().tolist() for row in read_tokens(job.output, batch_size=None)] == documents


@pytest.mark.parametrize("batch_size", [None, 100])
def test_ragged_targets(job, documents, batch_size):
    dataset = read_tokens(job.output, targets=True, batch_size=batch_size)
    inputs, targets = next(iter(dataset if batch_size else dataset.ragged_batch(100)))
    assert inputs.to_list() == [ids[:-1] for ids in documents]
    assert targets.to_list() == [ids[1:] for ids in documents]


@pytest.mark.parametrize("length", [1, 16, 1000])
def test_packed_blocks(job, documents, length):
    def blocks(ids):
        return np.reshape(ids[: len(ids) // length * length], (-1, length))

    dataset = read_tokens(job.output, length, separator_id=7)
    assert dataset.element_spec == tf.TensorSpec([None, length], tf.int32)
    separated = [each for ids in documents for each in [*ids, 7]]
    np.testing.assert_array_equal(np.concatenate(list(dataset)), blocks(separated))
    stream = list(itertools.chain(*documents))
    inputs, targets = zip(*read_tokens(job.output, length, targets=True), strict=True)
    np.testing.assert_array_equal(np.concatenate(inputs), blocks(stream[:-1]))
    np.testing.assert_array_equal(np.concatenate(targets), blocks(stream[1:]))


def test_shuffling_is_seeded_and_new_in_each_epoch(job, documents):
    def two_epochs():
        dataset = read_tokens(job.output, batch_size=100, shuffle=True, seed=1)
        return [[batch.to_list() for batch in dataset] for _ in range(2)]

    [first], [second] = epochs = two_epochs()
    assert documents != first != second
    assert sorted(first) == sorted(second) == sorted(documents)
    assert two_epochs() == epochs


@pytest.mark.parametrize("targets", [False, True])
def test_packed_gives_what_pack_does(job, documents, targets):
    [found] = read_tokens(job.output, 16, batch_size=10**4, packed=True, targets=targets)
    assert listed([found]) == listed([kerastok.pack(documents, 16, targets=targets)])


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("options", [{}, {"sequence_length": 50, "packed": True, "targets": True}])
def test_resumes_from_a_checkpoint(job, documents, options, seed):
    def checkpoint():
        dataset = read_tokens(job.output, batch_size=3, shuffle=True, seed=seed, **options)
        return tf.train.Checkpoint(batches=iter(dataset.repeat(3))), len(dataset)

    first, epoch = checkpoint()
    listed(itertools.islice(first.batches, epoch + 7))
    path = first.save(job.root / "saved")
    second, _ = checkpoint()
    second.restore(path).assert_consumed()
    rest = listed(first.batches)
    resumed = listed(second.batches)
    assert len(rest) == len(resumed) == 2 * epoch - 7
    same = epoch - 7 if seed is None else None  # without a seed, later epochs are anyone's guess
    assert resumed[:same] == rest[:same]


OPTIONS = [
    {"targets": True, "separator_id": 7},
    {"batch_size": None},
    {"sequence_length": 50, "batch_size": None, "targets": True},
    {"sequence_length": 16, "batch_size": 7, "packed": True, "targets": True, "shard": (1, 2)},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_python_and_graphs_get_the_same_epochs(job, documents, options):
    direct, built_on = (read_tokens(job.output, shuffle=True, seed=1, **options) for _ in "ab")
    assert listed(direct) + listed(direct) == listed(built_on.repeat(2))
    assert direct.element_spec == built_on.take(1).element_spec
    specs = tf.nest.map_structure(tf.type_spec_from_value, next(iter(direct)))
    fits = tf.nest.map_structure(lambda a, b: a.is_compatible_with(b), direct.element_spec, specs)
    assert all(tf.nest.flatten(fits))
    assert direct.reduce(0, lambda count, _: count + 1) == len(direct)


def batches_of_four(job):
    return read_tokens(job.output, 50, batch_size=4, shuffle=True, seed=1)


def test_a_graph_goes_on_where_a_python_loop_was(job, documents):
    whole, dataset = batches_of_four(job), batches_of_four(job)
    batches, step = iter(dataset), tf.function(lambda batches: next(batches))
    found = [next(batches), next(batches), tf.function(lambda: next(batches))(), step(batches)]
    assert listed([*found, *batches]) == listed(whole)
    assert listed(dataset) == listed(whole)


@pytest.mark.parametrize("taken", [0, 5, -1, None])
def test_a_python_loop_resumes_with_its_later_epochs(job, documents, taken):
    whole, first, second = (batches_of_four(job) for _ in range(3))
    epochs = [listed(whole) for _ in range(3)]
    assert listed(first) == epochs[0]
    stopped, resumed = iter(first), iter(second)
    done = listed(itertools.islice(stopped, len(epochs[1][:taken])))
    path = tf.train.Checkpoint(batches=stopped).save(job.root / "saved")
    next(resumed)  # a place of its own must not count
    tf.train.Checkpoint(batches=resumed).restore(path).assert_consumed()
    for batches, dataset in [(stopped, first), (resumed, second)]:
        assert [done + listed(batches), listed(dataset)] == epochs[1:]


def test_a_numpy_iterator_resumes(job, documents):
    first, second = (batches_of_four(job).as_numpy_iterator() for _ in "ab")
    next(first)
    second.restore(first.save())
    assert listed(second) == listed(first) != []


@pytest.mark.parametrize("count", [2, 7, 100])
@pytest.mark.parametrize("shuffle", [False, True])
def test_shards_lose_and_double_nothing(job, documents, count, shuffle):
    def shards(*arguments):  # each with a seed of its own
        options = [{"shuffle": shuffle, "shard": (index, count)} for index in range(count)]
        found = [listed(TokenSource(job.output, *arguments, **each)) for each in options]
        assert max(map(len, found)) - min(map(len, found)) <= 1
        return list(itertools.chain(*found))

    order = sorted if shuffle else list
    assert order(shards()) == order(documents)
    stream = list(itertools.chain(*documents))
    length = max(n for n in range(1, 60) if len(stream) % n == 0)
    assert order(itertools.chain(*shards(length))) == order(stream)


def test_shuffled_blocks_keep_each_document_together(job, documents):
    pairs = {pair for ids in documents for pair in itertools.pairwise(ids)}
    for index in range(3):
        options = {"shuffle": True, "seed": index, "shard": (index, 3)}
        dataset = read_tokens(job.output, 20, batch_size=999, packed=True, targets=True, **options)
        [(fields, targets, weights)] = dataset.as_numpy_iterator()
        ids = fields["token_ids"]
        assert set(zip(ids[weights == 1], targets[weights == 1], strict=True)) <= pairs
        assert set(ids[weights == 0]) == {1}


@pytest.mark.parametrize("length", [None, 16])
@pytest.mark.parametrize("options", [{}, {"targets": True, "separator_id": 7, "shard": (1, 2)}])
def test_the_source_holds_the_same_examples(job, documents, length, options):
    source = pickle.loads(pickle.dumps(TokenSource(job.output, length, **options)))
    expected = listed(read_tokens(job.output, length, batch_size=None, **options))
    assert listed(source[i] for i in range(-1, -len(source) - 1, -1)) == expected[::-1]


def test_the_source_has_an_order_for_each_epoch(job, documents):
    source = TokenSource(job.output, shuffle=True)
    first, second = listed(source), listed(source.for_epoch(1))
    assert documents != first != second and sorted(first) == sorted(second) == sorted(documents)
    assert listed(pickle.loads(pickle.dumps(source))) == first


LOADERS = {
    "grain": """
import grain
dataset = grain.MapDataset.source(source).shuffle(seed=1).to_iter_dataset()
""",
    "torch": """
import torch
dataset = torch.utils.data.DataLoader(source, batch_size=None, shuffle=True, num_workers=2)
""",
}


@pytest.mark.thorough
@pytest.mark.parametrize("library", LOADERS)
def test_the_source_feeds_other_frameworks_without_tensorflow(job, documents, library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    code = (
        "import sys, kerastok; source = kerastok.TokenSource(sys.argv[1]); source[0]; "
        f"assert 'tensorflow' not in sys.modules{LOADERS[library]}"
        "print(sorted(ids.tolist() for ids in dataset))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, job.output], text=True)
    assert printed.strip() == str(sorted(documents))


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_epoch_reads_each_row_group_once_and_keeps_none(job, documents, monkeypatch, shuffle):
    monkeypatch.setattr(token_files, "CACHED_IDS", 1)
    source = TokenSource(job.output, shuffle=shuffle)
    monkeypatch.setattr(token_pages, "decode", decode := mock.Mock(wraps=token_pages.decode))
    with ThreadPoolExecutor(2) as pool:
        rows = [source.take(start, start + 5, pool).to_list() for start in range(0, 70, 5)]
    assert sorted(itertools.chain(*rows)) == sorted(documents)
    assert decode.call_count == len(source._files.ids) > 9
    assert not source._files._local.groups


def test_a_file_that_changes_under_the_reader_is_named(job, documents):
    source = TokenSource(job.output)
    write(job.input / "c.parquet", ["tea"])
    job.run()
    with pytest.raises(ValueError, match=r"'c\.parquet'.*has changed"):
        source[-1]


def test_a_damaged_page_is_named_and_never_passed_over(job, documents):
    path = job.output / "a.parquet"
    column, content = pq.read_metadata(path).row_group(0).column(0), bytearray(path.read_bytes())
    content[column.dictionary_page_offset + column.total_compressed_size - 1] ^= 1
    path.write_bytes(content)
    batches = iter(read_tokens(job.output))
    for _ in range(2):
        with pytest.raises(ValueError, match=r"'a\.parquet'.*damaged"):
            next(batches)


def test_a_damaged_footer_is_named_or_harmless(job):
    write(job.input / "a.parquet", ["tea", "hot"])
    job.run()
    path = job.output / "a.parquet"
    content = path.read_bytes()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    for at in range(start, content.index(b"kerastok.dataset")):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            assert documents_in(job.output) == expected_tokens(["tea", "hot"])
        except ValueError as error:
            assert "'a.parquet'" in str(error)


def test_reads_a_table_whose_columns_were_reordered(job, documents):
    table = read(job.output / "a.parquet")
    pq.write_table(table.select(table.column_names[::-1]), job.output / "a.parquet")
    assert documents_in(job.output) == documents


@pytest.mark.parametrize("kind", [pa.large_list(pa.uint16()), pa.list_(pa.int64(), 2)])
def test_reads_any_kind_of_list(tmp_path, kind):
    table = pa.table({"tokens": pa.array([[1, 2], [3, 4]], kind), "token_count": [2, 2]})
    pq.write_table(table, tmp_path / "a.parquet")
    assert documents_in(tmp_path) == [[1, 2], [3, 4]]


@pytest.mark.parametrize("id", [2**32 + 5, 1.5, None])
def test_refuses_an_id_that_is_no_int32(tmp_path, id):
    pq.write_table(pa.table({"tokens": [[1, id]], "token_count": [2]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"'a\.parquet'"):
        documents_in(tmp_path)


def test_fit(job, documents):
    size = REFERENCE.get_vocab_size()
    model = keras.Sequential([keras.layers.Embedding(size, size)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.1), loss)
    dataset = read_tokens(job.output, 16, targets=True, shuffle=True)
    first, second = model.fit(dataset, epochs=2, shuffle=False, verbose=0).history["loss"]
    assert second < first


def test_reads_tables_without_a_record(job, documents):
    before = listed(read_tokens(job.output, 4, separator_id=7))
    for path in job.output.rglob("*.parquet"):
        pq.write_table(read(path).replace_schema_metadata(), path)
    assert listed(read_tokens(job.output, 4, separator_id=7)) == before


def test_reads_the_stored_version_1_output():
    [batch] = read_tokens(data.ROOT / "saved_models/format-v1/dataset")
    assert batch.to_list() == expected_tokens(["hot tea", "茶"])


def test_mistakes_are_named(job, documents):
    with pytest.raises(ValueError, match=r"a\.parquet.*has no tokens"):
        read_tokens(job.input)
    with pytest.raises(FileNotFoundError, match="absent"):
        read_tokens(job.root / "absent")
    with pytest.raises(ValueError, match="too few for a block"):
        read_tokens(job.output, 10**6)
    with pytest.raises(ValueError, match="sequence_length is 0"):
        read_tokens(job.output, 0)
    with pytest.raises(ValueError, match=r"shard is \(2, 2\)"):
        read_tokens(job.output, shard=(2, 2))
    with pytest.raises(ValueError, match="needs a sequence_length"):
        read_tokens(job.output, packed=True)
    made_up_tokenizer(merges=[]).save(str(job.tokenizer))
    job.run(max_files=1)
    with pytest.raises(ValueError, match="different tokenizers"):
        read_tokens(job.output)
