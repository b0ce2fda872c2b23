import pytest

# The portable engine takes seconds to trace each model, so the others need --slow.
QUICK_ON_PORTABLE = {
    "test_real_models[portable-llama2]",
    "test_real_models[portable-t5]",
    "test_training_options[portable-bpe-user_symbols]",
    "test_training_options[portable-unigram-keeps_spaces]",
    "test_known_encodings[portable-cl100k_base]",
    "test_corpus_samples[portable-llama2]",
    "test_corpus_samples[portable-t5]",
    "test_corpus_samples[portable-cl100k_base]",
    "test_real_files[portable-llama2.kit]",
    "test_tekken[portable]",
}


@pytest.fixture
def engine(engine, request):
    quick = engine == "native" or request.node.name in QUICK_ON_PORTABLE
    if not quick and not request.config.getoption("--slow"):
        pytest.skip("exhaustive; run with --slow")
    return engine
