"""Every private name of Keras that kerastok needs. Each has a test."""

from typing import Any

from keras.src.backend.common import global_state, masking, symbolic_scope


def attach_mask(tensor: Any, mask: Any) -> None:
    """Gives a tensor the mask that Keras passes to the next layer."""
    masking.set_keras_mask(tensor, mask)


def attached_mask(tensor: Any) -> Any:
    return masking.get_keras_mask(tensor)


def is_finding_shapes() -> bool:
    """Whether Keras is running a model on made-up tensors, only to build it."""
    return symbolic_scope.in_symbolic_scope()


def is_loading_model() -> bool:
    """Whether Keras is making the model of a .keras file."""
    return global_state.get_global_attribute("shared_objects/id_to_obj_map") is not None


def inherited_training() -> bool | None:
    """The `training` argument of the layer or model whose call is running."""
    context = global_state.get_global_attribute("current_call_ctx")
    return None if context is None else context.get_value("training")


def all_layers(model: Any) -> list[Any]:
    """The layer itself and all that are nested in it."""
    return model._flatten_layers()


def symbolic_outputs(layer: Any) -> list[list[Any]]:
    """The tensors that each call of the layer in a functional model gave."""
    return [node.outputs for node in layer._inbound_nodes]
