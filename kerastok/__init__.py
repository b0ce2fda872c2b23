"""Keras layers that turn text into exactly the token ids a model was trained on."""
