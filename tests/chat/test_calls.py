"""Arguments and results, on a Codec and a layer."""

import dataclasses
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kerastok
from tests.chat.support import codec, peer, say, tokenizer_json
from tests.chat.templates import INSTRUCTIONS, TAGGED, chatml

CHATS = [say("Hello there", "the tea", "and", "more tea"), say("a", "b"), say("c")]


def listed(rows):
    return {name: np.asarray(values).tolist() for name, values in rows.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}
    (path / "tokenizer.json").write_text(tokenizer_json("bytes"))
    (path / "tokenizer_config.json").write_text(json.dumps(config))
    (path / "chat_template.jinja").write_text(INSTRUCTIONS)
    (path / "additional_chat_templates").mkdir()
    (path / "additional_chat_templates" / "tool_use.jinja").write_text("{{ tools | length }}")
    return path


@pytest.mark.parametrize("length", [None, "longest", 9, 60])
@pytest.mark.parametrize("cut", ["right", "left"])
@pytest.mark.parametrize("pad", ["right", "left"])
def test_rows_are_cut_and_padded_as_in_transformers(length, cut, pad):
    theirs = peer(padding_side=pad, truncation_side=cut, pad_token="</s>")
    fixed = {"padding": "max_length", "truncation": True, "max_length": length}
    options = fixed if isinstance(length, int) else {"padding": True}
    expected = theirs.apply_chat_template(
        CHATS, chat_template=TAGGED, return_dict=True, return_assistant_tokens_mask=True, **options
    )
    ours = codec(padding_side=pad, truncation_side=cut, pad_token="</s>")
    for rows in (
        ours.encode_chat(CHATS, chat_template=TAGGED, sequence_length=length),
        ours.with_length(length).encode_chat(CHATS, chat_template=TAGGED),
    ):
        assert [rows[name].dtype for name in rows] == [np.int32, bool, bool]
        assert list(listed(rows).values()) == [
            expected[name] for name in ("input_ids", "attention_mask", "assistant_masks")
        ]


def test_one_conversation_gives_vectors_and_none_gives_no_rows():
    one, batch = (codec().encode_chat(c, chat_template=TAGGED) for c in (CHATS[0], CHATS[:1]))
    assert listed(one) == {name: rows[0] for name, rows in listed(batch).items()}
    empty = codec().encode_chat([], chat_template=TAGGED, sequence_length=4)
    assert [rows.shape for rows in empty.values()] == [(0, 4)] * 3


def test_the_output_type_is_followed():
    options = {"chat_template": INSTRUCTIONS, "sequence_length": 7}
    tokens = codec(token_out_type="string").encode_chat(CHATS[1], **options)["token_ids"]
    assert tokens.tolist() == ["<s>", "[INST]", "a", "[/INST]", "b", "</s>", ""]
    assert (
        codec(token_out_type="int64").encode_chat(CHATS, **options)["token_ids"].dtype == np.int64
    )


def test_messages_may_come_from_a_table_or_an_sdk():
    message = dataclasses.make_dataclass("Message", ["role", "content"])
    given = np.array([message("user", np.str_("a\ud800")), {"role": b"assistant", "content": b"b"}])
    found, expected = (
        codec().encode_chat([c], chat_template=TAGGED) for c in (given, say("a\ufffd", "b"))
    )
    assert listed(found) == listed(expected)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"conversations": "Hi"}, TypeError, "list of messages"),
        ({"conversations": say("a")[0]}, TypeError, "list of messages"),
        ({"conversations": ["Hi"]}, TypeError, "list of messages"),
        ({"conversations": [say("a"), "Hi"]}, TypeError, "list of messages"),
        ({"conversations": say(np.zeros(1))}, TypeError, "not a value of type ndarray"),
        ({"note": object()}, ValueError, "writes a value of type object"),
        ({"tools": [len]}, TypeError, "get_json_schema"),
        ({"max_length": 3}, TypeError, "Use sequence_length"),
        ({"continue_final_message": True}, TypeError, "takes no continue_final_message"),
        ({"sequence_length": 0}, ValueError, "sequence_length"),
        ({"chat_template": None}, ValueError, "has no chat template"),
        ({"chat_template": "rag"}, ValueError, "Jinja source or one of"),
        ({"chat_template": "{" * (1 << 21)}, kerastok.TokenizerError, "limit is 1,048,576"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    usual = {"conversations": say("a"), "chat_template": chatml("note")}
    with pytest.raises(error, match=message):
        codec().encode_chat(**usual | arguments)


def test_a_folders_templates_are_chosen_by_name_and_stored(folder):
    loaded = kerastok.Codec.load(folder)
    expected = listed(codec().encode_chat(CHATS, chat_template=INSTRUCTIONS))
    assert listed(loaded.encode_chat(CHATS)) == expected
    for each in pickle.loads(pickle.dumps(loaded)), kerastok.Codec.load(loaded.to_bytes()):
        assert listed(each.encode_chat(CHATS)) == expected
        assert each.detokenize(each.encode_chat(say("a"), tools=[{}])["token_ids"]) == "1"
        assert listed(each.encode_chat(CHATS, tools=[{}], chat_template="default")) == expected


def test_a_template_as_windows_saves_it_gives_the_same_rows(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "chat_template.jinja").write_text(chatml() + "\n", "utf-8-sig", newline="\r\n")
    expected = codec().encode_chat(CHATS, chat_template=chatml())
    assert listed(kerastok.Codec.load(copy).encode_chat(CHATS)) == listed(expected)


def test_threads_share_a_codec():
    chats = [say(*["tea " * n] * (n % 7 + 1)) for n in range(200)]

    def encode(chat):
        return listed(codec().encode_chat(chat, chat_template=INSTRUCTIONS))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(encode, chats)) == list(map(encode, chats))


def test_a_layer_gives_tensors_whose_ids_carry_their_mask(folder, engine):
    import keras

    layer = kerastok.load(folder, sequence_length=24, engine=engine)
    layer = kerastok.Tokenizer.from_config(json.loads(json.dumps(layer.get_config())))
    chats = [*CHATS, say("</s>", "é")]
    rows = layer.encode_chat(chats)
    assert all(map(keras.ops.is_tensor, rows.values()))
    assert listed(rows) == listed(kerastok.Codec.load(folder, 24).encode_chat(chats))
    assert layer.detokenize(rows["token_ids"])[1] == "<s>[INST]a[/INST]b</s>"
    with pytest.raises(kerastok.UnsupportedError, match="no assistant_mask"):
        layer.encode_chat(chats, chat_template="{{ messages }}")["assistant_mask"]
