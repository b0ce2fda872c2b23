"""Lets keras-hub import beside the newest Keras, which is the pair that pip installs.

keras-hub 0.32 asks for two private functions where Keras 3.15 had them, and 3.16 has moved them. No
requirement of ours can say "an older Keras, but only beside keras-hub", so this puts them back when
keras-hub is imported, and does nothing until then.

`import keras_hub` may come before `import kerastok`. A wheel therefore holds a copy of this file
that Python imports as it starts (see setup.py), which is why it imports nothing itself.
"""

import sys


class KerasHubWatcher:
    """An import hook that leaves finding keras-hub to the others."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "keras_hub":
            from keras.src import backend
            from keras.src.backend.common import masking

            for function in ("get_keras_mask", "set_keras_mask"):
                vars(backend).setdefault(function, getattr(masking, function))


sys.meta_path.insert(0, KerasHubWatcher)
