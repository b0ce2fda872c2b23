"""Makes a tokenizer from other files than tokenizer.json, as `transformers` 4.57 converts them.

Each result has the folder's tokens. Where no class is named, the vocabulary decides.
"""

import dataclasses
from collections.abc import Sequence

from kerastok import definition as d
from kerastok.errors import TokenizerError
from kerastok.formats import families, parts
from kerastok.formats.huggingface.constructors import token_id, with_tokens
from kerastok.formats.huggingface.models import UNKNOWN_PENALTY
from kerastok.formats.huggingface.settings import Settings, in_code
from kerastok.formats.sentencepiece.proto import ModelProto, ModelType, PieceType
from kerastok.formats.vocabulary import Merges

_SPACE = d.Pattern(" ", "literal")
_FROM_BYTES = (d.DecodeReplace("▁", " "), d.DecodeByteFallback(), d.DecodeFuse())


def word_piece(tokens: d.Vocabulary, settings: Settings) -> d.Definition:
    _check_class(settings, "vocab.txt", "bert")
    stated = settings.config.flag("do_lower_case", None)
    uncased = families.is_uncased(tokens) if stated is None else stated
    if settings.family and stated is None and not uncased:
        raise TokenizerError(
            "The vocabulary is cased, yet no do_lower_case is stated, so `transformers` would "
            "lowercase. State it in tokenizer_config.json, or pass lowercase=True or False."
        )
    unknown, start, end, *others = (
        settings.text(f"{name}_token") or f"[{name.upper()}]"
        for name in ("unk", "cls", "sep", "pad", "mask")
    )
    present = [] if settings.family else {start, end, *others}.intersection(tokens)
    definition = families.word_piece_definition(
        tokens, lowercase=uncased, strip_accents=uncased, oov_token=unknown, special_tokens=present
    )
    if settings.family:
        definition = dataclasses.replace(definition, added_tokens=())
    definition = with_tokens(definition, settings)
    start_id, end_id = definition.token_id(start), definition.token_id(end)
    if start_id is None or end_id is None:
        return definition
    return dataclasses.replace(definition, template=parts.bert_template(start_id, end_id))


def byte_pair(tokens: d.Vocabulary, merges: Merges, settings: Settings) -> d.Definition:
    _check_class(settings, "a vocabulary and merges", "gpt2", "roberta")
    if any(right.endswith("</w>") for _, right in merges):
        raise in_code("BPE whose words end in </w>, from a vocabulary and merges alone,")
    if not settings.family:
        if set(families.ROBERTA_TOKENS) <= set(tokens):
            return with_tokens(families.roberta_definition(tokens, merges), settings)
        special = {families.END_OF_TEXT}.intersection(tokens)
        plain = families.byte_pair_definition(tokens, merges, unsplittable_tokens=special)
        return with_tokens(plain, settings)
    model = families.whole_model(tokens, merges)
    definition = d.Definition(model, splitter=(d.ByteLevel(),), decoder=(d.DecodeByteLevel(),))
    definition, template = with_tokens(definition, settings), d.Template()
    if settings.tokenizer_class.converter == "roberta":
        start, end = (token_id(definition, settings, f"{name}_token") for name in ("cls", "sep"))
        template = parts.roberta_template(start, end, True, False)
    elif settings.config.flag("add_bos_token", False):
        slot = d.TokenSlot(token_id(definition, settings, "bos_token"))
        template = d.Template((slot, *template.single), (slot, *template.pair))
    return dataclasses.replace(definition, template=template)


