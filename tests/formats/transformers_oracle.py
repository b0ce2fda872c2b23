"""Runs in the environment of `transformers` 4.57, and says what AutoTokenizer makes of folders.

Standard input has the folders and texts as JSON, and standard output gets the answers.
"""

import json
import sys


def describe(tokenizer, texts):
    single = tokenizer(texts, return_offsets_mapping=True)
    pair = tokenizer(["a"], ["b"], return_token_type_ids=True)
    return {
        "ids": single["input_ids"],
        "offsets": single["offset_mapping"][0],
        "pair": [pair["input_ids"][0], pair["token_type_ids"][0]],
        "pad": tokenizer.pad_token_id or 0,
        "size": len(tokenizer),
        "special": sorted(id for id, t in tokenizer.added_tokens_decoder.items() if t.special),
        "sides": [tokenizer.padding_side, tokenizer.truncation_side],
        "chat": tokenizer.chat_template,
        "named": tokenizer.special_tokens_map,
    }


def main():
    from transformers import AutoTokenizer, logging
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    logging.set_verbosity(logging.CRITICAL)
    request, answers = json.load(sys.stdin), []
    for folder in request["folders"]:
        try:
            answers.append(describe(AutoTokenizer.from_pretrained(folder), request["texts"]))
        except Exception as error:
            answers.append({"error": repr(error)})
    classes = {name: fast for name, (_, fast) in TOKENIZER_MAPPING_NAMES.items()}
    json.dump({"answers": answers, "model_types": classes}, sys.stdout)


if __name__ == "__main__":
    main()
