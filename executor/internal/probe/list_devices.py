"""Lists TensorFlow's devices. Runs on Python 2.7 and 3, in the job's image.

Each finding is a line of JSON on standard output, after the marker that is
given as the first argument: TensorFlow and wrappers print there too. A finding
is written as soon as it is known, so that a crash shows how far things got.
"""

import importlib
import json
import os
import sys
import traceback

MYPY = False
if MYPY:
    from typing import Any, Optional  # noqa: F401

MARKER = sys.argv.pop()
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


def list_devices():
    # type: () -> None
    tf = load("tensorflow")
    # Python 3 imports any folder of that name, as a package without a file.
    if getattr(tf, "__file__", None) is None:
        emit(absent=True)
        return
    emit(imported=True, version=text(getattr(tf, "__version__", "")))
    emit(cuda=built_with_cuda(tf))

    device_lib = load("tensorflow.python.client.device_lib")
    if device_lib is None:
        emit(unlistable=True)
        return
    devices = [
        {
            "name": text(device.name),
            "type": text(device.device_type),
            "memory": int(device.memory_limit),
            "description": text(getattr(device, "physical_device_desc", "")),
        }
        for device in device_lib.list_local_devices()
    ]
    emit(listed=True, devices=devices)


def main():
    # type: () -> None
    emit(started=True)
    try:
        list_devices()
    except BaseException as error:  # noqa: BLE001 - an import can even call sys.exit
        summary = traceback.format_exception_only(type(error), error)
        emit(error=text("".join(summary)[:8192]))
        traceback.print_exc()
    sys.stderr.flush()
    # TensorFlow takes long to shut down, and some versions hang or crash in it.
    os._exit(0)


if __name__ == "__main__":
    main()
