"""Folders. The ids in EXPECTED are those of `transformers` 4.57's AutoTokenizer."""

import json
import shutil

import pytest

from kerastok import formats
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats import adjust, ktok
from tests import data
from tests.binary_formats import samples
from tests.formats import documents, models, running

BERT, GPT2, ROBERTA, T5 = (
    "google-bert/bert-base-uncased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
)
JSON, PAIR = ["tokenizer.json"], ["vocab.json", "merges.txt"]
SHARED = {"tokenizer.json": "llama2.json", "tokenizer.model": "llama2.model"}
LLAMA = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "legacy": True}


def config(family, ending="", **options):
    return {"tokenizer_config.json": {"tokenizer_class": f"{family}Tokenizer{ending}", **options}}


def make_folder(folder, model, copied, written):
    for name in copied:
        source = data.hub_file(model, name) if model else data.shared(f"tokenizers/{SHARED[name]}")
        shutil.copyfile(source, folder / name)
    for name, content in written.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_text(text, "utf-8")
    return folder


CASES = {
    "vocab.txt": (BERT, ["vocab.txt"], config("Bert"), "Héllo [MASK]"),
    "added_tokens.json": (
        BERT,
        ["vocab.txt"],
        config("Bert")
        | {
            "added_tokens.json": {"Zork": 30523, "<X>": 30522},
            "special_tokens_map.json": {"additional_special_tokens": ["<X>"]},
        },
        "zork <X> <x>",
    ),
    "BERT's options": (
        BERT,
        JSON,
        config("Bert", do_lower_case=False, tokenize_chinese_chars=False),
        "Hello hello 中文",
    ),
    "split_special_tokens": (
        BERT,
        JSON,
        config("Bert", strip_accents=False, split_special_tokens=True),
        "É [SEP]",
    ),
    "generic class": (BERT, JSON, config("PreTrained", "Fast", do_lower_case=False), "Hello"),
    "new pad token": (
        GPT2,
        JSON,
        config("GPT2", add_prefix_space=True, pad_token="<pad>"),
        "a<pad>",
    ),
    "added_tokens_decoder": (
        GPT2,
        JSON,
        config(
            "GPT2",
            added_tokens_decoder={
                "50257": {"content": "<x>", "rstrip": True},
                "50256": {"content": "<|endoftext|>", "lstrip": True, "special": True},
            },
        ),
        "a <|endoftext|> <x> b",
    ),
    "GPT-2's files": (GPT2, PAIR, config("GPT2", add_bos_token=True), "a b<|endoftext|>"),
    "RoBERTa's files": (ROBERTA, PAIR, {"config.json": {"model_type": "roberta"}}, "a <mask> b"),
    "T5's model": (T5, ["spiece.model"], config("T5"), "a <extra_id_0> b</s> c"),
    "add_eos_token": (None, JSON, config("Llama", add_eos_token=True, **LLAMA), "a<pad>"),
    "Llama's model": (
        None,
        ["tokenizer.model"],
        config("Llama", add_bos_token=False, **LLAMA),
        "<s>a<pad>b",
    ),
}
EXPECTED = {
    "vocab.txt": ([101, 7592, 103, 102], 0),
    "added_tokens.json": ([101, 30523, 30522, 1026, 1060, 1028, 102], 0),
    "BERT's options": ([101, 100, 7592, 1746, 30387, 102], 0),
    "split_special_tokens": ([101, 100, 1031, 19802, 1033, 102], 0),
    "generic class": ([101, 7592, 102], 0),
    "new pad token": ([257, 50257], 50257),
    "added_tokens_decoder": ([64, 50256, 220, 50257, 65], 0),
    "GPT-2's files": ([50256, 64, 275, 50256], 0),
    "RoBERTa's files": ([0, 102, 50264, 741, 2], 1),
    "T5's model": ([3, 9, 32099, 3, 115, 1, 3, 75, 1], 0),
    "add_eos_token": ([1, 263, 32000, 2], 32000),
    "Llama's model": ([1, 263, 32000, 289], 32000),
}


@pytest.mark.parametrize("name", CASES)
def test_folder_gives_the_ids_of_transformers(tmp_path, name):
    *files, text = CASES[name]
    definition = formats.read(make_folder(tmp_path, *files))
    assert (*running.ids_of(definition, text), definition.pad_token_id) == EXPECTED[name]


def test_shared_cases(tmp_path):
    for case in json.loads(data.shared("cases/folders.json").read_bytes()):
        folder = tmp_path / case["name"]
        folder.mkdir()
        for name, source in case["files"].items():
            is_shared = source.startswith("tokenizers/")
            path = data.shared(source) if is_shared else data.hub_file(*source.rsplit("/", 1))
            shutil.copyfile(path, folder / name)
        make_folder(folder, None, [], {"tokenizer_config.json": case["tokenizer_config"]})
        assert running.ids_of(formats.read(folder), case["text"]) == [case["ids"]], case["name"]


