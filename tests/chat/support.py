"""Small tokenizers of several kinds, each as a Codec and as `transformers` has it."""

import functools
import itertools
import json
import re

import tokenizers
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

import kerastok

SPECIAL = [
    *["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|end|>", "[INST]", "[/INST]"],
    *["<|system|>", "<|user|>", "<|assistant|>", "<|tool|>", "<|critic|>", "<|image|>", "</plan>"],
]
ORDINARY = ["<think>", "</think>"]
TRAINING = ["Hello there, the user and the assistant have tea.\n\n<|x_y|> </s> [a] 12"] * 4
SENTENCEPIECE_KINDS = ["first", "always", "legacy", "normalized", "strips", "word", "unigram"]


def say(*texts, roles=("user", "assistant")):
    return [{"role": r, "content": t} for r, t in zip(itertools.cycle(roles), texts, strict=False)]


@functools.cache
def tokenizer_json(kind):
    tokenizer = tokenizers.Tokenizer(models.BPE())
    options = {"special_tokens": SPECIAL, "show_progress": False}
    if kind == "bytes":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=330, initial_alphabet=alphabet, **options)
    else:
        tokenizer.model = models.BPE(unk_token="<unk>")
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.decoder = decoders.Metaspace()
        alphabet = [*map(chr, range(33, 127)), "\n"]
        trainer = trainers.BpeTrainer(vocab_size=150, initial_alphabet=alphabet, **options)
    tokenizer.train_from_iterator(TRAINING, trainer)
    if kind == "unigram":  # as in T5, the model has the special tokens among its own pieces
        pieces = sorted(tokenizer.get_vocab(), key=tokenizer.token_to_id)
        tokenizer.model = models.Unigram([(p, -1 - n / 100) for n, p in enumerate(pieces)], 0)
        tokenizer.normalizer = normalizers.NFKC()
    elif kind in ("legacy", "normalized"):
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(steps), None
    elif kind != "bytes":
        scheme = "always" if kind == "always" else "first"
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", "<s> $A $B", [("<s>", 1)]
    )
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ORDINARY])
    document = json.loads(tokenizer.to_str())
    for token in document["added_tokens"][1 : len(SPECIAL)]:
        token.update(normalized=kind == "normalized", single_word=kind == "word")
        token.update(lstrip=kind == "strips", rstrip=kind == "strips")
    return json.dumps(document)


@functools.cache
def codec(kind="bytes", **options):
    source = tokenizer_json(kind).encode()
    return kerastok.Codec.load(source, start_token="<s>", end_token="</s>", **options)


def _peer(document, **tokens):
    backend = tokenizers.Tokenizer.from_str(document)
    return PreTrainedTokenizerFast(tokenizer_object=backend, **tokens)


@functools.cache
def peer(kind="bytes", **options):
    return _peer(tokenizer_json(kind), bos_token="<s>", eos_token="</s>", **options)


def peer_ids(tokenizer, conversation, **options):
    return tokenizer.apply_chat_template(conversation, return_dict=True, **options)["input_ids"]


def _renamed(text):
    return re.sub("|".join(map(re.escape, SPECIAL[1:])), lambda m: f"<RENAMED{m[0]}", text)


@functools.cache
def _renamed_peer(kind):
    tokens = {"bos_token": _renamed("<s>"), "eos_token": _renamed("</s>")}
    document = json.loads(tokenizer_json(kind))
    for token in document["added_tokens"]:
        token["content"] = _renamed(token["content"])
    vocabulary = document["model"]["vocab"]
    if kind == "unigram":
        document["model"]["vocab"] = [[_renamed(piece), score] for piece, score in vocabulary]
    else:
        document["model"]["vocab"] = {_renamed(piece): id for piece, id in vocabulary.items()}
    return _peer(json.dumps(document), **tokens)


def plain_text_ids(kind, conversation, template, **options):
    """What `transformers` gives if the tokenizer and template spell special tokens differently."""
    return peer_ids(_renamed_peer(kind), conversation, chat_template=_renamed(template), **options)


def special_tokens(ids):
    return [SPECIAL[id] for id in ids if id < len(SPECIAL)]


def masked_texts(tokenizer, rows):
    runs = itertools.groupby(zip(rows["token_ids"], rows["assistant_mask"]), lambda pair: pair[1])  # noqa: B905
    return [tokenizer.detokenize([id for id, _ in run]) for is_masked, run in runs if is_masked]
