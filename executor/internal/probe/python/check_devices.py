"""Lists a library's devices and tries its GPUs. Runs on Python 2.7 and 3, in the job's image.

The arguments are the libraries to try, joined by commas, the number of GPUs
that the task was given, the operation to run on each, and a marker. Each
finding is a line of JSON on standard output, after that marker: libraries and
wrappers print there too. A finding is written as soon as it is known, so that
a crash shows how far things got.
"""

import importlib
import json
import os
import pkgutil
import sys
import traceback

from tfmesos_driver import log_driver
from tfmesos_operation import run_jax, run_pytorch, run_tensorflow

MYPY = False
if MYPY:
    from collections.abc import Callable, Iterator  # noqa: F401
    from typing import Any, Optional  # noqa: F401

MARKER = sys.argv.pop()
OPERATION = sys.argv.pop()
GIVEN = int(sys.argv.pop())
WANTED = sys.argv.pop().split(",")
OUTPUT = os.dup(1)


def emit(**findings):
    # type: (**object) -> None
    line = ("\n" + MARKER + json.dumps(findings) + "\n").encode("ascii")
    while line:
        line = line[os.write(OUTPUT, line) :]


def text(value):
    # type: (object) -> object
    """Makes a Python 2 string safe for JSON, whatever bytes it holds."""
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def load(name):
    # type: (str) -> Any
    """Returns a module, or None if it is the module itself that is missing."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        last = name.split(".")[-1]
        python2, python3 = "No module named " + last, "No module named " + repr(name)
        if error.args and error.args[0] in (python2, python3):
            return None
        raise


def built_with_cuda(tf):
    # type: (Any) -> Optional[bool]
    test = getattr(tf, "test", None)
    for name in ("is_built_with_cuda", "IsBuiltWithCuda"):
        if hasattr(test, name):
            return bool(getattr(test, name)())
    return None


def device(name, kind, memory=0, description=""):
    # type: (object, object, int, object) -> dict[str, object]
    return {
        "name": text(name),
        "type": text(kind),
        "memory_bytes": int(memory),
        "description": text(description),
    }


def list_tensorflow(tf):
    # type: (Any) -> Optional[list[dict[str, Any]]]
    emit(cuda=built_with_cuda(tf))
    device_lib = load("tensorflow.python.client.device_lib")
    if device_lib is None:
        emit(unlistable=True)
        return None
    return [
        device(d.name, d.device_type, d.memory_limit, getattr(d, "physical_device_desc", ""))
        for d in device_lib.list_local_devices()
    ]


def log_failure(function):
    # type: (Callable[[], object]) -> None
    """Has a library say why it fell back to the CPU, by insisting on a GPU."""
    try:
        function()
    except Exception:  # noqa: BLE001 - its type differs between releases
        traceback.print_exc()


def describe_pytorch(gpu):
    # type: (Any) -> str
    parts = ["name: " + gpu.name]
    # Only recent releases tell a GPU's identity. Some give zeros for a UUID.
    uuid = str(getattr(gpu, "uuid", "")).replace("GPU-", "")
    if len(uuid) == 36 and uuid.strip("0-"):
        parts.append("uuid: GPU-" + uuid)
    address = [getattr(gpu, "pci_" + part + "_id", -1) for part in ("domain", "bus", "device")]
    if min(address) >= 0:
        parts.append("pci bus id: {:04x}:{:02x}:{:02x}.0".format(*address))
    parts.append("compute capability: " + str(gpu.major) + "." + str(gpu.minor))
    return ", ".join(parts)


def list_pytorch(torch):
    # type: (Any) -> list[dict[str, Any]]
    cuda = bool(getattr(getattr(torch, "version", None), "cuda", None))
    emit(cuda=cuda)
    devices = [device("cpu", "CPU")]
    # device_count alone may ask NVML, which counts GPUs that CUDA cannot use.
    if torch.cuda.is_available():
        for index in range(torch.cuda.device_count()):
            gpu = torch.cuda.get_device_properties(index)
            name = "cuda:" + str(index)
            devices.append(device(name, "GPU", gpu.total_memory, describe_pytorch(gpu)))
    elif cuda:
        log_failure(lambda: torch.cuda.init())
    return devices


def jax_has_cuda():
    # type: () -> bool
    """Looks for a CUDA plugin, or for the CUDA build of jaxlib that came before plugins."""
    plugins = getattr(load("jax_plugins"), "__path__", [])
    jaxlib = getattr(load("jaxlib"), "__path__", [])
    names = [module[1] for module in pkgutil.iter_modules(list(plugins))]
    for folder in jaxlib:
        for parent, _, files in os.walk(folder):
            names += [parent[len(folder) :] + name for name in files if name.endswith(".so")]
    return any("cuda" in name or "cusolver" in name for name in names)


def jax_memory(gpu):
    # type: (Any) -> int
    try:
        return int(gpu.memory_stats()["bytes_limit"])
    except Exception:  # noqa: BLE001 - not every release or allocator keeps count
        return 0


def list_jax(jax):
    # type: (Any) -> list[dict[str, Any]]
    platforms = os.environ.get("JAX_PLATFORMS") or os.environ.get("JAX_PLATFORM_NAME", "")
    if "cuda" not in platforms and "gpu" not in platforms:
        emit(platforms=text(platforms))
    devices = []
    for d in jax.local_devices():
        kind = "GPU" if d.platform in ("gpu", "cuda") else d.platform.upper()
        devices.append(device(str(d), kind, jax_memory(d), "name: " + d.device_kind))
    if not any(d["type"] == "GPU" for d in devices):
        emit(cuda=jax_has_cuda())
        log_failure(lambda: jax.local_devices(backend="gpu"))
    return devices


LIBRARIES = {
    "tensorflow": ("tensorflow", list_tensorflow, run_tensorflow),
    "pytorch": ("torch", list_pytorch, run_pytorch),
    "jax": ("jax", list_jax, run_jax),
}

FORMULAS = {
    "multiply": lambda x: x * x,
    "copy": lambda x: x,  # to the device and back
}  # type: dict[str, Callable[[Any], Any]]

# It and its square are exact in 32 bits, so results can be compared for equality.
NUMBER = 123.5


def verify(results, expected):
    # type: (Iterator[float], float) -> None
    for count, result in enumerate(results, 1):
        if result != expected:
            emit(wrong_result=repr(result) + " instead of " + repr(expected))
            return
        emit(passed=count)


def check(module, list_devices, run):
    # type: (Any, Callable[[Any], Any], Callable[..., Iterator[float]]) -> None
    devices = list_devices(module)
    if devices is None:
        return
    emit(listed=True, devices=devices)
    if GIVEN == 0:
        return
    gpus = [d["name"] for d in devices if d["type"] == "GPU"]
    if not gpus:
        log_driver()
    elif len(gpus) == GIVEN:  # otherwise the check has failed, and some may be another task's
        formula = FORMULAS[OPERATION]
        verify(run(module, gpus, NUMBER, formula), formula(NUMBER))


def check_first_library():
    # type: () -> None
    # The check needs little of a GPU's memory. This comes after any entrypoint has had its say.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    for library in WANTED:
        name, list_devices, run = LIBRARIES[library]
        emit(library=library)
        module = load(name)
        # Python 3 imports any folder of that name, as a package without a file.
        if getattr(module, "__file__", None) is not None:
            emit(imported=True, version=text(getattr(module, "__version__", "")))
            emit(folder=text(os.path.dirname(os.path.dirname(os.path.realpath(module.__file__)))))
            check(module, list_devices, run)
            return
    emit(absent=True)


def main():
    # type: () -> None
    emit(started=True)
    try:
        check_first_library()
    except BaseException as error:  # noqa: BLE001 - an import can even call sys.exit
        summary = traceback.format_exception_only(type(error), error)
        emit(error=text("".join(summary)[:8192]))
        traceback.print_exc()
    sys.stderr.flush()
    # A library takes long to shut down, and some versions hang or crash in it.
    os._exit(0)


if __name__ == "__main__":
    main()
