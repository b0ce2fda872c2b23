"""Runs a .tflite file on stock LiteRT, in a process that can't import TensorFlow or kerastok.

So nothing helps the file that a device would lack, and a crash there loses nobody's model.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
Call = tuple[str, Arrays]  # a signature's name and its inputs


def run(content: bytes, calls: Sequence[Call], *, compiled: bool = False) -> list[Arrays | str]:
    """Each call's outputs, or its error's message. `compiled` chooses the CompiledModel API."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results")
        child = subprocess.run(
            [sys.executable, "-P", __file__, results],
            input=pickle.dumps((content, list(calls), compiled)),
            capture_output=True,
            check=False,
        )
        if child.returncode != 0:
            last_words = "\n".join(child.stderr.decode("utf-8", "replace").splitlines()[-3:])
            return [f"LiteRT stopped with status {child.returncode}: {last_words}"] * len(calls)
        return pickle.loads(results.read_bytes())


def _interpreter(content: bytes) -> Callable[[str, Arrays], Arrays]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=content)
    runners = {
        key: interpreter.get_signature_runner(key) for key in interpreter.get_signature_list()
    }
    return lambda signature, inputs: runners[signature](**inputs)


def _compiled_model(content: bytes) -> Callable[[str, Arrays], Arrays]:
    from ai_edge_litert.compiled_model import CompiledModel

    model = CompiledModel.from_buffer(content)

    def call(signature: str, arrays: Arrays) -> Arrays:
        details = model.get_output_tensor_details(signature)
        inputs = {name: model.create_input_buffer_by_name(signature, name) for name in arrays}
        outputs = {name: model.create_output_buffer_by_name(signature, name) for name in details}
        for name, array in arrays.items():
            inputs[name].write(array)
        model.run_by_name(signature, inputs, outputs)
        return {name: _read(outputs[name], details[name]) for name in details}

    return call


def _read(buffer: Any, details: dict[str, Any]) -> np.ndarray:
    shape = details["shape"]
    return buffer.read(int(np.prod(shape)), np.dtype(details["dtype"])).reshape(shape)


def _main() -> None:
    sys.modules.update(dict.fromkeys(("tensorflow", "keras", "kerastok")))  # type: ignore[arg-type]
    content, calls, compiled = pickle.load(sys.stdin.buffer)
    call = (_compiled_model if compiled else _interpreter)(content)
    results: list[Arrays | str] = []
    for signature, inputs in calls:
        try:
            results.append(call(signature, inputs))
        except (RuntimeError, ValueError) as error:
            results.append(str(error))
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    _main()
