"""Serves as one task of the cluster in TF_CONFIG, for a client elsewhere.

Runs on Python 2.7 and 3, with TensorFlow 1 and 2.
"""

import json
import os
import sys

import tensorflow as tf  # type: ignore[import-untyped]

config = json.loads(os.environ["TF_CONFIG"])
cluster = {str(job): list(map(str, tasks)) for job, tasks in config["cluster"].items()}
role, index = str(config["task"]["type"]), config["task"]["index"]

start = getattr(tf.train, "Server", None) or tf.distribute.Server
server = start(tf.train.ClusterSpec(cluster), job_name=role, task_index=index)
print("/job:" + role + "/task:" + str(index) + " grpc://" + cluster[role][index])
sys.stdout.flush()
server.join()
