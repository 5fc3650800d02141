#!/usr/bin/env bash
# Runs two GPU jobs and a CPU job at once on this machine, with the best that it
# has: real GPUs or simulated ones, Docker or processes, TensorFlow or only device
# nodes. TFMESOS_DEMO_IMAGE names an image with TensorFlow to try first.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
readonly work=$PWD/.cache/demo
readonly own_image=tfmesos-demo:$$

real_gpus=0    # 0 means that four are simulated
requests=(2 2) # the GPU jobs' gpus
mem=1536       # each job's, in MiB
python=        # empty if there is no TensorFlow
image=         # empty for processes
mounts=()      # host folders that the image needs, each at its own path
search_path=/usr/bin:/bin

say() { printf 'demo: %s\n' "$*" >&2; }

choose_gpus() {
  if command -v nvidia-smi >/dev/null; then
    real_gpus=$(timeout 60 nvidia-smi -L 2>/dev/null | grep -c '^GPU [0-9]') || true
    ((real_gpus > 0)) || say "nvidia-smi is installed, but lists no GPU."
  fi
  case $real_gpus in
    0) return ;;
    1 | 2) requests=(1 1) ;;
    3) requests=(2 1) ;;
  esac
  mem=4096 # CUDA's libraries are large.
}

# works IMAGE COMMAND... runs a command as a task would be run.
works() {
  local options=(--rm --network host --entrypoint '') folder
  for folder in "${mounts[@]}"; do options+=(--volume "$folder:$folder:ro"); done
  if ((real_gpus > 0)); then options+=(--gpus all); fi
  docker run "${options[@]}" "$@" >>"$work/checks.log" 2>&1 && return
  say "The image $1 does not work here; $work/checks.log says why."
  return 1
}

# has_tensorflow IMAGE PYTHON: simulated GPUs need a TensorFlow that takes plugins.
has_tensorflow() {
  local wanted='tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 12), "too old for simulated GPUs"'
  if ((real_gpus > 0)); then wanted='tf.test.is_gpu_available(), "TensorFlow sees no GPU"'; fi
  say "Checking TensorFlow in the image $1."
  works "$1" "$2" -c "import tensorflow as tf; assert $wanted"
}

use_tensorflow_image() {
  local candidate
  for candidate in ${TFMESOS_DEMO_IMAGE:-} $(docker images --format '{{.Repository}}:{{.Tag}}' tensorflow/tensorflow); do
    if [[ $candidate != *'<none>' ]] && has_tensorflow "$candidate" python; then
      image=$candidate python=python
      return
    fi
  done
  return 1
}

find_host_python() {
  local options=(--install)
  if ((real_gpus > 0)); then options+=(--gpu); fi
  python=$(scripts/tensorflow.sh "${options[@]}") || return 0
  search_path=$(dirname "$python"):$search_path
  PATH=$(dirname "$python"):$PATH
}

# python_folders prints what a container needs of the host to run its Python. A
# read-only /usr or /usr/local would leave no place to mount the driver.
python_folders() {
  "$python" - <<'END'
import os, sys
for prefix in sorted({sys.prefix, sys.base_prefix}):
    parts = ["/bin", "/lib", "/lib64"] if prefix in ("/usr", "/usr/local") else [""]
    print("\n".join(prefix + part for part in parts if os.path.isdir(prefix + part)))
END
}

use_own_image() {
  scripts/image.sh "$own_image" ${python:+"$python"} || return
  trap 'docker rmi --force "$own_image" >/dev/null 2>&1 || true' EXIT
  if [[ -z $python ]]; then
    works "$own_image" true || return
  else
    mapfile -t mounts < <(python_folders)
    has_tensorflow "$own_image" "$python" || return
  fi
  image=$own_image
}

choose_environment() {
  if ! docker info >/dev/null 2>&1; then
    say "No Docker engine answers."
    find_host_python
  elif ! use_tensorflow_image; then
    find_host_python
    use_own_image || true
  fi
}

