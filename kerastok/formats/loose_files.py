"""Folders with no tokenizer.json, where the model's family decides what the files mean."""

import dataclasses
import re
from pathlib import Path

from kerastok.definition import AddedToken, Definition, Template, TextSlot, TokenSlot
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats import detect, families, files, parts
from kerastok.formats.fields import Fields
from kerastok.formats.huggingface import settings as hf
from kerastok.formats.huggingface.added_tokens import NO_ID, add_tokens
from kerastok.formats.vocabulary import read_merges, read_vocabulary, token_ids

_BERT = {"bert", "convbert", "distilbert", "electra", "layoutlm", "mobilebert", "squeezebert"}
_GPT2 = {"gpt2", "gpt_neo", "gptj"}
_ROBERTA = {"roberta", "bart", "led", "longformer"}
_LLAMA = {"llama", "mistral", "gemma"}
_T5 = {"t5", "mt5"}


def word_piece(path: Path, settings: hf.Settings, lowercase: bool | None = None) -> Definition:
    tokens = read_vocabulary(path)
    with files.naming(path.parent):
        _check_family(settings, _BERT, path.name)
        config = settings.config
        if not config.flag("do_basic_tokenize", True) or config.get(
            "never_split", list, default=[]
        ):
            raise UnsupportedError("do_basic_tokenize=false and never_split are not supported.")
        if lowercase is not None:
            config = Fields(config.values | {"do_lower_case": bool(lowercase)}, config.where)
            settings = dataclasses.replace(settings, config=config)
        uncased = detect.is_uncased(tokens)
        keys = ["unk", "cls", "sep", "pad", "mask"]
        unknown, start, end, *others = (
            settings.named(f"{key}_token") or f"[{key.upper()}]" for key in keys
        )
        ids = token_ids(tokens)
        definition = families.word_piece_definition(
            tokens,
            lowercase=uncased,
            strip_accents=uncased,
            oov_token=unknown,
            special_tokens=[name for name in (start, end, *others) if name in ids],
        )
        if start in ids and end in ids:
            template = parts.bert_template(ids[start], ids[end])
            definition = dataclasses.replace(definition, template=template)
        elif settings.family():
            raise TokenizerError(f"{path.name} lacks {start} or {end}, which BERT needs.")
        return hf.apply_tokens(hf.apply_options(definition, settings), settings)


def byte_pair(vocabulary_path: Path, merges_path: Path, settings: hf.Settings) -> Definition:
    tokens, merges = read_vocabulary(vocabulary_path), read_merges(merges_path)
    with files.naming(vocabulary_path.parent):
        _check_family(settings, _GPT2 | _ROBERTA, vocabulary_path.name)
        if any(right.endswith("</w>") for _, right in merges):
            raise _needs_tokenizer_json("BPE whose words end in </w>", vocabulary_path.name)
        family = settings.family()
        if family in _ROBERTA or (not family and set(families.ROBERTA_TOKENS) <= set(tokens)):
            definition = families.roberta_definition(tokens, merges)
            return hf.apply_tokens(hf.apply_options(definition, settings), settings)
        special = {families.END_OF_TEXT}.intersection(tokens)
        definition = families.byte_pair_definition(tokens, merges, unsplittable_tokens=special)
        definition = hf.apply_tokens(hf.apply_options(definition, settings), settings)
        return hf.with_bos_and_eos(definition, settings)


def roberta_three_files(
    alphabet_path: Path, vocabulary_path: Path, merges_path: Path
) -> Definition:
    """The layout of the Java library, with its own spelling of bytes and Java's escapes."""
    with files.naming(alphabet_path):
        spelling = Fields(files.parse_json(files.read_file(alphabet_path)))
        table = {ord(spelling.character(str(byte))): ALPHABET[byte] for byte in range(256)}
        if len(table) < len(ALPHABET):
            raise TokenizerError("Two bytes have the same character.")

    def respell(token: str) -> str:
        return re.sub(r"\\u([0-9a-cA-C][0-9a-fA-F]{3})", _unescape, token).translate(table)

    tokens = [token and respell(token) for token in read_vocabulary(vocabulary_path)]
    merges = [(respell(left), respell(right)) for left, right in read_merges(merges_path)]
    with files.naming(vocabulary_path.parent):
        return families.roberta_definition(tokens, merges)


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16))


def sentence_piece(definition: Definition, settings: hf.Settings) -> Definition:
    """Adds the family's template and the config's new tokens."""
    _check_family(settings, _LLAMA | _T5, "a SentencePiece model")
    config, family = settings.config, settings.family()
    tokens = [*settings.numbered]
    if family in _T5 and not settings.replace_flags:
        count = config.id("extra_ids") if "extra_ids" in config else 100
        tokens[:0] = [AddedToken(f"<extra_id_{n}>", NO_ID) for n in reversed(range(count))]
    known = set(definition.vocabulary())
    new = {}
    for token in [*tokens, *settings.special_tokens()]:
        if token.text not in known and token.text not in new:
            new[token.text] = dataclasses.replace(token, normalized_text=None)
    # In legacy mode, each stretch between added tokens is a text of its own to SentencePiece.
    legacy = config.flag("legacy", True)
    if new and not legacy:
        raise _needs_tokenizer_json("legacy=false with added tokens", "a SentencePiece model")
    if family and legacy:
        own = (
            dataclasses.replace(t, matched=t.matched or t.special) for t in definition.added_tokens
        )
        definition = dataclasses.replace(definition, added_tokens=tuple(own))
    if family in _LLAMA - {"gemma"} and not config.flag("add_prefix_space", True):
        raise _needs_tokenizer_json("add_prefix_space=false", "a SentencePiece model")
    definition = add_tokens(definition, new.values(), definition.vocabulary_size())
    definition = hf.with_named_markers(definition, settings)
    if family in _T5 and definition.end_token_id is not None:
        end = TokenSlot(definition.end_token_id)
        template = Template((TextSlot(0), end), (TextSlot(0), end, TextSlot(1), end))
        return dataclasses.replace(definition, template=template)
    return hf.with_bos_and_eos(definition, settings)


def _check_family(settings: hf.Settings, known: set[str], files_at_hand: str) -> None:
    if settings.family() not in {"", *known}:
        name = settings.config.text("tokenizer_class")
        raise _needs_tokenizer_json(repr(name[:60]), files_at_hand)


def _needs_tokenizer_json(what: str, files_at_hand: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} is not supported from {files_at_hand} alone: its rules are in `transformers`' "
        "code. Save it there with save_pretrained, and load the tokenizer.json."
    )
