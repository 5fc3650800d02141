"""Tells JAX of the gang, so that jax.distributed.initialize() needs no arguments.

JAX reads the number of processes only from the cluster types that it knows, and
imports the package jax_plugins as it starts. This is that package's __init__.py.
"""

import contextlib
import importlib
import os
import pkgutil

# JAX's real plugins, such as CUDA's, are other parts of the same package.
__path__: "list[str]" = list(pkgutil.extend_path(globals()["__path__"], __name__))

# A JAX that has changed asks for its arguments, as it would without this.
with contextlib.suppress(ImportError, AttributeError):

    class Gang(importlib.import_module("jax._src.clusters").ClusterEnv):  # type: ignore[misc]
        """Defining the class registers it, after JAX's own."""

        name = "tfmesos"

        @classmethod
        def is_env_present(cls) -> bool:
            return "JAX_PROCESS_ID" in os.environ

        @classmethod
        def get_coordinator_address(cls, *_: object, **__: object) -> str:
            return os.environ["JAX_COORDINATOR_ADDRESS"]

        @classmethod
        def get_process_count(cls) -> int:
            return int(os.environ["JAX_NUM_PROCESSES"])

        @classmethod
        def get_process_id(cls) -> int:
            return int(os.environ["JAX_PROCESS_ID"])
