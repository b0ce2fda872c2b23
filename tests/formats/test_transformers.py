"""Folders against `transformers` 4.57: tokenizer classes crossed with files and settings."""

import functools
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import huggingface_hub
import pytest

from kerastok import formats
from kerastok.definition import TokenSlot
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError
from kerastok.formats import adjust
from kerastok.formats.huggingface import classes
from tests import data
from tests.binary_formats import samples
from tests.formats import documents, models, running
from tests.formats.documents import added, document, kind

PYTHON = data.ROOT / ".venv-transformers" / "bin" / "python"
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason=f"needs {PYTHON}; .ci/run makes it")

CLASSES = """
    Bert GPT2 Roberta Llama Gemma T5 PreTrained GPTNeoX Nllb
    Albert Bart Barthez BigBird Blenderbot Bloom Camembert CLIP CodeGen CodeLlama Cohere ConvBert
    Deberta DebertaV2 DistilBert DPRContextEncoder DPRQuestionEncoder Electra FNet Funnel Herbert
    LayoutLM LED Longformer Lxmert MBart MBart50 MobileBert MPNet MT5 Mvp Nougat OpenAIGPT Pegasus
    Qwen2 Realm Reformer RemBert RetriBert Splinter SqueezeBert Whisper XGLM XLMRoberta XLNet
""".split()  # noqa: SIM905
TEXTS = [
    "the  tea <mask> a ",
    *["", " ", "Hello É 茶の", "<s>tea</s> <unk>a<pad> <S>", "a [MASK] [CLS][SEP] [mask]"],
    *["a <x> <X> <y> b <z> <new> ", "<|endoftext|> a\t\n     b", "<extra_id_1> <unk_5> de_DE"],
    *running.generated_texts(15, ["<s>", "</s>", "<x>", " "]),
]


def token(content, **flags):
    return {key: value for key, value in added(content, **flags).items() if key != "id"}


def tokenizer_config(**values):
    return {"tokenizer_config.json": values}


SETTINGS = {
    "none": {},
    "space": tokenizer_config(add_prefix_space=True, trim_offsets=False, padding_side="left"),
    "no space": tokenizer_config(add_prefix_space=False, legacy=False, truncation_side="left"),
    "null": tokenizer_config(add_prefix_space=None, strip_accents=None, padding_side="right"),
    "not legacy": tokenizer_config(legacy=False, extra_ids=3, split_special_tokens=True),
    "case": tokenizer_config(do_lower_case=False, strip_accents=True, tokenize_chinese_chars=False),
    "basic": tokenizer_config(do_lower_case=True, do_basic_tokenize=False, never_split=["É"]),
    "start": tokenizer_config(add_bos_token=True, bos_token="<s>", src_lang="de_DE"),
    "end": tokenizer_config(add_bos_token=False, add_eos_token=True, legacy_behaviour=True),
    "converted": tokenizer_config(from_slow=True),
    "no file": tokenizer_config(tokenizer_file=None),
    "named": tokenizer_config(
        pad_token="<new>",
        mask_token="<mask>",
        sep_token=token("</s>", lstrip=True) | {"__type": "AddedToken"},
        additional_special_tokens=["<y>", "<x>"],
        extra_special_tokens={"image_token": "<z>"},
        chat_template="{{ bos_token }}{{ image_token }}{{ additional_special_tokens }}",
    ),
    "numbered": tokenizer_config(
        pad_token="<y>",
        added_tokens_decoder={
            "1": token("<s>", special=True, normalized=True, rstrip=True),
            "9001": token("<x>", normalized=True, rstrip=True),
            "9000": token("<y>", lstrip=True),
        },
        chat_template=[{"name": "default", "template": "a"}, {"name": "rag", "template": "b"}],
    ),
    "older files": tokenizer_config(additional_special_tokens=["<y>"], chat_template="stale")
    | {
        "special_tokens_map.json": {
            "additional_special_tokens": ["<z>", "<y>"],
            "pad_token": {"content": "<pad>", "lstrip": True, "normalized": False},
        },
        "added_tokens.json": {"<X>": 9001, "<z>": 9000},
        "chat_template.jinja": "{{ eos_token }}\r\n",
        "additional_chat_templates/tool_use.jinja": "tools",
    },
}


