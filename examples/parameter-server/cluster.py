"""Fits a line with ParameterServerStrategy. Every role runs this file."""

import json
import os
from pathlib import Path

import tensorflow as tf  # type: ignore[import-untyped]

STEPS = int(os.environ.get("STEPS", "200"))
BATCH = 32
LEARNING_RATE = 0.05
TARGET_LOSS = 1e-3
OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

Resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver


def serve() -> None:
    """Does what the chief asks, until tfmesos stops the task."""
    resolver = Resolver()
    tf.distribute.Server(
        resolver.cluster_spec(),
        job_name=resolver.task_type,
        task_index=resolver.task_id,
        protocol="grpc",
    ).join()


def coordinate() -> None:
    strategy = tf.distribute.ParameterServerStrategy(Resolver())
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        weights = tf.Variable(tf.zeros([2]), aggregation=tf.VariableAggregation.MEAN)

    def batch_loss() -> tf.Tensor:
        x = tf.random.normal([BATCH])
        return tf.reduce_mean((weights[0] * x + weights[1] - (3 * x + 2)) ** 2)

    def replica_step() -> None:
        with tf.GradientTape() as tape:
            loss = batch_loss()
        gradient = tf.convert_to_tensor(tape.gradient(loss, weights))
        weights.assign_sub(LEARNING_RATE * gradient)

    train_step = tf.function(lambda: strategy.run(replica_step))
    for _ in range(STEPS):
        coordinator.schedule(train_step)
    coordinator.join()

    loss = float(batch_loss())
    metrics = {"loss": loss, "steps": STEPS}
    (OUTPUT / "metrics.json").write_text(json.dumps(metrics))
    print(metrics, "with the weights on", weights.device)
    if not loss < TARGET_LOSS:
        raise SystemExit(f"the loss is {loss}, not under {TARGET_LOSS}")


if __name__ == "__main__":
    if os.environ["TFMESOS_JOB_NAME"] == "chief":
        coordinate()
    else:
        serve()
