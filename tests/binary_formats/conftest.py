from pathlib import Path

import pytest

# The portable engine takes seconds to trace each model, so its other cases need --slow.
QUICK_ON_PORTABLE = {"test_training_options[portable-unigram-keeps_spaces]"}
THOROUGH_ON_PORTABLE = {
    "test_real_models[portable-llama2]",
    "test_real_models[portable-t5]",
    "test_training_options[portable-bpe-user_symbols]",
    "test_known_encodings[portable-cl100k_base]",
    "test_corpus_samples[portable-llama2]",
    "test_corpus_samples[portable-t5]",
    "test_corpus_samples[portable-cl100k_base]",
    "test_real_files[portable-llama2.kit]",
    "test_tekken[portable]",
}
# These are large, and a smaller file of their kind is in the default run.
LARGE = {"xlm_roberta", "o200k_base", "tekken", "cl100k"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent != Path(__file__).parent or not hasattr(item, "callspec"):
            continue
        if item.name in THOROUGH_ON_PORTABLE or item.callspec.params.get("name") in LARGE:
            item.add_marker(pytest.mark.thorough)
        is_listed = item.name in QUICK_ON_PORTABLE | THOROUGH_ON_PORTABLE
        if item.callspec.params.get("engine") == "portable" and not is_listed:
            item.add_marker(pytest.mark.slow)
