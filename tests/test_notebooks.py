"""Runs the notebooks, and checks that what they print bears out their text."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.data import ROOT

NOTEBOOKS = {path.stem: path for path in sorted((ROOT / "notebooks").glob("*.ipynb"))}


def run(name, folder):
    """What the notebook prints, and the types of what it displays."""
    notebook = nbformat.read(NOTEBOOKS[name], as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    nbformat.write(notebook, folder / f"{name}.ipynb")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not any("mask information" in output.get("text", "") for output in outputs)
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    return printed, {kind for output in outputs for kind in output.get("data", {})}


def figure(label, printed):
    return float(re.search(rf"{label}: ([\d.]+)", printed)[1])


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_holds_no_output_and_is_run_here(name):
    notebook = nbformat.read(NOTEBOOKS[name], as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert f"test_{name}" in globals()


@pytest.mark.thorough
def test_classifier(tmp_path):
    printed, shown = run("classifier", tmp_path)
    assert figure("held-out speeches", printed) > 95
    assert re.search(r"before 1900 .*Prussia.*\nafter 1945 .*health care", printed)
    assert figure("more padding", printed) < 1e-5
    assert "text/html" in shown


@pytest.mark.thorough
def test_tagging(tmp_path):
    printed, _ = run("tagging", tmp_path)
    assert figure("Held-out precision", printed) > 85 and figure("%, recall", printed) > 85
    assert figure("more padding", printed) < 1e-5
    assert "Members of the 87th Congress, ladies and gentlemen" in printed  # as in the speech


@pytest.mark.slow
def test_vocabulary(tmp_path):
    printed, shown = run("vocabulary", tmp_path)
    assert figure("Learned", printed) > 0.97 * figure("GPT-2", printed)
    assert "image/png" in shown


@pytest.mark.thorough
def test_fine_tuning(tmp_path):
    pytest.importorskip("keras_hub")
    printed, _ = run("fine_tuning", tmp_path)
    assert figure("from transformers", printed) < 0.003
    assert figure("after", printed) > figure("before", printed) + 10
    for label in ("more padding", "the SavedModel", "the .tflite file"):
        assert figure(label, printed) < 1e-4


@pytest.mark.slow
def test_the_logits_to_match_are_those_of_transformers():
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    source = "\n".join(cell.source for cell in nbformat.read(NOTEBOOKS["fine_tuning"], 4).cells)
    given = {}
    exec(
        "\n".join(re.findall(r"^(?:NAME|queries|passages|TRANSFORMERS) = .*", source, re.M)), given
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(given["NAME"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(given["NAME"])
    inputs = tokenizer(given["queries"], given["passages"], padding=True, return_tensors="pt")
    assert model(**inputs).logits.ravel().tolist() == pytest.approx(given["TRANSFORMERS"], abs=1e-4)
