"""Trains on batches from worker processes until SIGTERM, then saves a checkpoint."""

import itertools
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import FrameType

OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])
asked: list[int] = []


def on_term(number: int, _frame: FrameType | None) -> None:
    print("asked to stop")
    asked.append(number)


def load(step: int) -> list[list[float]]:
    return [[float(step % 7)]] * 4


def train(pool: ProcessPoolExecutor) -> None:
    import keras

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(optimizer="sgd", loss="mse")
    for step in itertools.count():
        x = keras.ops.convert_to_numpy(pool.submit(load, step).result())
        model.train_on_batch(x, 2 * x)
        (OUTPUT / "training").touch()
        if asked:
            break
    pool.submit(load, 0).result()
    model.save(OUTPUT / "checkpoint.keras")
    model.save("beside.keras")
    print("saved")


if __name__ == "__main__" and not (OUTPUT / "checkpoint.keras").exists():
    with ProcessPoolExecutor(2) as workers:
        # The workers start before there is a handler to inherit.
        workers.submit(load, 0).result()
        signal.signal(signal.SIGTERM, on_term)
        train(workers)
