"""Serves TensorBoard on loopback, under a secret path, for as long as its event files are refreshed."""

import os
import shutil
import signal
import sys
import time

try:
    import tensorboard.program  # type: ignore[import-untyped,import-not-found,unused-ignore]
except ImportError as error:
    sys.exit(f"The task cannot import TensorBoard ({error}); give tfmesos board an --image that has it.")

ABANDONED_SECONDS = 15 * 60

folder = os.environ["TFMESOS_BOARD_DIR"]
os.makedirs(folder, mode=0o700, exist_ok=True)  # an attempt that was killed leaves it
if os.lstat(folder).st_uid != os.geteuid():
    sys.exit(f"{folder} belongs to another account; run tfmesos board again.")
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
try:
    board = tensorboard.program.TensorBoard()
    board.configure(
        logdir=folder,
        host="127.0.0.1",
        port=int(os.environ["PORT0"]),
        path_prefix=os.environ["TFMESOS_BOARD_PATH"],
        load_fast="false",  # that loader has a port of its own, which is open to all
        reload_interval=2,
        reload_multifile=True,
        reload_multifile_inactive_secs=-1,
    )
    board.launch()  # main would write the path to a file that all may read
    os.utime(folder)
    while time.time() - os.stat(folder).st_mtime < ABANDONED_SECONDS:
        time.sleep(10)
    print("The tfmesos board that started this has gone.", file=sys.stderr)
finally:
    shutil.rmtree(folder, ignore_errors=True)
