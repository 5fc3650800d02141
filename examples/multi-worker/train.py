"""Fits a line with MultiWorkerMirroredStrategy, and resumes after a restart."""

import json
import os
from pathlib import Path

import tensorflow as tf  # type: ignore[import-untyped]

STEPS = int(os.environ.get("STEPS", "200"))
STEPS_PER_CHECKPOINT = 20
BATCH_PER_REPLICA = 32
LEARNING_RATE = 0.05
TARGET_LOSS = 1e-3
OUTPUT = Path(os.environ["TFMESOS_OUTPUT_DIR"])

# The strategy reads TF_CONFIG, and must exist before any other operation.
strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    weights = tf.Variable(tf.zeros([2]))
    step = tf.Variable(
        0, dtype=tf.int64, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA
    )


def replica_step() -> object:
    """Returns the loss and its gradient, averaged over all replicas' batches."""
    replica = tf.distribute.get_replica_context()
    seed = [step, tf.cast(replica.replica_id_in_sync_group, tf.int64)]
    x = tf.random.stateless_normal([BATCH_PER_REPLICA], seed)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((weights[0] * x + weights[1] - (3 * x + 2)) ** 2)
    gradient = tf.convert_to_tensor(tape.gradient(loss, weights))
    return replica.all_reduce("MEAN", [loss, gradient])


def train_step() -> tf.Tensor:
    results = strategy.experimental_local_results(strategy.run(replica_step))
    loss, gradient = results[0]
    weights.assign_sub(LEARNING_RATE * gradient)
    step.assign_add(1)
    return loss


def main() -> None:
    # Every worker restores, so the output folder must be one that they share.
    checkpoint = tf.train.Checkpoint(weights=weights, step=step)
    manager = tf.train.CheckpointManager(checkpoint, OUTPUT / "checkpoints", 2)
    manager.restore_or_initialize()
    first_step = int(step.numpy())
    print(f"starting at step {first_step}", flush=True)

    is_chief = strategy.extended.should_checkpoint
    train = tf.function(train_step)
    while True:
        loss, done = float(train()), int(step.numpy())
        if done >= STEPS:
            break
        if is_chief and done % STEPS_PER_CHECKPOINT == 0:
            manager.save(done)
            print(f"step {done}: loss {loss:.3g}, saved", flush=True)

    if is_chief:
        metrics = {
            "loss": loss,
            "steps": done,
            "first_step": first_step,
            "replicas": strategy.num_replicas_in_sync,
        }
        (OUTPUT / "metrics.json").write_text(json.dumps(metrics))
        print(metrics)
    if not loss < TARGET_LOSS:
        raise SystemExit(f"the loss is {loss}, not under {TARGET_LOSS}")


if __name__ == "__main__":
    main()
