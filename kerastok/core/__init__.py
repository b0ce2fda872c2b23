"""Everything that a tokenizer does with text, without TensorFlow."""
