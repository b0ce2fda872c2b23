"""Tokenizing speed beside the peers, on one core. benchmarks/run sets it up and starts it."""

import argparse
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
from speed_chart import draw
from speed_tools import Files

CORPORA = ["english", "multi", "code"]
RIVALS = ["tokenizers 1", "gigatoken"]
REFERENCE = "tokenizers 0.23"
LOADERS = {
    "kerastok": "load_kerastok",
    "tokenizers 1": "load_tokenizers",
    "gigatoken": "load_gigatoken",
    REFERENCE: "load_tokenizers",
    "tiktoken": "load_tiktoken",
    "kitoken": "load_kitoken",
    "mistral-common": "load_mistral_common",
    "sentencepiece": "load_sentencepiece",
    "tensorflow-text": "load_tensorflow_text",
    "keras-hub": "load_keras_hub",
}
DOCUMENTS = {"keras-hub": 64}  # a whole corpus would take it minutes

Speeds = dict[tuple[str, str, str], float]  # MB/s by case, tool and corpus


class Case(NamedTuple):
    files: Files
    peers: list[str]
    goal: float | None = None  # against the faster rival


def cases(vocabularies: Path, scratch: Path) -> dict[str, Case]:
    def hub(name: str) -> Files:
        return dict.fromkeys(["own", "json"], hf_hub_download(name, "tokenizer.json"))

    def sentencepiece(path: str) -> Case:
        return Case({"own": path, "model": path}, ["sentencepiece"])

    cl100k = {"own": str(vocabularies / "cl100k_base.tiktoken"), "json": str(scratch / "c.json")}
    convert = ["convert", "--match-special-tokens", cl100k["own"], cl100k["json"]]
    subprocess.run([sys.executable, "-m", "kerastok", *convert], check=True, stdout=sys.stderr)
    llama = dict.fromkeys(["own", "json"], str(vocabularies / "llama2.json"))
    tekken = importlib.resources.files("mistral_common") / "data/tekken_240911.json"
    common = [REFERENCE, "kitoken", "tokenizers 1"]
    bert_peers = [*common, "tensorflow-text", "keras-hub"]
    return {
        "GPT-2": Case(
            hub("openai-community/gpt2"), [*common, "gigatoken", "tiktoken", "keras-hub"], 1.2
        ),
        "BERT, uncased": Case(hub("google-bert/bert-base-uncased"), bert_peers, 4),
        "T5": Case(hub("google-t5/t5-small"), common, 1.5),
        "cl100k": Case(cl100k, ["tiktoken", "kitoken", *RIVALS], 1),
        "Llama 2": Case(llama, [*common, "gigatoken"], 1),
        "o200k": Case({"own": str(vocabularies / "o200k_base.tiktoken")}, ["tiktoken"]),
        "Tekken": Case({"own": str(tekken)}, ["mistral-common"]),
        "T5 .model": sentencepiece(hf_hub_download("google-t5/t5-small", "spiece.model")),
        "Llama 2 .model": sentencepiece(str(vocabularies / "llama2.model")),
    }


class Server:
    def __init__(self, python: str) -> None:
        one_thread = {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
        self._process = subprocess.Popen(
            [python, Path(__file__).with_name("speed_tools.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **one_thread, "TF_CPP_MIN_LOG_LEVEL": "2"},
        )

    def time(self, tool: str, files: Files, corpus: Path) -> dict[str, Any]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        request = {"load": LOADERS[tool], "files": files, "corpus": str(corpus)}
        requests.write(json.dumps({**request, "documents": DOCUMENTS.get(tool)}).encode() + b"\n")
        requests.flush()
        return json.loads(answers.readline() or sys.exit(f"{tool} failed."))


def measure(chosen: dict[str, Case], arguments: argparse.Namespace) -> tuple[Speeds, Speeds]:
    """Median speeds, and the share of documents whose ids differ from the format's library's."""
    servers: dict[str, Server] = defaultdict(lambda: Server(sys.executable))
    servers |= dict.fromkeys(RIVALS, Server(arguments.rivals_python))
    servers["keras-hub"] = Server(arguments.keras_hub_python)
    runs, differing = defaultdict(list), {}
    for name, case in chosen.items():
        for corpus in CORPORA:
            ids = {}
            for round_number in range(arguments.rounds):
                close = [tool for tool in case.peers if tool in RIVALS]
                context = round_number < arguments.context_rounds
                for tool in ["kerastok", *(case.peers if context else close)]:
                    path = arguments.corpus / f"{corpus}.jsonl"
                    answer = servers[tool].time(tool, case.files, path)
                    runs[name, tool, corpus].append(answer["speed"])
                    ids[tool] = answer["ids"]
            for tool, checksums in ids.items():
                wrong = sum(a != b for a, b in zip(checksums, ids[case.peers[0]], strict=False))
                differing[name, tool, corpus] = wrong / len(checksums)
            print(f"{name}, {corpus}: done", file=sys.stderr)
    return {key: statistics.median(values) for key, values in runs.items()}, differing


def report(chosen: dict[str, Case], speeds: Speeds, differing: Speeds) -> None:
    print("| tokenizer | tool | English | multilingual | code | documents with other ids |")
    print("|---|---|--:|--:|--:|--:|")
    for name, case in chosen.items():
        for tool in ["kerastok", *sorted(case.peers, key=lambda t: -speeds[name, t, "english"])]:
            cells = " | ".join(f"{speeds[name, tool, corpus]:.3g}" for corpus in CORPORA)
            wrong = statistics.mean(differing[name, tool, corpus] for corpus in CORPORA)
            print(f"| {name} | {tool} | {cells} | {f'{wrong:.1%}' if wrong else 'none'} |")
    print("\n| tokenizer | against | English | multilingual | code | goal |")
    print("|---|---|--:|--:|--:|--:|")
    for name, case in chosen.items():
        rivals = [tool for tool in RIVALS if tool in case.peers] or case.peers
        ratios = (
            speeds[name, "kerastok", corpus] / max(speeds[name, tool, corpus] for tool in rivals)
            for corpus in CORPORA
        )
        cells = " | ".join(f"{ratio:.2f}x" for ratio in ratios)
        print(f"| {name} | {', '.join(rivals)} | {cells} | {case.goal or 1}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="english, multi and code.jsonl")
    parser.add_argument("--vocabularies", type=Path, required=True, help="Llama 2's and OpenAI's")
    parser.add_argument("--rivals-python", required=True, help="has tokenizers 1.x and gigatoken")
    parser.add_argument("--keras-hub-python", required=True)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--context-rounds", type=int, default=1, help="for the much slower peers")
    parser.add_argument("--only", nargs="+", help="the names of some tokenizers")
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        every = cases(arguments.vocabularies, Path(scratch))
        chosen = {name: every[name] for name in arguments.only or every}
        speeds, differing = measure(chosen, arguments)
    report(chosen, speeds, differing)
    if any(share for (_, tool, _), share in differing.items() if tool == "kerastok"):
        sys.exit("kerastok's ids differ from the reference's.")
    if arguments.chart:
        draw({key: speed for key, speed in speeds.items() if chosen[key[0]].goal}, arguments.chart)


if __name__ == "__main__":
    main()
