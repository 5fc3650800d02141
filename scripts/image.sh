#!/usr/bin/env bash
# Makes a small Docker image out of this machine's own files, with no registry.
set -euo pipefail

usage() {
  cat <<'END'
usage: scripts/image.sh NAME [PYTHON]

Makes the image NAME: a shell, the usual tools and glibc. A conda environment of
this machine works in it when mounted read-only at its own path. Other kinds of
Python lean on more of the system's libraries: name the interpreter to add them.
END
}

case ${1:-} in
  -h | --help) usage && exit 0 ;;
  '' | -*) usage >&2 && exit 2 ;;
esac
if (($# > 2)); then usage >&2 && exit 2; fi
readonly name=$1 python=${2:-}

fail() {
  printf 'image.sh: %s\n' "$*" >&2
  exit 1
}

docker info >/dev/null 2>&1 || fail "no Docker engine answers: install Docker, or start it"

rootfs=$(mktemp -d)
trap 'rm -rf "$rootfs"' EXIT
umask 022
chmod 755 "$rootfs"
mkdir -p "$rootfs"/{bin,sbin,etc,root,tmp,usr/bin}
chmod 1777 "$rootfs/tmp"

# libraries_of FILE... prints what the files load, the loader included.
libraries_of() {
  { ldd "$@" 2>/dev/null || true; } | awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u
}

# add_files copies each system file named on stdin to the same path in the image.
add_files() {
  local file
  while read -r file; do
    case $file in
      /lib*/* | /usr/lib*/*) if [[ -e $file ]]; then install -D -m 755 "$file" "$rootfs$file"; fi ;;
    esac
  done
}

add_tools() {
  local busybox tool program
  if busybox=$(type -P busybox) && ! ldd "$busybox" >/dev/null 2>&1; then
    install -m 755 "$busybox" "$rootfs/bin/busybox"
    for tool in $("$busybox" --list); do
      [[ $tool == busybox ]] || ln -s busybox "$rootfs/bin/$tool"
    done
    return
  fi
  for tool in sh awk basename cat chmod cp cut date dd df dirname echo env false find grep head hostname id kill ln ls \
    mkdir mktemp mv printenv printf ps pwd readlink rm sed seq setsid sleep sort stat tail tee test touch tr true \
    uname wc xargs; do
    if program=$(type -P "$tool"); then install -m 755 "$program" "$rootfs/bin/$tool"; fi
  done
  libraries_of "$rootfs"/bin/* | add_files
}

# Python packages load these by name, so no ldd shows them.
add_glibc() {
  local libc library
  libc=$(libraries_of "$BASH" | grep '/libc\.so\.6$') || fail "this machine has no glibc, which TensorFlow needs"
  libraries_of "$libc" | add_files
  for library in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2 \
    libnss_files.so.2 libnss_dns.so.2; do
    echo "${libc%/*}/$library"
  done | add_files
}

add_python_libraries() {
  local libc modules
  modules=$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("DESTSHARED"))')
  libraries_of "$(type -P "$python")" "$modules"/*.so | add_files
  # Wheels may take these from the system.
  libc=$(libraries_of "$BASH" | grep '/libc\.so\.6$')
  printf '%s\n' "${libc%/*}"/{libstdc++.so.6,libgcc_s.so.1,libz.so.1} | add_files
}

add_tools
add_glibc
if [[ -n $python ]]; then add_python_libraries; fi
ln -s /bin/env "$rootfs/usr/bin/env"
printf '%s\n' 'root:x:0:0:root:/root:/bin/sh' 'nobody:x:65534:65534:nobody:/tmp:/bin/sh' >"$rootfs/etc/passwd"
printf '%s\n' 'root:x:0:' 'nogroup:x:65534:' >"$rootfs/etc/group"

tar -C "$rootfs" --owner=0 --group=0 --numeric-owner -cf - . |
  docker import --change 'ENV PATH=/usr/bin:/bin' - "$name" >/dev/null
