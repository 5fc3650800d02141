"""Keeps TensorFlow from what only a real GPU has: XLA, cuDNN and NCCL.

TensorFlow and Keras turn to these as soon as they list a GPU. The plugin runs
this file while TensorFlow is being imported, so that a program needs no change.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

CPU = "/device:CPU:0"


def ignore_jit_compile() -> None:
    from tensorflow.python.eager import def_function  # type: ignore[import-untyped]

    initialize = def_function.Function.__init__

    @functools.wraps(initialize)
    def without_xla(self: Any, *args: Any, **options: Any) -> None:
        initialize(self, *args, **options)
        if self._jit_compile:
            self._jit_compile = False

    def_function.Function.__init__ = without_xla


def refuse_cudnn() -> None:
    """Has Keras's LSTM and GRU fall back to their plain form."""
    import tensorflow as tf  # type: ignore[import-untyped]

    def missing(**_: object) -> None:
        raise tf.errors.NotFoundError(None, None, "simulated GPUs have no cuDNN")

    tf.raw_ops.CudnnRNNV3 = missing


def reduce_on_the_cpu() -> None:
    """A collective takes a device once, so a worker of several can have only one GPU."""
    import tensorflow as tf
    from tensorflow.python.distribute import (  # type: ignore[import-untyped]
        cross_device_ops,
        mirrored_strategy,
    )
    from tensorflow.python.ops import collective_ops  # type: ignore[import-untyped]

    def reduction(_: object) -> object:
        return cross_device_ops.ReductionToOneDevice(CPU)

    def on_cpu(collective: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(collective)
        def moved(*args: object, **options: object) -> object:
            options.pop("ordering_token", None)  # a variable on the GPU, which would keep the operation there
            with tf.device(CPU):
                return collective(*args, **options)

        return moved

    mirrored_strategy.MirroredExtended._make_collective_ops_with_fallbacks = reduction
    for kind in ("all_reduce", "all_gather", "broadcast_send", "broadcast_recv"):
        for name in (kind, kind + "_v2"):
            setattr(collective_ops, name, on_cpu(getattr(collective_ops, name)))


if os.environ.get("CUDA_VISIBLE_DEVICES") != "":
    ignore_jit_compile()
    refuse_cudnn()
    reduce_on_the_cpu()
