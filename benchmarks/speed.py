"""Tokenizing speed beside the peers, on one core. benchmarks/run sets it up and starts it."""

import argparse
import functools
import importlib.resources
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download
from speed_chart import Results, draw
from speed_tools import Files

CORPORA = ["english", "multi", "code", "large"]
CODEC, LAYER = OURS = ["kerastok Codec", "kerastok tf.function"]
TOKENIZERS, TOKENIZERS_1 = "tokenizers 0.23", "tokenizers 1"


class Peer(NamedTuple):
    loader: str  # in speed_tools.py
    python: str = "python"  # the argument that names its environment
    documents: int = 500  # evenly spaced, if it is not the rival: a whole corpus would take minutes


TOOLS = {
    CODEC: Peer("load_codec"),
    LAYER: Peer("load_layer"),
    "gigatoken": Peer("load_gigatoken", "rivals_python"),
    "nanotoken": Peer("load_nanotoken", "rivals_python"),
    TOKENIZERS_1: Peer("load_tokenizers", "rivals_python", 4000),
    TOKENIZERS: Peer("load_tokenizers"),
    "tiktoken": Peer("load_tiktoken", documents=1000),
    "kitoken": Peer("load_kitoken"),
    "mistral-common": Peer("load_mistral_common"),
    "sentencepiece": Peer("load_sentencepiece"),
    "tensorflow-text": Peer("load_tensorflow_text"),
    "keras-hub": Peer("load_keras_hub", "keras_hub_python", 32),
}


class Case(NamedTuple):
    files: Files
    reference: str  # the format's own library, whose ids are right
    rival: str  # the fastest peer, which reads every document in every round
    others: tuple[str, ...] = ()


def case_named(name: str, folders: list[Path], scratch: Path) -> Case:
    def local(file: str) -> str:
        found = (folder / file for folder in folders if (folder / file).exists())
        return str(next(found, None) or sys.exit(f"{name} needs {file} in one of --vocabularies."))

    def from_json(path: str, rival: str, *others: str) -> Case:
        return Case({"own": path, "json": path}, TOKENIZERS, rival, others)

    def from_tiktoken(path: str) -> Case:
        files = {"own": path, "json": str(scratch / f"{name}.json")}
        convert = ["convert", "--match-special-tokens", path, files["json"]]
        subprocess.run([sys.executable, "-m", "kerastok", *convert], check=True, stdout=sys.stderr)
        return Case(files, "tiktoken", "gigatoken", (TOKENIZERS_1, "kitoken"))

    def alone(path: str, library: str) -> Case:
        return Case({"own": path}, library, "")

    hub = functools.partial(hf_hub_download, filename="tokenizer.json")
    match name:
        case "GPT-2":
            others = (TOKENIZERS_1, "kitoken", "tiktoken", "keras-hub")
            return from_json(hub("openai-community/gpt2"), "gigatoken", *others)
        case "BERT":
            others = (TOKENIZERS_1, "kitoken", "tensorflow-text", "keras-hub")
            return from_json(hub("google-bert/bert-base-uncased"), "nanotoken", *others)
        case "T5":
            return from_json(hub("google-t5/t5-small"), TOKENIZERS_1, "kitoken")
        case "o200k" | "cl100k":
            return from_tiktoken(local(f"{name}_base.tiktoken"))
        case "T5 .model":
            return alone(hub("google-t5/t5-small", filename="spiece.model"), "sentencepiece")
        case "Llama 2 .model":
            return alone(local("llama2.model"), "sentencepiece")
        case "Tekken":
            path = importlib.resources.files("mistral_common") / "data/tekken_240911.json"
            return alone(str(path), "mistral-common")
    return from_json(local(f"{name.lower().replace(' ', '')}.json"), "gigatoken", TOKENIZERS_1)


CHARTED = ["GPT-2", "BERT", "T5", "Llama 3", "Qwen 3", "Gemma 3", "o200k", "T5 .model"]
NAMES = [*CHARTED, "cl100k", "Llama 2", "Llama 2 .model", "Tekken"]


