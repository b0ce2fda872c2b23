"""From raw strings to a .tflite file: a small model that tells English from Python code.

The only download is GPT-2's tokenizer. The texts are Python's own documentation and library.
"""

import ast
import os
import random
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"  # the only backend whose models take strings

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import kerastok

OUTPUT = Path(__file__).resolve().parent.parent / "saved_models" / "quickstart.tflite"
LABELS = ("English", "code")


def main() -> None:
    keras.utils.set_random_seed(0)
    train, held_out = datasets()

    print("1. Map a tokenizer over a dataset")
    tokenizer = kerastok.load("openai-community/gpt2")
    texts = train.map(lambda text, label: text)
    for text, ids in tf.data.Dataset.zip(texts, texts.map(tokenizer)).unbatch().take(2):
        print(f"   {text.numpy().decode()!r}\n   -> {ids.numpy().tolist()}")

    print("\n2. Fit a model that takes strings")
    tokenizer.sequence_length = 32
    model = keras.Sequential(
        [
            tokenizer,
            kerastok.Embedding(tokenizer.vocabulary_size(), 16),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(1, activation="sigmoid"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])
    model.fit(train, epochs=2, shuffle=False, verbose=2)
    _, accuracy = model.evaluate(held_out, verbose=0)
    print(f"   Accuracy on lines of unseen topics and modules: {accuracy:.1%} (chance is 50%)")

    print("\n3. Export the tokenizer and the model as one file")
    OUTPUT.parent.mkdir(exist_ok=True)
    kerastok.export_tflite(model, OUTPUT, quantization="int8")
    print(f"   {OUTPUT}: {OUTPUT.stat().st_size / 1e6:.1f} MB")

    print("\n4. Run that file on stock LiteRT")
    predict = Interpreter(str(OUTPUT)).get_signature_runner("predict")
    for line in ("The kettle is on, and the tea will be ready soon.", "cups = brew(tea, size=2)"):
        chance = predict(text=np.frombuffer(line.encode(), np.uint8))["predictions"].item()
        print(f"   {line!r} -> {LABELS[chance > 0.5]} ({max(chance, 1 - chance):.0%})")


def datasets() -> tuple[tf.data.Dataset, tf.data.Dataset]:
    """Balanced batches to train on and to hold out, which share no document and no line."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-f]*.py"))
    kinds = [[prose_lines(topic) for topic in topics.values()], list(map(code_lines, modules))]
    held_out = [set().union(*documents[::5]) for documents in kinds]
    train = [set().union(*kind) - held for kind, held in zip(kinds, held_out, strict=True)]
    return batches(train), batches(held_out)


def prose_lines(topic: str) -> set[str]:
    """The topic's lines of text. Its code examples are indented."""
    return {line for line in topic.splitlines() if line[:1].isalpha() and " " in line}


def code_lines(module: Path) -> set[str]:
    """The module's simple statements, which leaves out comments and docstrings."""
    nodes = ast.walk(ast.parse(module.read_bytes()))
    return {ast.unparse(n) for n in nodes if isinstance(n, ast.Assign | ast.Return | ast.Raise)}


def batches(kinds: list[set[str]]) -> tf.data.Dataset:
    count = min(map(len, kinds))
    rows = [
        (line, label)
        for label, lines in enumerate(kinds)
        for line in random.sample(sorted(lines), count)
    ]
    rows += [("", 0), ("", 1)]  # real data has empty texts
    random.shuffle(rows)
    texts, labels = map(list, zip(*rows, strict=True))
    return tf.data.Dataset.from_tensor_slices((texts, labels)).batch(64)


if __name__ == "__main__":
    main()
