"""Private names for what Keras keeps beside its weights. None of them imports Keras before the user has."""

import importlib
import sys
import traceback
from typing import Any

# Keras passes a sequence's mask along as an attribute of the tensor.
KERAS_MASK = "_keras_mask"


def added_losses(layer: Any) -> list[Any]:
    """What `add_loss` collected during a Keras layer's latest call."""
    return getattr(layer, "__dict__", {}).get("_losses", [])  # type: ignore[no-any-return]


def keras_settings() -> tuple[Any, ...]:
    """The process-wide settings that Keras's functions read."""
    config, state = sys.modules["keras.src.backend.config"], sys.modules["keras.src.backend.common.global_state"]
    policy = state.get_global_attribute("dtype_policy")
    return config._EPSILON, config._FLOATX, config._IMAGE_DATA_FORMAT, policy.name if policy else config._FLOATX


def keras_seed_state() -> Any:
    """The variable behind Keras's global draws, which its seed setter replaces. Asking creates it."""
    return importlib.import_module("keras.src.random.seed_generator").global_seed_generator().state.value


def is_making_keras_seed() -> bool:
    """Whether Keras is replacing that variable, as it does at the first draw after each seeding."""
    return any(frame.f_code.co_name == "global_seed_generator" for frame, _ in traceback.walk_stack(None))


def existing_keras_seed_state() -> Any:
    settings = sys.modules.get("keras.src.backend.common.global_state")
    generator = settings and settings.get_global_attribute("global_seed_generator")
    return generator and generator.state.value


def keras_scopes() -> tuple[bool, Any]:
    """Whether Keras is in a stateless scope, and the dtype it casts weights to. Both change what a weight reads as."""
    settings = sys.modules.get("keras.src.backend.common.global_state")
    if settings is None:
        return False, None
    current = settings.GLOBAL_STATE_TRACKER.__dict__
    autocast = current.get("autocast_scope")
    return current.get("stateless_scope") is not None, autocast and autocast.dtype
