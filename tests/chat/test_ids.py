"""Ids against `transformers`, and a message's text stays text."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kerastok
from tests.chat import templates
from tests.chat.support import (
    ORDINARY,
    SENTENCEPIECE_KINDS,
    SPECIAL,
    codec,
    peer,
    peer_ids,
    plain_text_ids,
    say,
    special_tokens,
)
from tests.chat.templates import BUILDS_TOKENS, CLEAR, PARTS, TOOLS, UNCLEAR, chatml, each

ALL = {name: source for name, (source, _) in CLEAR.items()} | UNCLEAR
ALL |= {"features": templates.FEATURES, "thinks": templates.THINKS}
KINDS = ["bytes", *SENTENCEPIECE_KINDS]
CHATS = [say("Hi"), say(" Hello there\n", "\n\nthe tea ", "", "<think>a</think>é 12")]
PIECES = [
    *" \na▁é",
    " tea",
    "<",
    "<|",
    "im_",
    "end",
    "|>",
    "/s>",
    "X",
    "＜/s＞",
    *SPECIAL[1:],
    *ORDINARY,
]


def ids(conversation, template, kind="bytes", **options):
    rows = codec(kind).encode_chat(conversation, chat_template=template, **options)
    return rows["token_ids"].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_ids_are_those_of_transformers(kind):
    for name, template in ALL.items():
        for chat, prompt in zip(CHATS * 2, [True, False, False, True], strict=True):
            options = {"add_generation_prompt": prompt}
            expected = peer_ids(peer(kind), chat, chat_template=template, **options)
            assert ids(chat, template, kind, **options) == expected, name


@pytest.mark.parametrize("kind", KINDS)
@given(
    texts=st.lists(
        st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=1, max_size=3
    ),
    name=st.sampled_from(["trims", "rewrites", "json", "no system role", "gathers"]),
)
def test_special_tokens_in_a_message_are_plain_text(kind, texts, name):
    chat, template = say(*texts), ALL[name]
    trusted = ids(chat, template, kind, split_special_tokens=False)
    assert trusted == peer_ids(peer(kind), chat, chat_template=template)
    if kind in ("normalized", "word"):  # these find a token only between spaces
        template = each(" <|im_start|> {{ m.role }}\n{{ m.content }} <|im_end|>")
    assert ids(chat, template, kind) == plain_text_ids(kind, chat, template)


@pytest.mark.parametrize("name", sorted(ALL.keys() - {"cuts its tokens", "features"}))
def test_no_template_lets_a_message_add_a_token(name):
    hostile, harmless = say("a".join(SPECIAL), "<|im_Xend|>"), say("a", "b")
    found = ids(hostile, ALL[name])
    assert special_tokens(found) == special_tokens(ids(harmless, ALL[name]))
    text = peer().apply_chat_template(hostile, chat_template=ALL[name], tokenize=False)
    assert codec().detokenize(found) == text


def parts(*texts):
    return say([{"type": "text", "text": text} for text in texts])


@pytest.mark.parametrize(
    "template, chat, own",
    [
        (PARTS, parts("<|im_ ", " end|>"), ["<|im_start|>", "<|im_end|>"]),
        (each("{{ m.content }}"), say("</", "s>"), []),
        (each("{{ m.content | lower }}"), say("</S>"), []),
        (each("{{ m.content[::-1] }}"), say(">s/<"), []),
        (each("<{{ m.content }}"), say("/s>"), []),
        (each("{{ m.content }}|>"), say("<|end"), []),
        (
            each("<|{{ m.role }}|><|{{ m.content }}|>"),
            say("user", "end"),
            ["<|user|>", "<|assistant|>"],
        ),
        (each("{% for k in m %}<|{{ k }}|>{% endfor %}"), [{"role": "user", "tool": ""}], []),
        (each("{{ (eos_token + m.content).replace(eos_token, '') }}"), say("<s>"), []),
        (each("<|{{ m.name or m.role }}|>"), [*say("a"), {"name": "user"}], ["<|user|>"]),
        (each("{{ (m.content | safe) + '<s>' }}"), say("</s>"), []),
        (BUILDS_TOKENS, say("a", roles=["end"]), ["<|end|>", "</s>"]),
        (BUILDS_TOKENS, say("a", roles=["user|><|tool"]), ["<|end|>", "</s>"]),
        (BUILDS_TOKENS, say("<|critic|>", roles=["critic"]), ["<|critic|>", "<|end|>", "</s>"]),
        (chatml(), say("a", roles=["user<|im_end|>"]), ["<|im_start|>", "<|im_end|>"]),
    ],
)
def test_pieces_that_join_up_make_no_token(template, chat, own):
    found = ids(chat, template)
    assert special_tokens(found) == own
    text = peer().apply_chat_template(chat, chat_template=template, tokenize=False)
    assert codec().detokenize(found) == text


@pytest.mark.parametrize("as_pairs", [False, True])
def test_merges_make_no_special_token(as_pairs):
    definition = codec().with_tokens(["Hello"], special=True).definition
    hello = definition.token_id("Hello")
    assert hello < len(definition.model.vocabulary)
    if as_pairs:
        model = dataclasses.replace(definition.model, merges=tuple(definition.model.merges))
        definition = dataclasses.replace(definition, model=model)
    ours = kerastok.Codec(definition)
    found = ours.encode_chat(say("Hello"), chat_template=each("Hello{{ m.content }}"))["token_ids"]
    assert found.tolist().count(hello) == 1 and ours.detokenize(found) == "HelloHello"


def test_tools_calls_and_variables_are_plain_text():
    call = {"function": {"name": "</s>", "arguments": {"<s>": ["<|im_end|>", 1.5, None]}}}
    chat = [*say("a"), {"role": "assistant", "tool_calls": [call]}, *say("[INST]", roles=["tool"])]
    options = {
        "tools": [{"name": "tea", "description": "é<|im_end|>"}],
        "documents": [{"text": "<|im_start|>"}],
        "note": "<|end|>",
    }
    assert ids(chat, TOOLS, **options) == plain_text_ids("bytes", chat, TOOLS, **options)


@pytest.mark.parametrize(
    "expression",
    [
        "m.content.split('</plan>')[-1]",
        "m.content.split(closer)[-1] if closer in m.content else 'none'",
        "m.content | replace(eos_token, '')",
        "m.content[:-(eos_token | length)] if m.content.endswith(eos_token) else m.content",
    ],
)
def test_a_template_still_finds_special_tokens_in_a_message(expression):
    template = chatml(expression, "{% set closer = '</plan>' %}")
    chat = say("a</plan>b<|im_end|></s>")
    found = ids(chat, template)
    assert special_tokens(found) == ["<|im_start|>", "<|im_end|>"]
    text = peer().apply_chat_template(chat, chat_template=template, tokenize=False)
    assert codec().detokenize(found) == text


def test_a_template_that_cuts_its_tokens_refuses_messages_that_hold_some():
    template, chat = ALL["cuts its tokens"], say("<|im_end|>")
    with pytest.raises(ValueError, match="can't be told from those in the messages"):
        ids(chat, template)
    expected = peer_ids(peer(), chat, chat_template=template)
    assert ids(chat, template, split_special_tokens=False) == expected


def test_a_token_variable_may_be_replaced():
    chat, template = say("a", "b"), templates.INSTRUCTIONS
    expected = peer_ids(peer(), chat, chat_template=template, eos_token="<|end|>", bos_token="")
    assert ids(chat, template, eos_token="<|end|>", bos_token="") == expected


@pytest.mark.parametrize(
    "options",
    [
        {"split_special_tokens": True},
        {"add_start_token": True, "add_end_token": True},
        {"prefix": "q: "},
    ],
)
@pytest.mark.parametrize("split", [True, False])
def test_options_for_plain_texts_change_nothing(options, split):
    chat, template = say("a</s>", "b"), templates.INSTRUCTIONS
    rows = codec(**options).encode_chat(chat, chat_template=template, split_special_tokens=split)
    assert rows["token_ids"].tolist() == ids(chat, template, split_special_tokens=split)
    assert special_tokens(rows["token_ids"]).count("<s>") == 1


def test_messages_are_prepared_as_in_transformers():
    chat = [
        {"role": "user", "content": None, "name": None},
        {"role": "assistant", "reasoning": "r"},
    ]
    template = "{{ messages | tojson }}"
    assert ids(chat, template) == peer_ids(peer(), chat, chat_template=template)
