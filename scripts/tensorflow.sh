#!/usr/bin/env bash
# Prints the path of a Python that has TensorFlow, and nothing else on stdout.
set -euo pipefail

usage() {
  cat <<'END'
usage: scripts/tensorflow.sh [--install] [--gpu] [--packages]

Prints the first of: $TFMESOS_TEST_PYTHON; python3 or python on PATH, if it has
TensorFlow; the environment in .cache/tensorflow.

  --install   if there is none, make that environment, with TensorBoard and Jupyter
  --gpu       look for, or install, a build with CUDA
  --packages  only print the conda-forge packages of that environment
END
}

# The release that the simulated GPUs are tested with.
readonly version=2.19
# For the examples. TensorBoard imports pkg_resources, which setuptools has dropped.
readonly tools=(tensorboard notebook 'setuptools<81')
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly prefix=$root/.cache/tensorflow
# It lists the tools, and is written last, so that an interrupted installation is not taken for a whole one.
readonly stamp=$prefix/.installed

install=false
build=cpu
list=false
for arg in "$@"; do
  case $arg in
    --install) install=true ;;
    --gpu) build=gpu ;;
    --packages) list=true ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && exit 2 ;;
  esac
done

readonly packages=(python=3.12 "tensorflow-$build=$version" "${tools[@]}")
if $list; then printf '%s\n' "${packages[@]}" && exit 0; fi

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
  "$1" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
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
  "$prefix/bin/python" -m pip install --quiet "$package==$version.*" "${tools[@]}" ||
    "$prefix/bin/python" -m pip install --quiet "$package>$version" "${tools[@]}"
}

install_with() {
  say "Installing TensorFlow ($build build) into $prefix with $1. This takes a few minutes."
  rm -rf "$prefix"
  mkdir -p "$(dirname "$prefix")"
  if [[ $1 == python3 ]]; then with_pip "$1"; else with_conda "$1"; fi &&
    "$prefix/bin/python" -c 'import tensorflow, tensorboard.default' && suits "$prefix/bin/python" && echo "${tools[*]}" >"$stamp"
}

if [[ -n ${TFMESOS_TEST_PYTHON:-} ]]; then
  command -v "$TFMESOS_TEST_PYTHON" && exit 0
  say "TFMESOS_TEST_PYTHON is $TFMESOS_TEST_PYTHON, which is not a program: correct it or unset it."
  exit 1
fi

for python in python3 python; do
  # The environment itself may be on PATH, and out of date.
  if [[ $(command -v "$python") != "$prefix"/* ]] && suits "$python"; then
    # What is on PATH may be a version manager's shim.
    exec "$python" -c 'import sys; print(sys.executable)'
  fi
done

if [[ $(cat "$stamp" 2>/dev/null) == "${tools[*]}" ]] && suits "$prefix/bin/python"; then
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
