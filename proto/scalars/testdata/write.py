"""Writes event files into the current folder: `write.py tensorflow`, or `write.py torch`."""

import sys

if sys.argv[1] == "tensorflow":
    import keras
    import numpy as np
    import tensorflow as tf

    keras.utils.set_random_seed(1)
    x = np.random.rand(64, 4).astype("float32")
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, activation="softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    board = keras.callbacks.TensorBoard("keras", write_graph=False)
    model.fit(x, (x.sum(1) > 2).astype("int32"), epochs=3, validation_split=0.25, callbacks=[board])
    with tf.summary.create_file_writer("summary").as_default():
        for step, loss in enumerate([2, 0.5, float("nan")]):
            tf.summary.scalar("loss", loss, step=step * 10)
            tf.summary.text("note", "hi", step=step)
            tf.summary.histogram("w", [1.0, 2.0], step=step, buckets=2)
            tf.summary.write("raw", tf.constant(1.5, tf.float64), step=step)
else:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("torch") as writer:
        for step in range(3):
            writer.add_scalar("Loss/train", 1 / (step + 1), step)
            writer.add_scalar("new", step + 0.5, step, new_style=True)
            writer.add_scalar("double", step + 0.1, step, new_style=True, double_precision=True)
            writer.add_scalars("acc", {"train": step / 4, "test": step / 8}, step)
            writer.add_text("t", "x", step)
