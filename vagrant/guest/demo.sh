#!/usr/bin/env bash
# Runs two 2-GPU jobs and a CPU job on the Vagrant cluster.
set -euo pipefail

say() { printf 'demo: %s\n' "$*" >&2; }
describe() { say "The 4 GPUs are SIMULATED: the CPU does all computing. Mesos, Docker and TensorFlow are real."; }

describe
status=0
sudo tfmesos submit --server http://127.0.0.1:8080 --wait "$@" /usr/local/share/tfmesos-demo/{gpu-a,gpu-b,cpu}.json || status=$?
describe
say "The job files are in /usr/local/share/tfmesos-demo, and the results in /srv/tfmesos, which is vagrant/output on the host."
exit "$status"