@functools.cache
def file_sets():
    pieces = documents.word_piece()
    pieces["vocab"] = documents.numbered([*pieces["vocab"], "[UNK]", "[CLS]", "[SEP]"])
    byte_pairs = documents.bpe(ALPHABET, "Ġ", more=["<mask>"], unk_token=None)
    trimming = {"trim_offsets": True, "add_prefix_space": True}
    padding = {"strategy": "BatchLongest", "direction": "Left", "pad_to_multiple_of": None}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "<unk>"}
    truncation = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    byte_level = documents.byte_level(add_prefix_space=True)
    options = {"byte_fallback": True, "user_defined_symbols": ["<x>"], "model_type": "bpe"}
    options |= {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    llama = {"tokenizer.model": samples.train(**options, allow_whitespace_only_pieces=True)}
    options |= {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}
    t5 = {"spiece.model": samples.train(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)}

    def stored(*model, **stages):
        made = document(*model, **stages, added_tokens=[added("<mask>", normalized=True)])
        ids = made["model"]["vocab"]
        for index, entry in enumerate(made["added_tokens"]):
            entry["id"] = index if index < 3 else len(ids) - ("<mask>" in ids)
        return {"tokenizer.json": made}

    escaping = stored(pre_tokenizer=documents.metaspace(), padding=padding, truncation=truncation)
    return {
        "BERT's": stored(
            pieces,
            normalizer=documents.bert(cjk=False, accents=False, lowercase=False),
            pre_tokenizer=kind("BertPreTokenizer"),
            post_processor=kind("BertProcessing", **documents.MARKERS),
        ),
        "RoBERTa's": stored(
            byte_pairs,
            pre_tokenizer=byte_level,
            post_processor=kind("RobertaProcessing", **documents.MARKERS, **trimming),
        ),
        "sequences": stored(
            byte_pairs,
            normalizer=kind("Sequence", normalizers=[documents.bert(lowercase=False)]),
            pre_tokenizer=kind("Sequence", pretokenizers=[documents.byte_level()]),
            post_processor=documents.byte_level(True, True),
        ),
        "with models": escaping | llama | t5,
        "vocab.txt": {"vocab.txt": "\n".join(filter(str.isprintable, uncased(pieces["vocab"])))},
        "merges": {
            "vocab.json": byte_pairs["vocab"],
            "merges.txt": "".join(
                f"{a} {b}\n" for a, b in [("#version:", 0), *byte_pairs["merges"][:-1]]
            ),
        },
        "Llama's": llama,
        "Gemma's": {
            "tokenizer.model": samples.train(**options, bos_piece="<bos>", eos_piece="<eos>")
        },
        "T5's": t5,
    }


def uncased(tokens):
    return [t for t in tokens if t.strip() == t and (t == t.lower() or t.startswith("["))]


STORED = ["BERT's", "RoBERTa's", "sequences", "with models"]
LOOSE = {"bert": "vocab.txt", "gpt2": "merges", "roberta": "merges"}
LOOSE |= {"llama": "Llama's", "gemma": "Gemma's", "t5": "T5's"}


def crossed(stride):
    """The first nine classes meet every setting. Of the rest, every `stride`th case is taken."""
    count = itertools.count()
    for place, name in enumerate(CLASSES):
        loose = LOOSE.get(classes.CLASSES[name.lower()].converter)
        for files, setting in itertools.product([*STORED, *filter(None, [loose])], SETTINGS):
            always = (place < 9 and files == (loose or "RoBERTa's")) or (files, setting) == (
                "sequences",
                "none",
            )
            if next(count) % stride == 0 or always:
                yield name, files, setting


def write(folder, files):
    for name, content in files.items():
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def ask(folders):
    result = subprocess.run(
        [PYTHON, "-P", Path(__file__).with_name("transformers_oracle.py")],
        input=json.dumps({"folders": list(map(str, folders)), "texts": TEXTS}),
        env=os.environ | {"HF_HUB_OFFLINE": "1", "TOKENIZERS_PARALLELISM": "false"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def describe(definition):
    runner = running.Native(definition)
    batch, first = runner.tokenize(TEXTS), runner.tokenize(TEXTS[:1], unit="char")
    halves = running.rows(*runner.tokenize(["a", "b"], template=False)[:2])
    pair = [
        (id, slot.segment)
        for slot in definition.template.pair
        for id in ([slot.id] if isinstance(slot, TokenSlot) else halves[slot.index])
    ]
    templates = dict(definition.chat_templates)
    return {
        "ids": running.rows(batch.ids, batch.row_splits),
        "offsets": [[int(a), int(b)] for a, b in zip(first.starts, first.ends, strict=True)],
        "pair": list(map(list, zip(*pair, strict=True))),
        "pad": definition.pad_token_id,
        "size": definition.vocabulary_size(),
        "special": [token.id for token in definition.added_tokens if token.special],
        "sides": [definition.padding_side, definition.truncation_side],
        "chat": templates if len(templates) > 1 else templates.get("default"),
    }


def refusal(name, files, setting):
    """What the message must name, in the cases that may be refused."""
    renames = name == "Pegasus" and setting in ("named", "numbered")
    if (renames or setting in ("converted", "no file")) and files in STORED:
        return "sets aside|from a SentencePiece model alone|first three pieces"
    if name == "Nllb" and setting in ("start", "named", "older files"):
        return "src_lang"  # `transformers` puts the unknown token in its place
    if files == "Gemma's" and setting in ("start", "named", "numbered"):
        return "first three pieces"
    # A stated add_prefix_space converts the model, whose first pieces that tokenizer.json renames.
    converts = files == "with models" and setting in ("space", "no space")
    return "first three pieces" if "T5" in name and (setting == "numbered" or converts) else None


def differences(folder, answer, refusal):
    """Where `transformers` itself fails, there are no ids to differ from."""
    try:
        definition = formats.read(folder)
    except TokenizerError as error:
        expected = "error" in answer or (refusal and re.search(refusal, str(error)))
        return [] if expected else [str(error)]
    if "error" in answer:
        return []
    found = [
        (key, *next(p for p in zip(ours, answer[key], TEXTS, strict=True) if p[0] != p[1]))
        if key == "ids"
        else (key, ours, answer[key])
        for key, ours in describe(definition).items()
        if ours != answer[key]
    ]
    source = "".join(dict(definition.chat_templates).values())
    for name, text in answer["named"].items():
        if name in source and isinstance(text, list):
            ours = [text for key, text in definition.named_tokens if key == name]
            found += [(name, ours, text)] * (ours != text)
        elif name in source:
            found += [name] * (adjust.named_token_id(definition, name) != definition.token_id(text))
    return found


@pytest.mark.parametrize(
    "stride",
    [
        17,
        pytest.param(5, marks=pytest.mark.thorough),
        pytest.param(1, marks=pytest.mark.slow),
    ],
)
def test_classes_crossed_with_settings(tmp_path, stride):
    cases = list(crossed(stride))
    folders = []
    for index, (name, files, setting) in enumerate(cases):
        config = {
            "tokenizer_class": f"{name}Tokenizer" + "Fast" * (index % 2 or name == "PreTrained")
        }
        config |= SETTINGS[setting].get("tokenizer_config.json", {})
        written = file_sets()[files] | SETTINGS[setting] | tokenizer_config(**config)
        folders.append(write(tmp_path / str(index), written))
    reply = ask(folders)

    wrong = {}
    for case, folder, answer in zip(cases, folders, reply["answers"], strict=True):
        if found := differences(folder, answer, refusal(*case)):
            wrong[case] = found
    assert not wrong, "\n".join(f"{case}: {found}"[:400] for case, found in wrong.items())
    answered = {case for case, a in zip(cases, reply["answers"], strict=True) if "error" not in a}
    assert {name.lower() for name, _, _ in answered} == set(classes.CLASSES)
    assert len(answered) > len(cases) * 0.7

    for model_type, fast in reply["model_types"].items():
        ours, theirs = (
            classes.of_model_type(model_type),
            (fast or "").lower()[: -len("TokenizerFast")],
        )
        assert ours == theirs or not {ours, theirs} & classes.CLASSES.keys(), model_type


@pytest.mark.thorough
def test_published_models():
    patterns = ["tokenizer*", "config.json", "*_tokens*.json", "*.jinja"]
    folders = [
        huggingface_hub.snapshot_download(name, allow_patterns=patterns) for name in models.HUB
    ]
    for folder, answer in zip(folders, ask(folders)["answers"], strict=True):
        assert "error" not in answer
        assert differences(folder, answer, None) == [], folder