# json TEXT prints a JSON string.
json() {
  printf '"%s"' "$(printf '%s' "$1" | sed 's/[\\"]/\\&/g')"
}

# write_job NAME GPUS
# shellcheck disable=SC2016 # The task's shell expands the variables.
write_job() {
  local command='echo "NV_GPU=$NV_GPU"; ' folder volumes=
  if [[ -n $python ]]; then
    command+="${python##*/} -c \"import tensorflow as tf; print('TensorFlow sees', [d.name for d in tf.config.list_physical_devices()])\""
  else
    command+='sleep 2'
  fi
  for folder in "${mounts[@]}"; do
    volumes+="${volumes:+, }{\"hostPath\": $(json "$folder"), \"containerPath\": $(json "$folder"), \"mode\": \"RO\"}"
  done
  {
    echo '{'
    echo "  \"id\": \"/demo/$1\","
    echo "  \"cmd\": $(json "$command"),"
    if [[ -n $image ]]; then
      echo "  \"container\": {\"type\": \"DOCKER\", \"docker\": {\"image\": $(json "$image")}, \"volumes\": [$volumes]},"
    fi
    if [[ $image == "$own_image" ]]; then
      echo "  \"env\": {\"PATH\": $(json "$search_path"), \"TF_CPP_MIN_LOG_LEVEL\": \"2\"},"
    else
      echo '  "env": {"TF_CPP_MIN_LOG_LEVEL": "2"},'
    fi
    if [[ -n $python ]]; then echo "  \"tfmesos\": {\"python\": [$(json "$python")]},"; fi
    echo "  \"cpus\": 1, \"mem\": $mem, \"gpus\": $2"
    echo '}'
  } >"$work/$1.json"
}

describe() {
  case $real_gpus in
    0) say "GPUs: 4 SIMULATED ones, as this machine has no real GPU. The CPU does all computing." ;;
    1) say "GPUs: this machine's one real GPU. Each GPU job asks for 1 in place of 2, and they take turns." ;;
    2 | 3) say "GPUs: this machine's $real_gpus real ones. The GPU jobs ask for ${requests[0]} and ${requests[1]} in place of 2 each." ;;
    *) say "GPUs: this machine's $real_gpus real ones." ;;
  esac
  case $image in
    '') say "Tasks: plain processes, which only CUDA_VISIBLE_DEVICES keeps apart." ;;
    "$own_image") say "Tasks: Docker containers, from a small image made of this machine's files." ;;
    *) say "Tasks: Docker containers, from the image $image." ;;
  esac
  case $python in
    '') say "TensorFlow: none, so only device nodes are checked. Install micromamba, conda or python3-venv, and run this again." ;;
    python) say "TensorFlow: the image's own." ;;
    *) say "TensorFlow: that of $python." ;;
  esac
}

if [[ ! -x bin/tfmesos ]]; then
  say "There is no bin/tfmesos: run make demo, which builds it."
  exit 1
fi
mkdir -p "$work"
: >"$work/checks.log"

choose_gpus
choose_environment
write_job gpu-a "${requests[0]}"
write_job gpu-b "${requests[1]}"
write_job cpu 0

# The agent has room for all three jobs and their executors.
flags=(--agent-cpus 4 --agent-mem $((4 * mem)) --output-root "$work/output")
if [[ -n $image ]]; then flags+=(--containerizer docker); else flags+=(--containerizer process); fi
if ((real_gpus == 0)); then flags+=(--simulate-gpus 4); fi

describe
status=0
# The demo is for this machine, whatever cluster the caller's shell points at.
env -u TFMESOS_SERVER -u MESOS_MASTER bin/tfmesos submit "${flags[@]}" "$work"/{gpu-a,gpu-b,cpu}.json || status=$?
echo >&2
describe
say "The job files, logs and results are in $work."
exit "$status"
