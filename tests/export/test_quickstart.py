import re
import shutil
import subprocess
import sys

import pytest

from tests.data import ROOT
from tests.export.device import call_on_texts


@pytest.mark.thorough
def test_the_quick_start_ends_with_a_file_that_classifies(tmp_path):
    (tmp_path / "examples").mkdir()
    script = shutil.copy(ROOT / "examples" / "quickstart.py", tmp_path / "examples")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"unseen .*: ([\d.]+)%", done.stdout)[1]) > 95
    assert re.findall(r"-> (English|code)", done.stdout) == ["English", "code"]

    texts = ["A list is a sequence that can be changed.", "self.items = list(items)", ""]
    found = call_on_texts(tmp_path / "saved_models" / "quickstart.tflite", "predict", texts)
    english, code, empty = (row["predictions"][0][0] for row in found)
    assert english < 0.5 < code
    assert 0 < empty < 1
