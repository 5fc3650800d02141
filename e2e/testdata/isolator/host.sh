#!/usr/bin/env bash
# usage: host.sh DIR GPUS
#
# Makes a new mount namespace look like a GPU host to Mesos's gpu/nvidia isolator,
# and keeps it alive so that agents can come and go. DIR/lib holds the stand-in NVML.
set -euo pipefail
readonly dir=$1 gpus=$2

if [[ $(readlink /proc/self/ns/mnt) == $(readlink "/proc/$PPID/ns/mnt") ]]; then
  echo "host.sh: this needs a mount namespace of its own" >&2
  exit 2
fi
mount --make-rprivate /

# An agent refuses to start where cgroup v2 is mounted beside v1.
if mountpoint -q /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi

mkdir "$dir/dev"
mount -t tmpfs -o mode=755 dev "$dir/dev"
cp -a /dev/{null,zero,full,random,urandom,tty,ptmx,fd,stdin,stdout,stderr} "$dir/dev"
for folder in pts shm; do
  mkdir "$dir/dev/$folder"
  mount --bind "/dev/$folder" "$dir/dev/$folder"
done
# The isolator allows and denies NVIDIA's major number. With no driver behind
# it, an open fails with EPERM if the cgroup forbids it, and else with ENXIO.
for ((minor = 0; minor < gpus; minor++)); do mknod -m 666 "$dir/dev/nvidia$minor" c 195 "$minor"; done
mknod -m 666 "$dir/dev/nvidiactl" c 195 255
mknod -m 666 "$dir/dev/nvidia-uvm" c 195 254
mount --move "$dir/dev" /dev

# The isolator finds the driver's libraries in the loader's cache, and copies
# them to /var/run. ldconfig keeps notes of its own in /var/cache.
mount -t tmpfs cache /var/cache
ldconfig -X -C "$dir/ld.so.cache" "$dir/lib"
mount --bind "$dir/ld.so.cache" /etc/ld.so.cache

touch "$dir/docker.sock"
mount --bind /var/run/docker.sock "$dir/docker.sock"
mount -t tmpfs -o mode=755 run /var/run

echo ready
exec sleep infinity
