"""Trains a small Keras model to tell bright pictures from dark ones, and saves it."""

import json
import os
from pathlib import Path

import tensorflow as tf  # type: ignore[import-untyped]

OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

tf.keras.utils.set_random_seed(0)
labels = tf.range(512) % 2
brightness = tf.cast(labels, tf.float32)[:, None, None, None] - 0.5
pictures = tf.random.normal([512, 8, 8, 1]) + brightness

model = tf.keras.Sequential(
    [
        tf.keras.Input([8, 8, 1]),
        tf.keras.layers.Conv2D(4, 3, activation="relu"),
        tf.keras.layers.Flatten(),
        tf.keras.layers.Dense(2, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
history = model.fit(pictures, labels, epochs=10, verbose=2)

model.save(OUTPUT / "model.keras")
(OUTPUT / "metrics.json").write_text(json.dumps(history.history))
