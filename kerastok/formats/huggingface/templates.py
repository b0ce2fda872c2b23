"""The post-processor of a tokenizer.json."""

import dataclasses

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.definition import Slot, Template, TextSlot, TokenSlot
from kerastok.formats import parts
from kerastok.formats.fields import Fields, check_id, wrong
from kerastok.formats.huggingface.steps import components, refuse

# `tokenizers` tells these two apart by their fields, whatever type the file names.
_CLS_AND_SEP = ("BertProcessing", "RobertaProcessing")


def read_template(document: Fields) -> Template:
    implied = {"cls": "BertProcessing", "single": "TemplateProcessing"}
    found = [
        _read_one(name, processor)
        for name, processor in components(document, "post_processor", "processors", implied)
    ]
    placing = [t for t in found if (t.single, t.pair) != (Template.single, Template.pair)]
    trimming = [t for t in found if t.trim_offsets]
    if len(placing) > 1:
        raise refuse("A post-processor 'Sequence' with two templates")
    if len(trimming) > 1:
        raise refuse("A post-processor 'Sequence' that trims offsets twice")
    return dataclasses.replace(
        placing[0] if placing else Template(),
        trim_offsets=bool(trimming),
        trim_keeps_prefix=any(template.trim_keeps_prefix for template in trimming),
    )


def _read_one(name: str, processor: Fields) -> Template:
    if name == "ByteLevel":
        return Template(
            trim_offsets=processor.flag("trim_offsets"),
            trim_keeps_prefix=processor.flag("add_prefix_space"),
        )
    if name == "TemplateProcessing":
        return Template(_slots(processor, "single"), _slots(processor, "pair"))
    if name not in _CLS_AND_SEP:
        raise refuse(f"The post-processor {name[:40]!r}")
    start, end = _marker_id(processor, "cls"), _marker_id(processor, "sep")
    if "trim_offsets" in processor and "add_prefix_space" in processor:
        return parts.roberta_template(
            start, end, processor.flag("trim_offsets"), processor.flag("add_prefix_space")
        )
    return parts.bert_template(start, end)


def _marker_id(processor: Fields, key: str) -> int:
    marker = processor.get(key, list)
    if len(marker) != 2:
        raise wrong(processor.path(key), "a token and its id", marker)
    return check_id(marker[1], f"{processor.path(key)}[1]")


def _slots(processor: Fields, key: str) -> tuple[Slot, ...]:
    slots: list[Slot] = []
    for piece in processor.children(key):
        if "Sequence" in piece:
            text = piece.child("Sequence")
            slots.append(TextSlot(int(text.choice("id", ("A", "B")) == "B"), text.id("type_id")))
        else:
            token = piece.child("SpecialToken")
            entry = processor.child("special_tokens").child(token.text("id"))
            for id in entry.get("ids", list):
                slots.append(TokenSlot(check_id(id, entry.path("ids")), token.id("type_id")))
        check_limit("The number of tokens in the template", len(slots), limits.MAX_TEMPLATE_LENGTH)
    if key == "single" and [slot.index for slot in slots if isinstance(slot, TextSlot)] != [0]:
        raise refuse("A 'TemplateProcessing' that doesn't hold its text exactly once")
    return tuple(slots)
