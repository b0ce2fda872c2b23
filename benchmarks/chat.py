"""encode_chat against apply_chat_template of `transformers`, on one core.

python benchmarks/chat.py [HUB_ID_OR_FOLDER ...] [--corpus corpus] [--layer] [--cpu-time]

Both give padded NumPy ids and their mask; encode_chat also gives assistant_mask. Each call gets
conversations that neither has seen, cut from the English corpus.
"""

import argparse
import itertools
import json
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["TOKENIZERS_PARALLELISM"] = "false"

from transformers import PreTrainedTokenizerFast

import kerastok

# The messages in a conversation, the characters in a message, and the conversations in a call.
CASES = {
    "a prompt": (1, 60, 1),
    "short": (4, 100, 1),
    "short, 64 a call": (4, 100, 64),
    "200 brief turns": (200, 40, 1),
    "long": (40, 1000, 1),
    "long, 8 a call": (40, 1000, 8),
}
CHARACTERS_A_ROUND = 10_000


def pieces(text: str, size: int, starts: Iterator[int]) -> Iterator[str]:
    return (text[(at := start * 1009 % (len(text) - size)) : at + size] for start in starts)


def make_call(contents: Iterator[str], messages: int, count: int) -> Any:
    roles = ["user", "assistant"]
    batch = [
        [{"role": roles[n % 2], "content": next(contents)} for n in range(messages)]
        for _ in range(count)
    ]
    return batch if count > 1 else batch[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["HuggingFaceTB/SmolLM2-135M-Instruct"])
    parser.add_argument("--corpus", type=Path, default="corpus")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--layer", action="store_true", help="also time the layer")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    timer = time.thread_time if arguments.cpu_time else time.perf_counter
    lines = (arguments.corpus / "english.jsonl").read_bytes().splitlines()
    text, starts = "\n".join(json.loads(line)["text"] for line in lines), itertools.count()

    print(f"| times as fast | {' | '.join(CASES)} |\n|{'---|' * (len(CASES) + 1)}")
    for model in arguments.models:
        # In version 5, AutoTokenizer's class for SmolLM2 leaves out a step of its tokenizer.json.
        peer = PreTrainedTokenizerFast.from_pretrained(model)
        peer.pad_token = peer.pad_token or peer.eos_token
        ours: dict[str, Any] = {"Codec": kerastok.Codec.load(model)}
        if arguments.layer:
            ours["layer"] = kerastok.Tokenizer(ours["Codec"].definition)

        def theirs(given: Any, prompt: bool, peer: Any = peer) -> Any:
            options = {"padding": isinstance(given[0], list), "return_tensors": "np"}
            return peer.apply_chat_template(
                given, add_generation_prompt=prompt, return_dict=True, **options
            )

        tools = {"peer": theirs} | {name: tool.encode_chat for name, tool in ours.items()}
        cells: dict[str, list[str]] = {name: [] for name in ours}
        for messages, size, count in CASES.values():
            contents, prompt = pieces(text, size, starts), messages % 2 == 1
            check = make_call(contents, messages, count)
            found = ours["Codec"].encode_chat(check, prompt)
            expected = theirs(check, prompt)
            kept = expected["input_ids"][expected["attention_mask"] == 1]
            assert found["token_ids"][found["padding_mask"]].tolist() == kept.tolist()
            times: dict[str, list[float]] = {name: [] for name in tools}
            for _ in range(arguments.rounds):
                repeats = max(CHARACTERS_A_ROUND // (messages * size * count), 1)
                calls = [make_call(contents, messages, count) for _ in range(repeats)]
                for name, tool in tools.items():
                    start = timer()
                    for given in calls:
                        tool(given, prompt)
                    times[name].append(timer() - start)
            for name in ours:
                ratios = (a / b for a, b in zip(times["peer"], times[name], strict=True))
                cells[name].append(f"{statistics.median(ratios):.1f}")
        for name, row in cells.items():
            print(f"| {Path(model).name}, {name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
