"""Trains on batches from worker processes until SIGTERM, then saves a checkpoint."""

import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import FrameType
from typing import Any

OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])
asked: list[int] = []


def on_term(number: int, _frame: FrameType | None) -> None:
    print("asked to stop")
    asked.append(number)


def load(step: int) -> list[list[float]]:
    return [[float(step % 7)]] * 4


def train(pool: ProcessPoolExecutor) -> None:
    import keras

    def batches() -> Iterator[Any]:
        for step in range(sys.maxsize):
            x = keras.ops.convert_to_numpy(pool.submit(load, step).result())
            yield x, 2 * x

    def after_batch(batch: int, logs: object) -> None:
        (OUTPUT / "training").touch()
        model.stop_training = bool(asked)

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(optimizer="sgd", loss="mse")
    model.fit(
        batches(),
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=after_batch)],
    )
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