def test_cased_vocabulary_that_transformers_would_lowercase_is_refused(tmp_path):
    folder = make_folder(tmp_path, "google-bert/bert-base-cased", ["vocab.txt"], config("Bert"))
    with pytest.raises(TokenizerError, match="no do_lower_case is stated"):
        formats.read(folder)
    assert running.ids_of(formats.read(folder, lowercase=False), "Hello") == [[101, 8667, 102]]


def test_settings_that_say_nothing_new_leave_the_ktok_bytes_alone():
    for name in (BERT, GPT2, ROBERTA, T5):
        assert formats.read(name) == models.definition(name)


def test_stated_name_is_kept_where_it_cannot_be_derived(tmp_path):
    names = config("PreTrained", "Fast", mask_token="<gap>", unk_token="<unk>")
    definition = formats.read(make_folder(tmp_path, None, [], STORED | names))
    assert definition.named_tokens == (("mask_token", "<gap>"),)
    assert adjust.named_token_id(definition, "mask_token") == definition.vocabulary_size() - 1


def test_tiktoken_file_under_the_name_of_a_sentencepiece_model(tmp_path):
    written = {"tokenizer.model": samples.tiktoken_file().decode()} | config("PreTrained", "Fast")
    definition = formats.read(make_folder(tmp_path, None, [], written), pattern=samples.PATTERN)
    assert running.ids_of(definition, "tea") == [[257]]


def test_subfolder(tmp_path):
    (tmp_path / "text").mkdir()
    make_folder(tmp_path / "text", None, [], STORED)
    assert formats.read(tmp_path, subfolder="text/") == formats.read(tmp_path / "text")
    with pytest.raises(TokenizerError, match="Pass subfolder='text'"):
        formats.read(tmp_path)
    with pytest.raises(FileNotFoundError, match="no subfolder 'txet'"):
        formats.read(tmp_path, subfolder="txet")


def test_config_names_the_start_end_and_pad_tokens():
    definition = formats.read("HuggingFaceTB/SmolLM2-135M-Instruct")
    ids = definition.start_token_id, definition.end_token_id, definition.pad_token_id
    assert [definition.vocabulary()[id] for id in ids] == ["<|im_start|>", *["<|im_end|>"] * 2]


@pytest.mark.filterwarnings("ignore:The vocabulary doesn't cover")
def test_roberta_three_files():
    definition = formats.read(data.shared("tokenizers/roberta-three-files"))
    assert running.ids_of(definition, "lower newer", "l low!") == [
        [0, 4, 5, 6, 19, 114, 13, 7, 6, 19, 2],
        [0, 4, 18, 3, 2],
    ]


STORED = {"tokenizer.json": documents.document()}
BYTES = {"vocab.json": documents.numbered([*ALPHABET, "a</w>", "aa</w>"]), "merges.txt": "#version"}


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (BYTES | config("Qwen2"), "Qwen2Tokenizer"),
        (BYTES | {"merges.txt": "a a</w>"}, "</w>"),
        ({"vocab.txt": "[UNK]\n"} | config("BertJapanese"), "BertJapanese"),
        ({"vocab.txt": "[UNK]\n", "config.json": {"model_type": "esm"}}, "esm"),
        (STORED | config("RoFormer"), "RoFormerTokenizer"),
        (STORED | config("ChatGLM", auto_map={"AutoTokenizer": ["a.B", None]}), "ChatGLM"),
        (STORED | config("Llama", add_prefix_space=False), "add_prefix_space"),
        (STORED | config("Llama", fix_mistral_regex=True), "fix_mistral_regex"),
        (STORED | config("GPT2", fast_tokenizer_files=["a.json"]), "fast_tokenizer_files"),
    ],
)
def test_files_whose_rules_are_in_code_are_refused(tmp_path, written, name):
    with pytest.raises(UnsupportedError, match=name):
        formats.read(make_folder(tmp_path, None, [], written))


def test_sentencepiece_model_that_its_family_renumbers_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match=r"XLMRoberta.*tokenizer\.json"):
        formats.read(make_folder(tmp_path, None, ["tokenizer.model"], config("XLMRoberta")))


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({}, "holds no tokenizer"),
        ({"vocab.json": {"a": 0}}, "not its merges.txt"),
        (BYTES | {"merges.txt": ""}, "merges.txt: The file of merges is empty"),
        ({"a.ktok": "", "b.model": ""}, "several tokenizers: a.ktok, b.model"),
        (BYTES | {"tokenizer_config.json": "{"}, "tokenizer_config.json: The JSON is damaged"),
        (BYTES | config("GPT2", pad_token=0), "tokenizer_config.json.pad_token must be a string"),
    ],
)
def test_bad_folder_is_named_with_the_cause(tmp_path, written, message):
    with pytest.raises(TokenizerError, match=message):
        formats.read(make_folder(tmp_path, None, [], written))


def test_folder_with_one_whole_tokenizer(tmp_path):
    definition = formats.read(b"[UNK]\ntea\n")
    (tmp_path / "mine.ktok").write_bytes(ktok.to_bytes(definition))
    assert formats.read(tmp_path) == definition
