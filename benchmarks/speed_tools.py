"""Times tools in a process of their own: a JSON request a line in, and an answer a line out.

The peers need versions that can't share an environment, so this imports each only when asked.
"""

import functools
import gc
import itertools
import json
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BATCH = 256
Files = dict[str, str]


class Tool(NamedTuple):
    encode: Callable[[Any], Any]  # the fastest batch call, with no template
    prepare: Callable[[list[bytes]], Any] | None = None  # makes its input, if not str; not timed
    rows: Callable[[Any], Iterable[Any]] = iter  # reads its output; not timed


@functools.lru_cache(maxsize=4)
def read_corpus(path: str | Path) -> list[bytes]:
    with open(path, "rb") as lines:
        return [json.loads(line)["text"].encode() for line in lines]


def in_batches(texts: list[bytes]) -> list[list[bytes]]:
    return [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]


def decoded(texts: list[bytes]) -> list[str]:
    return list(map(bytes.decode, texts))


def split_rows(ids: Any, splits: Any) -> Iterable[Any]:
    ids = np.asarray(ids)
    return (ids[start:end] for start, end in itertools.pairwise(np.asarray(splits).tolist()))


def in_graph(tokenize: Callable[[Any], Any]) -> Tool:
    import tensorflow as tf

    # Flat, as the rivals give them: Python takes 0.3 ms to make a RaggedTensor of the results.
    @tf.function
    def flat_ids(texts: Any) -> Any:
        ids = tokenize(texts)
        return ids.values, ids.row_splits

    traced = flat_ids.get_concrete_function(tf.TensorSpec([None], tf.string))
    return Tool(traced, tf.constant, lambda flat: split_rows(*flat))


def load_codec(files: Files) -> Tool:
    import kerastok

    codec = kerastok.Codec.load(files["own"], add_special_tokens=False)
    return Tool(codec.tokenize, list, lambda rows: split_rows(rows.ids, rows.row_splits))


def load_layer(files: Files) -> Tool:
    import kerastok

    return in_graph(kerastok.load(files["own"], add_special_tokens=False, engine="native"))


def load_tokenizers(files: Files) -> Tool:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(files["json"])
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    encode = getattr(tokenizer, "encode_batch_fast", tokenizer.encode_batch)
    return Tool(
        lambda texts: encode(texts, add_special_tokens=False),
        rows=lambda encodings: (encoding.ids for encoding in encodings),
    )


def load_gigatoken(files: Files) -> Tool:
    import awkward
    import gigatoken

    if files["own"].endswith(".tiktoken"):
        tokenizer = gigatoken.Tokenizer.from_tiktoken(files["own"])
    else:
        tokenizer = gigatoken.Tokenizer(files["json"])
    return Tool(
        lambda texts: tokenizer.encode_batch(texts, parallel=False),
        lambda texts: awkward.Array(decoded(texts)),
        lambda rows: split_rows(rows.layout.content.data, rows.layout.offsets.data),
    )


def load_nanotoken(files: Files) -> Tool:
    from nanotoken.nanotoken_rs import WordPieceTokenizer

    encode = WordPieceTokenizer.from_json(Path(files["json"]).read_bytes()).encode_batch
    return Tool(
        lambda texts: encode(texts, add_special_tokens=False, parallel=False),
        list,
        lambda flat: split_rows(*flat),
    )


def tiktoken_encoding(path: str) -> Any:
    import tiktoken

    from kerastok import formats
    from kerastok.compile.steps import GPT2_PATTERN
    from kerastok.definition import Split
    from kerastok.definition.alphabet import unspell

    definition = formats.read(path)
    patterns = [step.pattern for step in definition.splitter if isinstance(step, Split)]
    added = {token.id for token in definition.added_tokens}
    tokens = enumerate(definition.model.vocabulary)
    ranks = {unspell(token): rank for rank, token in tokens if token and rank not in added}
    pattern = [*patterns, GPT2_PATTERN][0].source
    return tiktoken.Encoding("timed", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


def load_tiktoken(files: Files) -> Tool:
    # On one core, its batch call is this loop with a thread pool's cost on top.
    encode = tiktoken_encoding(files["own"]).encode_ordinary
    return Tool(lambda texts: list(map(encode, texts)))


def load_mistral_common(files: Files) -> Tool:
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    encode = Tekkenizer.from_file(files["own"]).encode
    return Tool(lambda texts: [encode(text, bos=False, eos=False) for text in texts])


def load_kitoken(files: Files) -> Tool:
    import kitoken

    tokenizer = kitoken.Kitoken.from_file(files["own"])
    return Tool(lambda texts: tokenizer.encode_all(texts, True))


def load_sentencepiece(files: Files) -> Tool:
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor(model_file=files["own"])
    return Tool(lambda texts: processor.encode(texts, num_threads=1))


def vocabulary_of(files: Files) -> dict[str, Any]:
    return json.loads(Path(files["json"]).read_bytes())["model"]


def load_tensorflow_text(files: Files) -> Tool:
    import tensorflow_text

    tokenizer = tensorflow_text.FastBertTokenizer(
        list(vocabulary_of(files)["vocab"]), lower_case_nfd_strip_accents=True
    )
    return in_graph(tokenizer.tokenize)


def load_keras_hub(files: Files) -> Tool:
    import kerastok  # noqa: F401, I001 (keras-hub needs it first on the newest Keras)
    from keras_hub import tokenizers

    model = vocabulary_of(files)
    if "merges" in model:
        return in_graph(tokenizers.BytePairTokenizer(model["vocab"], model["merges"]))
    vocabulary = list(model["vocab"])
    return in_graph(tokenizers.WordPieceTokenizer(vocabulary, lowercase=True, strip_accents=True))


def timed_pass(tool: Tool, texts: list[bytes]) -> tuple[float, list[int]]:
    """One pass in which no document is seen twice. Gives MB/s, and a checksum for each document."""
    prepare = tool.prepare or decoded
    tool.encode(prepare([b"."]))  # lazy set-up is loading, not tokenizing
    seconds, checksums = 0.0, []
    for batch in map(prepare, in_batches(texts)):
        start = time.perf_counter()
        result = tool.encode(batch)
        seconds += time.perf_counter() - start
        checksums += [zlib.crc32(np.asarray(row, np.int32)) for row in tool.rows(result)]
        del result
    return sum(map(len, texts)) / seconds / 1e6, checksums


def serve() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    gc.disable()  # or one tool pays for another's garbage
    for line in sys.stdin:
        request = json.loads(line)
        texts = read_corpus(request["corpus"])
        step = -(-len(texts) // (request["documents"] or len(texts)))
        speed, ids = timed_pass(globals()[request["load"]](request["files"]), texts[::step])
        gc.collect()
        print(json.dumps({"speed": speed, "ids": ids, "step": step}), file=answers, flush=True)


if __name__ == "__main__":
    serve()
