#!/usr/bin/env bash
# Starts systemd in a container. It manages the container's own cgroups, which Docker mounts read-only.
set -euo pipefail
for folder in $(findmnt --noheadings --list --submounts --output TARGET /sys/fs/cgroup); do
  mount -o remount,bind,rw "$folder"
done
exec /sbin/init
