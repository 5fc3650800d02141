#!/usr/bin/env bash
# What the provisioning scripts share.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

fail() {
  printf '%s\n' "$*" >&2
  exit 1
}

apt_install() {
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "$@"
}

# need_packages NAME... uses the network only if one is missing.
need_packages() {
  local missing=() package
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

mesos_program() { echo "${SUPPLIED_MESOS:-/usr}/sbin/$1"; }

# run_mesos PROGRAM FLAG... makes a service of it, which replaces any that its package brought.
run_mesos() {
  local name=$1 flags wrapper=''
  shift
  # An agent refuses to start where cgroup v2 is mounted beside v1, so it gets mounts of its own without that.
  if [[ $name == mesos-agent ]] && mountpoint --quiet /sys/fs/cgroup/unified; then
    wrapper="/usr/bin/unshare --mount --propagation=slave sh -c 'umount /sys/fs/cgroup/unified && exec \"\$\$@\"' - "
  fi
  flags=$(printf ' "%s"' "--ip=$ADDRESS" "--hostname=$HOSTNAME" "--work_dir=/var/lib/$name" "$@")
  rm -f "/etc/systemd/system/$name.service"
  cat >"/etc/systemd/system/$name.service" <<END
[Unit]
Description=$name
Wants=network-online.target
After=network-online.target docker.service

[Service]
ExecStart=$wrapper$(mesos_program "$name")$flags
Restart=always
RestartSec=2
# Tasks outlive an agent's restart.
KillMode=process
Delegate=yes

[Install]
WantedBy=multi-user.target
END
  start_service "$name"
}

start_service() {
  systemctl daemon-reload
  systemctl enable --quiet "$1"
  systemctl reset-failed "$1" 2>/dev/null || true # earlier failures may have used up its starts
  systemctl restart "$1"
}

# await SERVICE COMMAND... waits for the command to succeed, or shows the service's log.
await() {
  local deadline=$((SECONDS + 90))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      journalctl --no-pager --lines 30 --unit "$1" >&2
      fail "$1 is not working on $HOSTNAME; its log is above."
    fi
    sleep 1
  done
}

# metric_is_set PORT NAME asks this machine's Mesos.
metric_is_set() {
  [[ $(curl --fail --silent --max-time 5 --noproxy '*' "http://$ADDRESS:$1/metrics/snapshot" | tr -d "\\") == *"\"$2\":1"* ]]
}