@functools.cache
def server(python: str) -> "subprocess.Popen[bytes]":
    one_thread = {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    return subprocess.Popen(
        [python, Path(__file__).with_name("speed_tools.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **one_thread, "TF_CPP_MIN_LOG_LEVEL": "2"},
    )


def time_tool(tool: str, case: Case, corpus: str, arguments: argparse.Namespace) -> Any:
    peer = TOOLS[tool]
    process = server(getattr(arguments, peer.python))
    assert process.stdin and process.stdout
    request = {
        "load": peer.loader,
        "files": case.files,
        "corpus": str(arguments.corpus / f"{corpus}.jsonl"),
        "documents": None if tool in (*OURS, case.rival) else peer.documents,
    }
    process.stdin.write(json.dumps(request).encode() + b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline() or sys.exit(f"{tool} failed."))


def measure(case: Case, corpus: str, arguments: argparse.Namespace) -> dict[str, dict[str, float]]:
    """For each tool, its median speed and the share of its documents with other ids than ours."""
    rounds = arguments.large_rounds if corpus == "large" else arguments.rounds
    in_turns = [tool for tool in (*OURS, case.rival) if tool] * rounds
    others = [tool for tool in case.others if getattr(arguments, TOOLS[tool].python)]
    speeds, ours, differing = defaultdict(list), None, defaultdict(float)
    for tool in [*in_turns, case.reference, *([] if arguments.rivals_only else others)]:
        answer = time_tool(tool, case, corpus, arguments)
        ours = ours or answer["ids"]
        pairs = zip(answer["ids"], ours[:: answer["step"]], strict=True)
        differing[tool] = max(differing[tool], statistics.fmean(a != b for a, b in pairs))
        speeds[tool].append(answer["speed"])
    if any(differing[tool] for tool in (*OURS, case.reference)):
        sys.exit(f"On {corpus}, kerastok's ids differ from those of {case.reference}.")
    return {
        tool: {"speed": statistics.median(speeds[tool]), "differing": differing[tool]}
        for tool in speeds
    }


def report(results: Results) -> None:
    def table(first: str, last: str, rows: list[list[str]]) -> None:
        heading = f"| tokenizer | {first} | English | many languages | code | large | {last} |"
        lines = [f"| {' | '.join(row)} |" for row in rows]
        print(heading, "|---|---|--:|--:|--:|--:|---|", *lines, "", sep="\n")

    ratios, speeds = [], []
    for name, by_corpus in results.items():
        found = [by_corpus.get(corpus, {}) for corpus in CORPORA]
        speed = [{tool: figures["speed"] for tool, figures in one.items()} for one in found]
        best = [max(one.keys() - OURS, key=one.__getitem__, default="") for one in speed]
        for ours in OURS:
            pairs = zip(speed, best, strict=True)
            cells = [f"{one[ours] / one[peer]:.2f}x" if peer else "" for one, peer in pairs]
            ratios.append([name, ours, *cells, ", ".join(sorted(set(best) - {""}))])
        for tool in dict.fromkeys(tool for one in found for tool in one):
            cells = [f"{one[tool]:.3g}" if tool in one else "" for one in speed]
            wrong = statistics.fmean(one[tool]["differing"] for one in found if tool in one)
            speeds.append([name, tool, *cells, f"{wrong:.2%}" if wrong else "none"])
    table("speed over the fastest peer's", "which is", ratios)
    table("MB/s", "documents with other ids", speeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="the folder of .jsonl files")
    parser.add_argument("--vocabularies", type=Path, nargs="+", required=True, help="folders")
    parser.add_argument("--rivals-python", required=True, help="has the peers that need their own")
    parser.add_argument("--keras-hub-python")
    parser.add_argument("--only", nargs="*", default=NAMES, choices=NAMES)
    parser.add_argument("--corpora", nargs="+", default=CORPORA, choices=CORPORA)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--large-rounds", type=int, default=1)
    parser.add_argument("--rivals-only", action="store_true", help="leave out the slower peers")
    parser.add_argument("--results", type=Path, help="a file that gathers the figures of many runs")
    parser.add_argument("--chart", type=Path, help="draws the large corpus's figures")
    parser.set_defaults(python=sys.executable)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    kept = arguments.results
    results: Results = json.loads(kept.read_text()) if kept and kept.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            case = case_named(name, arguments.vocabularies, Path(scratch))
            for corpus in arguments.corpora:
                results.setdefault(name, {})[corpus] = measure(case, corpus, arguments)
                print(f"{name}, {corpus}: done", file=sys.stderr)
                if kept:
                    kept.write_text(json.dumps(results, indent=1))
    report({name: results[name] for name in NAMES if name in results})
    if arguments.chart:
        draw(
            {name: results[name] for name in CHARTED if "large" in results.get(name, {})},
            arguments.chart,
        )


if __name__ == "__main__":
    main()
