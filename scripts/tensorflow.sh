#!/usr/bin/env bash
# Prints the path of a Python that has TensorFlow, and nothing else on stdout.
set -euo pipefail

usage() {
  cat <<'END'
usage: scripts/tensorflow.sh [--install] [--gpu]

Prints the first of: $TFMESOS_TEST_PYTHON; python3 or python on PATH, if it has
TensorFlow; the environment in .cache/tensorflow.

  --install  if there is none, make that environment
  --gpu      look for, or install, a build with CUDA
END
}

# The release that the simulated GPUs are tested with.
readonly version=2.19
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly prefix=$root/.cache/tensorflow
# Written last, so that an interrupted installation is not taken for a whole one.
readonly stamp=$prefix/.installed

install=false
build=cpu
for arg in "$@"; do
  case $arg in
    --install) install=true ;;
    --gpu) build=gpu ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && exit 2 ;;
  esac
done

say() { printf '%s\n' "$*" >&2; }

# suits PYTHON: only a GPU build is worth the seconds that an import takes.
suits() {
  if [[ $build == gpu ]]; then
    "$1" -c 'import sys, tensorflow as tf; sys.exit(not tf.test.is_built_with_cuda())'
  else
    "$1" -c 'import sys, importlib.util as u; sys.exit(not u.find_spec("tensorflow").origin)'
  fi >/dev/null 2>&1
}

with_conda() {
  "$1" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "tensorflow-$build=$version"
}

with_pip() {
  local package=tensorflow
  if [[ $build == gpu ]]; then
    package='tensorflow[and-cuda]'
  elif [[ $(uname -m) == x86_64 ]]; then
    package=tensorflow-cpu
  fi
  "$1" -m venv "$prefix" || return
  # A new Python has only newer releases.
  "$prefix/bin/python" -m pip install --quiet "$package==$version.*" ||
    "$prefix/bin/python" -m pip install --quiet "$package>$version"
}

install_with() {
  say "Installing TensorFlow ($build build) into $prefix with $1. This takes a few minutes."
  rm -rf "$prefix"
  mkdir -p "$(dirname "$prefix")"
  if [[ $1 == python3 ]]; then with_pip "$1"; else with_conda "$1"; fi &&
    "$prefix/bin/python" -c 'import tensorflow' && suits "$prefix/bin/python" && touch "$stamp"
}

if [[ -n ${TFMESOS_TEST_PYTHON:-} ]]; then
  command -v "$TFMESOS_TEST_PYTHON" && exit 0
  say "TFMESOS_TEST_PYTHON is $TFMESOS_TEST_PYTHON, which is not a program: correct it or unset it."
  exit 1
fi

for python in python3 python; do
  if suits "$python"; then
    # What is on PATH may be a version manager's shim.
    exec "$python" -c 'import sys; print(sys.executable)'
  fi
done

if [[ -e $stamp ]] && suits "$prefix/bin/python"; then
  echo "$prefix/bin/python"
  exit 0
fi

if ! $install; then
  say "No Python has TensorFlow. Run scripts/tensorflow.sh --install${1:+ $1}, or set TFMESOS_TEST_PYTHON to one that has."
  exit 1
fi

for installer in micromamba mamba conda python3; do
  command -v "$installer" >/dev/null || continue
  if install_with "$installer" >&2; then
    echo "$prefix/bin/python"
    exit 0
  fi
  say "That did not work with $installer."
  rm -rf "$prefix"
done
say "Could not install TensorFlow. It needs the network and either micromamba, conda, or Python 3 with venv and pip"
say "(the package python3-venv on Debian and Ubuntu). Or set TFMESOS_TEST_PYTHON to a Python that has TensorFlow."
exit 1
