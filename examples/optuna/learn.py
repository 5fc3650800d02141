"""Fits a line at the learning rate in its argument, until that gains nothing more. It logs each epoch's loss."""

import json
import os
import sys
from pathlib import Path

import tensorflow as tf  # type: ignore[import-untyped]

OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])


def log(epoch: int, metrics: dict[str, float]) -> None:
    with open(OUTPUT / "metrics.jsonl", "a") as file:
        print(json.dumps({"step": epoch, "loss": float(metrics["loss"])}), file=file)


tf.keras.utils.set_random_seed(0)
x = tf.random.normal([256, 4])
y = tf.reduce_sum(5 * x, axis=1) + tf.random.normal([256], stddev=0.1)

model = tf.keras.Sequential([tf.keras.Input([4]), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.Adam(float(sys.argv[1])), "mse")
callbacks = [tf.keras.callbacks.LambdaCallback(on_epoch_end=log), tf.keras.callbacks.EarlyStopping("loss", patience=2)]
model.fit(x, y, epochs=100_000, callbacks=callbacks, verbose=2)
model.save(OUTPUT / "model.keras")
