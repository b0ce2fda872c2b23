"""Changes that a user or a folder's settings may ask for in a tokenizer that has been read."""

import dataclasses

from kerastok.definition import ByteLevel, Definition
from kerastok.errors import TokenizerError


def with_prefix_space(definition: Definition, space: bool) -> Definition:
    match definition.splitter:
        case (ByteLevel() as step,) if step.add_prefix_space == space:
            return definition
        case (ByteLevel() as step,):
            return dataclasses.replace(
                definition,
                splitter=(ByteLevel(space, step.use_regex),),
                template=dataclasses.replace(definition.template, trim_keeps_prefix=space),
            )
    raise TokenizerError(
        "add_prefix_space is for tokenizers that split as GPT-2 and RoBERTa do, and this one "
        "doesn't. Leave it out."
    )


def with_special_tokens_matched(definition: Definition) -> Definition:
    tokens = (
        dataclasses.replace(token, matched=token.matched or token.special)
        for token in definition.added_tokens
    )
    return dataclasses.replace(definition, added_tokens=tuple(tokens))
