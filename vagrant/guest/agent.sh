#!/usr/bin/env bash
# Starts Docker and a Mesos agent. The argument is the number of simulated GPUs.
# shellcheck source=vagrant/guest/common.sh
. /vagrant/guest/common.sh
readonly gpus=$1

# Tasks use the host's network, so the engine leaves the firewall alone.
mkdir -p /etc/docker
echo '{"bridge": "none", "iptables": false, "ip-forward": false, "ip-masq": false}' >/etc/docker/daemon.json
need_packages docker.io busybox-static
docker info >/dev/null 2>&1 || start_service docker
await docker docker info
if [[ -z $TENSORFLOW ]] && ! docker image inspect "$IMAGE" >/dev/null 2>&1; then
  docker pull --quiet "$IMAGE" ||
    fail "Could not pull $IMAGE. Name another in TFMESOS_VAGRANT_IMAGE, or supply a folder in TFMESOS_VAGRANT_TENSORFLOW."
fi

resources='cpus:2;mem:2048'
flags=(--master="$MASTER:5050" "--containerizers=docker,mesos" --launcher=posix --no-systemd_enable_support)
if ((gpus > 0)); then
  need_packages gcc libc6-dev
  made=$(tfmesos simulate-gpus /var/lib/simulated-gpus --count "$gpus")
  [[ $made =~ --resources=\'([^\']*)\'\ --attributes=\'([^\']*)\' ]] || fail "Cannot read what tfmesos simulate-gpus printed: $made"
  resources="cpus:2;mem:3584;${BASH_REMATCH[1]}"
  flags+=(--attributes="${BASH_REMATCH[2]}")
fi
# clusterd has a switch for Docker on cgroup v2.
if [[ -e /sys/fs/cgroup/cgroup.controllers && $("$(mesos_program mesos-agent)" --help 2>&1) == *enable_cgroupv2* ]]; then
  flags+=(--enable_cgroupv2)
fi
run_mesos mesos-agent "${flags[@]}" --resources="$resources"
await mesos-agent metric_is_set 5051 slave/registered
