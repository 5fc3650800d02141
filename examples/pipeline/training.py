"""Trains a tiny Keras model at one learning rate, and exports its weights."""

import json
import os
from pathlib import Path

import tensorflow as tf  # type: ignore[import-untyped]

INPUT = Path(os.environ["TFMESOS_INPUT_DIR"])
OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

data = json.loads((INPUT / "data.json").read_text())
x, y = tf.constant(data["x"])[:, None], tf.constant(data["y"])[:, None]
rate = float(os.environ["LR"])

tf.keras.utils.set_random_seed(0)
model = tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Dense(16, activation="relu"), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.Adam(rate), "mse")
history = model.fit(x, y, batch_size=128, epochs=int(os.environ["EPOCHS"]), validation_split=0.2, verbose=0)

weights = [array.tolist() for array in model.get_weights()]
(OUTPUT / "model.json").write_text(json.dumps({"day": data["day"], "lr": rate, "weights": weights}))
(OUTPUT / "metrics.json").write_text(json.dumps(history.history))
