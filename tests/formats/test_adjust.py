"""New tokens, and the choice of the pad, start and end tokens."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerastok import formats
from kerastok.definition import TokenSlot
from kerastok.errors import TokenizerError
from kerastok.formats import adjust, ktok
from tests import data
from tests.formats import models, running

BERT, GPT2, T5 = "google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"
ROBERTA, END = "FacebookAI/roberta-base", "<|endoftext|>"
NEW = ["<tea>", "Théière", "the", "green tea", "é", "[SEP]", "</s>", END]


@pytest.mark.parametrize("name", [BERT, GPT2, T5])
@pytest.mark.parametrize("special", [False, True])
def test_new_tokens_get_the_ids_of_tokenizers(name, special):
    reference = running.reference(models.path(name))
    (reference.add_special_tokens if special else reference.add_tokens)(NEW)
    definition = adjust.with_tokens(models.definition(name), NEW, special)
    runner = running.Native(ktok.from_bytes(ktok.to_bytes(definition)))
    running.assert_same_ids(runner, reference, running.generated_texts(300, [*NEW, "THÉIÈRE"]))


def test_new_token_of_gpt2_follows_its_vocabulary():
    definition = adjust.with_tokens(models.definition(GPT2), ["<tea>"], special=True)
    assert running.ids_of(definition, "a<tea>") == [[64, 50257]]


@pytest.mark.parametrize("special", [False, True])
def test_new_tokens_in_tiktoken_and_sentencepiece(special):
    lines = b"".join(b"%s %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))
    ranked = formats.read(lines, pattern=r"\S+|\s+", special_tokens={END: 260})
    ranked = adjust.with_tokens(ranked, ["<tea>", "é", END], special)
    assert running.ids_of(ranked, f"a<tea>é{END}") == [[97, 261, 262, 260]]
    pieces = formats.read(data.hub_file(T5, "spiece.model"))
    pieces = adjust.with_tokens(pieces, ["<tea>"], special)
    assert running.ids_of(pieces, "Hello<tea>") == [[8774, 32000, 1]]


def test_bad_tokens_are_refused():
    with pytest.raises(TypeError, match="must be a list"):
        adjust.with_tokens(models.definition(BERT), "<tea>")
    with pytest.raises(TokenizerError, match="can't be empty"):
        adjust.with_tokens(models.definition(BERT), [""])


def written(slots):
    return " ".join(
        f"{slot.id if isinstance(slot, TokenSlot) else 'AB'[slot.index]}" + "'" * slot.segment
        for slot in slots
    )


@pytest.mark.parametrize(
    ("name", "options", "single", "pair"),
    [
        (GPT2, {"add_end_token": True}, "A 50256", "A 50256 B' 50256'"),
        (GPT2, {"add_start_token": True, "start_token": "a"}, "64 A", "64 A 64' B'"),
        (GPT2, {"end_token": "a"}, "A", "A B'"),
        (T5, {"add_end_token": False}, "A", "A B"),
        (BERT, {"add_start_token": False}, "A 102", "A 102 B' 102'"),
        (BERT, {"add_end_token": False}, "101 A", "101 A 102 B'"),
        (BERT, {"end_token": "[MASK]", "add_start_token": True}, "101 A 103", "101 A 102 B' 103'"),
        (ROBERTA, {"start_token": "<unk>"}, "3 A 2", "3 A 2 2 B 2"),
    ],
)
def test_markers_change_both_templates(name, options, single, pair):
    template = adjust.with_markers(models.definition(name), **options).template
    assert (written(template.single), written(template.pair)) == (single, pair)


@settings(max_examples=30)
@given(st.sampled_from([BERT, GPT2, ROBERTA]), *[st.sampled_from([None, False, True])] * 2)
def test_markers_are_there_as_asked_and_never_doubled(name, start, end):
    before = models.definition(name)
    after = adjust.with_markers(before, add_start_token=start, add_end_token=end)
    assert adjust.with_markers(after, add_start_token=start, add_end_token=end) == after
    for wanted, place, id in (start, 0, after.start_token_id), (end, -1, after.end_token_id):
        had = isinstance(before.template.single[place], TokenSlot)
        for slots in after.template.single, after.template.pair:
            assert (getattr(slots[place], "id", None) == id) == (had if wanted is None else wanted)


def test_pad_token_is_chosen_by_its_text():
    assert adjust.with_markers(models.definition(GPT2), pad_token=END).pad_token_id == 50256
    with pytest.raises(TokenizerError, match=r"`pad_token` is '<pad>'.*with_tokens"):
        adjust.with_markers(models.definition(GPT2), pad_token="<pad>")
    with pytest.raises(TokenizerError, match="Name one with `start_token`"):
        adjust.with_markers(models.definition(T5), add_start_token=True)


@pytest.mark.parametrize(
    ("name", "ids"),
    [(BERT, [103, 100, 0]), (ROBERTA, [50264, 3, 1]), (T5, [None, 2, 0]), (GPT2, [None] * 3)],
)
def test_named_tokens_are_derived(name, ids):
    names = ["mask_token", "unk_token", "pad_token"]
    assert [adjust.named_token_id(models.definition(name), key) for key in names] == ids
