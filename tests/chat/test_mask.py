"""assistant_mask is right, or says that it can't be told."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerastok
from tests.chat import templates
from tests.chat.support import codec, masked_texts, peer, peer_ids, say
from tests.chat.templates import CLEAR, TAGGED, THINKS, TOOLS, UNCLEAR, chatml, each

WORDS = ["tea", "assistant", "user", "<|im_end|>", "<|im_start|>assistant", "</s>", "[/INST]", "é"]
MESSAGES = st.lists(st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join), min_size=1)


def masked(chat, template, kind="bytes", **options):
    rows = codec(kind).encode_chat(chat, chat_template=template, **options)
    return masked_texts(codec(kind), rows)


@pytest.mark.parametrize("name", sorted(CLEAR.keys() - {"cuts its tokens"}))
@settings(max_examples=12)
@given(texts=MESSAGES, prompt=st.booleans())
def test_the_mask_has_each_answer_with_its_end_token(name, texts, prompt):
    template, form = CLEAR[name]
    texts = [text or "a" for text in texts] if name == "no end token" else texts
    expected = [form.format(text) for text in texts[1::2]]
    assert masked(say(*texts), template, add_generation_prompt=prompt) == expected


@pytest.mark.parametrize("name", CLEAR)
def test_the_mask_is_the_same_for_trusted_messages(name):
    template, form = CLEAR[name]
    found = masked(say("</s>", "a<s>b", "c"), template, split_special_tokens=False)
    assert found == [form.format("a<s>b")]


@pytest.mark.parametrize("kind", ["bytes", "first", "always", "legacy", "unigram"])
def test_tags_give_the_mask_of_transformers_and_so_does_the_template_without_them(kind):
    chat = say("Hello", "\nthe tea ", "and", "", "a", " b")
    options = {"chat_template": TAGGED, "return_assistant_tokens_mask": True, "return_dict": True}
    expected = peer(kind).apply_chat_template(chat, **options)["assistant_masks"]
    untagged = TAGGED.replace("{% generation %}", "").replace("{% endgeneration %}", "")
    for template in TAGGED, untagged.replace("{% endif %}.", "{% endif %}"):
        rows = codec(kind).encode_chat(chat, chat_template=template)
        found = rows["token_ids"][rows["assistant_mask"]].tolist()
        ids = peer_ids(peer(kind), chat, chat_template=TAGGED)
        assert found == [id for id, flag in zip(ids, expected, strict=True) if flag]


def test_a_header_that_swallows_blanks_is_not_the_assistants():
    template = CLEAR["builds tokens in text"][0]
    assert masked(say("a", "  tea"), template, "strips") == ["tea</s>"]


def test_reasoning_is_masked_where_the_model_would_write_it():
    chat = say("a", "<think>dropped</think>b", "c", "d")
    assert masked(chat, THINKS) == ["b<|im_end|>", "<think></think>d<|im_end|>"]
    assert masked(chat, THINKS, quick=True) == ["b<|im_end|>", "d<|im_end|>"]
    chat[-1]["reasoning_content"] = "kept"
    assert masked(chat, THINKS)[1] == "<think>kept</think>d<|im_end|>"


def test_tool_calls_are_masked_and_their_results_are_not():
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}
    chat = [*say("a"), call, *say("result", "b", roles=["tool", "assistant"])]
    assert masked(chat, TOOLS, tools=[{"name": "f"}]) == ["f{}<|im_end|>", "b<|im_end|>"]


def test_the_assistant_may_speak_first_and_twice():
    system = "{{ '<|im_start|>system\nHi<|im_end|>' if loop.first }}"
    template = each(system + "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>")
    assert masked(say("a", "b", roles=["assistant"]), template) == ["a<|im_end|>", "b<|im_end|>"]


def test_content_may_have_to_be_parts():
    template = chatml("m.content | map(attribute='text') | join")
    chat = say(*[[{"type": "text", "text": text}] for text in "ab"])
    assert masked(chat, template) == ["b<|im_end|>"]


def test_a_result_that_is_written_inside_the_assistants_turn_is_never_masked():
    template = each(
        "{% if m.role != 'tool' %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{{ loop.nextitem.content if not loop.last and loop.nextitem.role == 'tool' }}<|im_end|>"
        "{% endif %}"
    )
    with pytest.raises(kerastok.UnsupportedError, match="message 2 in another's turn"):
        masked(say("a", "b", "result", roles=["user", "assistant", "tool"]), template)


@pytest.mark.parametrize("name", UNCLEAR)
def test_an_unclear_mask_says_so_and_leaves_the_ids(name):
    chats = [say("a"), say("a", "b", "c", "d")]
    rows = codec().encode_chat(chats, chat_template=UNCLEAR[name])
    assert list(rows) == ["token_ids", "padding_mask"]
    for ask in rows.__getitem__, rows.get:
        with pytest.raises(kerastok.UnsupportedError, match=r"because .*\(conversation 1\)"):
            ask("assistant_mask")
    assert masked(chats[0], UNCLEAR[name]) == []


def test_the_mask_may_be_left_out():
    rows = codec().encode_chat(say("a", "b"), chat_template=TAGGED, assistant_mask=False)
    assert list(rows) == ["token_ids", "padding_mask"]
    assert rows["token_ids"].tolist() == peer_ids(peer(), say("a", "b"), chat_template=TAGGED)


def test_messages_with_no_role_have_no_mask():
    rows = codec().encode_chat([{"from": "gpt", "content": "a"}], chat_template=templates.PARTS)
    with pytest.raises(kerastok.UnsupportedError, match='no "role"'):
        rows["assistant_mask"]
