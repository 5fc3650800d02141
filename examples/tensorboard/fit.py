"""Fits a line, slowly enough to watch, and logs the loss for TensorBoard."""

import os
import time

import tensorflow as tf  # type: ignore[import-untyped]

x = tf.constant([-1.0, -0.5, 0.0, 0.5, 1.0])
y = 3 * x + 2
w, b = tf.Variable(0.0), tf.Variable(0.0)

with tf.summary.create_file_writer(os.environ["TFMESOS_OUTPUT_DIR"]).as_default():
    for step in range(300):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((w * x + b - y) ** 2)
        for variable, gradient in zip([w, b], tape.gradient(loss, [w, b])):
            variable.assign_sub(0.02 * gradient)
        tf.summary.scalar("loss", loss, step=step)
        tf.summary.flush()
        time.sleep(0.5)
