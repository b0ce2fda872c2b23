"""Compares the vocabularies that `adapt` learns with those of the `tokenizers` 0.23 trainers.

Each corpus is a file of JSON lines with a "text" field. Every tenth document is held out, and
both vocabularies tokenize those with `tokenizers`. Its trainers use every core; ours uses one.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from kerastok.core.learn import learn_byte_pairs, learn_wordpiece
from kerastok.definition import ByteLevel
from kerastok.formats import families

BERT_TOKENS = [*families.BERT_TOKENS, "[MASK]"]
Trainer = Callable[[list[str], int], Tokenizer]


def byte_level(model: models.Model) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


def bert(model: models.Model) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def numbered(tokens: Sequence[str]) -> dict[str, int]:
    return {token: id for id, token in enumerate(tokens)}


def our_byte_pairs(texts: list[str], size: int) -> Tokenizer:
    tokens, merges = learn_byte_pairs(texts, size, [families.END_OF_TEXT], [ByteLevel()], False)
    return byte_level(models.BPE(numbered(tokens), merges))


def their_byte_pairs(texts: list[str], size: int) -> Tokenizer:
    tokenizer = byte_level(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[families.END_OF_TEXT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def our_wordpiece(texts: list[str], size: int) -> Tokenizer:
    empty = families.bert_definition(BERT_TOKENS, lowercase=True)
    tokens = learn_wordpiece(
        texts, size, BERT_TOKENS, empty.normalizer, empty.splitter, show_progress=False
    )
    return bert(models.WordPiece(numbered(tokens)))


def their_wordpiece(texts: list[str], size: int) -> Tokenizer:
    tokenizer = bert(models.WordPiece())
    trainer = trainers.WordPieceTrainer(
        vocab_size=size, special_tokens=BERT_TOKENS, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


TRAINERS = {
    "BPE": (our_byte_pairs, their_byte_pairs),
    "WordPiece": (our_wordpiece, their_wordpiece),
}


def measure(
    pair: Sequence[Trainer], texts: list[str], size: int, rounds: int, clock: Callable[[], float]
) -> Iterator[tuple[float, int]]:
    """For each trainer, its median time and the tokens that it needs for the held-out texts."""
    seen = [text for index, text in enumerate(texts) if index % 10]
    times, tokenizers = {train: [] for train in pair}, {}
    for _ in range(rounds):
        for train in pair:
            start = clock()
            tokenizers[train] = train(seen, size)
            times[train].append(clock() - start)
    for train in pair:
        encodings = tokenizers[train].encode_batch_fast(texts[::10])
        yield statistics.median(times[train]), sum(map(len, encodings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--sizes", nargs="+", type=int, default=[8000, 32000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print("| corpus | model | size | kerastok | tokenizers | time ratio | token ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for path in arguments.corpora:
        texts = [json.loads(line)["text"] for line in path.read_bytes().splitlines()]
        for name, pair in TRAINERS.items():
            for size in arguments.sizes:
                results = measure(pair, texts, size, arguments.rounds, clock)
                (ours, our_tokens), (theirs, their_tokens) = results
                print(
                    f"| {path.stem} | {name} | {size:,} | {ours:.2f} s | {theirs:.2f} s "
                    f"| {ours / theirs:.2f} | {our_tokens / their_tokens:.4f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
