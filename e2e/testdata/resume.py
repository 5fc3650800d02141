"""Trains until $EPOCHS, from the checkpoint in its output folder if there is one."""

import json
import os
import time
from pathlib import Path

import tensorflow as tf

output = Path(os.environ["TFMESOS_OUTPUT_DIR"])
checkpoint = output / "model.keras"
x = tf.random.stateless_normal([64, 4], seed=[1, 2])
if checkpoint.exists():
    model = tf.keras.models.load_model(checkpoint)
else:
    model = tf.keras.Sequential([tf.keras.Input([4]), tf.keras.layers.Dense(1)])
    model.compile("adam", "mse")
done = int(model.optimizer.iterations)  # one batch an epoch
print(f"starts after epoch {done} on {os.environ['HOST']}")


def log(epoch, logs):
    with (output / "metrics.jsonl").open("a") as lines:
        print(json.dumps({"step": epoch + 1, "loss": logs["loss"]}), file=lines)
    if os.environ["TFMESOS_ATTEMPT"] == "1" and not done:
        time.sleep(0.5)  # long enough for the test to take its agent away


callbacks = [tf.keras.callbacks.ModelCheckpoint(checkpoint), tf.keras.callbacks.LambdaCallback(on_epoch_end=log)]
epochs = int(os.environ["EPOCHS"])
model.fit(x, tf.reduce_sum(x, 1), batch_size=64, initial_epoch=done, epochs=epochs, callbacks=callbacks, verbose=0)
