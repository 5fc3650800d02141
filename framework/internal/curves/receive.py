"""Says how long a board's event files are, and then adds the pieces that come on standard input."""

import json
import os
import sys

os.chdir(os.environ["TFMESOS_BOARD_DIR"])
os.utime(".")  # the board ends once nobody refreshes it
paths = [os.path.join(folder, name) for folder, _, names in os.walk(b".") for name in names]
print(json.dumps({os.path.normpath(path).decode(): os.path.getsize(path) for path in paths}), flush=True)

for line in sys.stdin.buffer:
    name, offset, length = json.loads(line)
    os.makedirs(os.path.dirname(name).encode(), exist_ok=True)
    with open(os.open(name.encode(), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(offset)
        file.write(sys.stdin.buffer.read(length))
