"""Times tools in a process of their own: a JSON request a line in, and an answer a line out.

The peers need versions that can't share an environment, so this imports each only when asked.
"""

import gc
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
    prepare: Callable[[list[str]], Any] = list  # makes its input; not timed
    rows: Callable[[Any], Iterable[Any]] = iter  # reads its output; not timed


def read_corpus(path: str | Path) -> list[str]:
    return [json.loads(line)["text"] for line in Path(path).read_bytes().splitlines()]


def in_batches(texts: list[str]) -> list[list[str]]:
    return [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]


def in_graph(tokenize: Callable[[Any], Any]) -> Tool:
    import tensorflow as tf

    function = tf.function(lambda texts: tokenize(texts))
    traced = function.get_concrete_function(tf.TensorSpec([None], tf.string))
    return Tool(traced, tf.constant, lambda ids: ids.numpy())


def load_kerastok(files: Files) -> Tool:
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
        lambda texts: tokenizer.encode_batch(texts, parallel=False), awkward.Array, awkward.to_list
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

    processor = sentencepiece.SentencePieceProcessor(model_file=files["model"])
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
    from keras_hub import tokenizers

    model = vocabulary_of(files)
    if "merges" in model:
        return in_graph(tokenizers.BytePairTokenizer(model["vocab"], model["merges"]))
    vocabulary = list(model["vocab"])
    return in_graph(tokenizers.WordPieceTokenizer(vocabulary, lowercase=True, strip_accents=True))


def timed_pass(tool: Tool, texts: list[str]) -> dict[str, Any]:
    """One pass in which no document is seen twice. Gives MB/s, and a checksum for each document."""
    batches = [tool.prepare(batch) for batch in in_batches(texts)]
    tool.encode(tool.prepare(["."]))  # lazy set-up is loading, not tokenizing
    gc.collect()
    seconds, checksums = 0.0, []
    for batch in batches:
        start = time.perf_counter()
        result = tool.encode(batch)
        seconds += time.perf_counter() - start
        checksums += [zlib.crc32(np.array(row, np.int32)) for row in tool.rows(result)]
    return {"speed": sum(len(text.encode()) for text in texts) / seconds / 1e6, "ids": checksums}


def serve() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        request = json.loads(line)
        tool = globals()[request["load"]](request["files"])
        texts = read_corpus(request["corpus"])[: request["documents"]]
        print(json.dumps(timed_pass(tool, texts)), file=answers, flush=True)


if __name__ == "__main__":
    serve()