def sentence_piece(proto: ModelProto, settings: Settings) -> d.Definition:
    """The ids can differ from SentencePiece's own, beside special tokens and in runs of spaces."""
    _check_class(settings, "a SentencePiece model", "llama", "gemma", "t5")
    config, converter = settings.config, settings.tokenizer_class.converter
    legacy = config.flag("legacy", True)
    adds_space = config.flag("add_prefix_space", "add_prefix_space" not in config.values)
    metaspace = d.Metaspace(
        prepend="never" if not adds_space else "always" if legacy else "first",
        split=converter == "t5",
    )
    base = _pieces(proto, settings)
    escape = d.Replace(_SPACE, "▁")
    if converter == "t5":
        base = dataclasses.replace(
            base,
            normalizer=(
                *([d.Precompiled(proto.charsmap, by_grapheme=True)] if proto.charsmap else []),
                d.Strip(left=False, right=True),
                d.Replace(d.Pattern(" {2,}", "oniguruma"), "▁"),
            ),
            splitter=(metaspace,),
            decoder=(d.DecodeMetaspace(strip_first=adds_space),),
        )
    elif converter == "gemma":
        splitter = (d.Split(_SPACE, "merged_with_previous"),)
        base = dataclasses.replace(
            base, normalizer=(escape,), splitter=splitter, decoder=_FROM_BYTES
        )
    else:
        base = dataclasses.replace(
            base,
            normalizer=(*[d.Prepend("▁")] * adds_space, escape) if legacy else (),
            splitter=() if legacy else (metaspace,),
            decoder=(*_FROM_BYTES, *[d.DecodeStrip(" ", 1, 0)] * adds_space),
        )
    definition = with_tokens(base, settings)
    if converter == "t5" and (id := definition.token_id("</s>")) is not None:
        single = (d.TextSlot(0), d.TokenSlot(id))
        template = d.Template(single, (*single, d.TextSlot(1), d.TokenSlot(id)))
        return dataclasses.replace(definition, template=template)
    return definition


def _pieces(proto: ModelProto, settings: Settings) -> d.Definition:
    """The model, with its control and user-defined symbols as added tokens."""
    converter = settings.tokenizer_class.converter
    pieces, scores = list(proto.pieces), list(proto.scores)
    if converter == "t5":
        extra = [f"<extra_id_{n}>" for n in reversed(range(settings.count("extra_ids", 100)))]
        pieces, scores = pieces + extra, scores + [0.0] * len(extra)
    first = [settings.numbered[id].text if id in settings.numbered else None for id in range(3)]
    if converter == "gemma":
        first = [settings.text(f"{name}_token") for name in ("pad", "eos", "bos")]
    if any(text not in (None, piece) for text, piece in zip(first, pieces, strict=False)):
        raise in_code("Renaming the first three pieces of a SentencePiece model")
    if converter == "gemma" and "\t" not in pieces and "<0x09>" in pieces:
        pieces[pieces.index("<0x09>")] = "\t"

    unknown_id, fallback = proto.ids[PieceType.UNKNOWN][0], converter != "t5"
    model: d.Model
    if proto.model_type == ModelType.BPE:
        merges = _merges(pieces, scores)
        model = d.BPE(tuple(pieces), merges, None, unknown_id, True, byte_fallback=fallback)
    elif converter == "t5":
        model = d.Unigram(tuple(pieces), tuple(scores), unknown_id, min(scores) - UNKNOWN_PENALTY)
    else:
        raise in_code(f"A Unigram model under the class {settings.family!r}")
    controls = proto.ids[PieceType.CONTROL]
    turns = ("<start_of_turn>", "<end_of_turn>") if converter == "gemma" else ()
    added = (
        d.AddedToken(pieces[id], id, special=id in controls or pieces[id] in turns)
        for id in sorted(controls + proto.ids[PieceType.USER_DEFINED])
    )
    return d.Definition(model, tuple(added))


def _merges(pieces: Sequence[str], scores: Sequence[float]) -> Merges:
    """Every way to make a piece of two others: the best score first, then the longer halves.

    >>> _merges(["t", "e", "a", "te", "ea", "tea"], [0, 0, 0, -1, -3, -2])
    (('t', 'e'), ('te', 'a'), ('t', 'ea'), ('e', 'a'))
    """
    known = set(pieces)
    found = [
        (-score, -cut, cut - len(piece), id, piece[:cut], piece[cut:])
        for id, (piece, score) in enumerate(zip(pieces, scores, strict=True))
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]
    return tuple(merge[-2:] for merge in sorted(found))


def _check_class(settings: Settings, files_at_hand: str, *converters: str) -> None:
    if settings.family and settings.tokenizer_class.converter not in converters:
        name = settings.config.text("tokenizer_class", settings.family)
        raise in_code(f"{name[:60]!r} from {files_at_hand} alone")
