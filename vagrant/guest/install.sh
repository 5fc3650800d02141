#!/usr/bin/env bash
# Installs Mesos and tfmesos, on every machine.
# shellcheck source=vagrant/guest/common.sh
. /vagrant/guest/common.sh

# install_deb FILE uses the network only if a dependency is missing.
install_deb() {
  dpkg --force-confold --install "$1" || apt_install --fix-broken --no-remove
  [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' "$(dpkg-deb --field "$1" Package)") == "installed $(dpkg-deb --field "$1" Version)" ]] ||
    fail "Could not install $1."
}

# The published package is AVENTER's build of clusterd, the maintained fork of Mesos 1.11.
install_published_mesos() {
  local pool=http://rpm.aventer.biz/Ubuntu/noble/pool/main arch dir file
  local fix='Set TFMESOS_VAGRANT_MESOS to a .deb or to an installed folder, and run vagrant up again.'
  [[ ! -x $(mesos_program mesos-master) ]] || return 0
  grep -qx VERSION_CODENAME=noble /etc/os-release || fail "The published Mesos package is for Ubuntu 24.04, which this machine is not. $fix"
  arch=$(dpkg --print-architecture)
  dir=$(mktemp -d)
  for file in "a/aventer-mesos/aventer-mesos_1.11.0-0.7.1.ubuntu2404_$arch.deb" "z/zookeeper/zookeeper_3.9.4-0.1_$arch.deb"; do
    curl --fail --silent --show-error --location --output "$dir/${file##*/}" "$pool/$file" || fail "Could not download $pool/$file. $fix"
  done
  # The package does not declare every library that it loads.
  apt_install "$dir"/*.deb libunwind8 libapr1t64 libsvn1 libevent-{core,pthreads,openssl}-2.1-7t64
  rm -r "$dir"
}

check_mesos() {
  local program missing
  program=$(mesos_program mesos-agent)
  [[ -x $program ]] || fail "The Mesos package has no $program."
  missing=$({ ldd "$program" || true; } | awk '/=> not found/ { print $1 }' | sort -u | xargs)
  [[ -z $missing ]] || fail "Mesos needs libraries that this machine lacks: $missing." \
    "Name their packages in TFMESOS_VAGRANT_PACKAGES, or choose the system that it was built for" \
    "with TFMESOS_VAGRANT_BOX or TFMESOS_VAGRANT_BASE_IMAGE."
  "$program" --version
}

for host in $HOSTS; do
  grep -qxF "${host#*=} ${host%=*}" /etc/hosts || echo "${host#*=} ${host%=*}" >>/etc/hosts
done

read -ra extra <<<"$PACKAGES"
need_packages curl ca-certificates libsasl2-modules "${extra[@]}"

if [[ -z $SUPPLIED_MESOS ]]; then
  if [[ -e /vagrant/packages/mesos.deb ]]; then install_deb /vagrant/packages/mesos.deb; else install_published_mesos; fi
  # A package may enable a master and an agent of its own.
  for unit in mesos-master mesos-agent mesos-slave zookeeper; do
    [[ -e /etc/systemd/system/$unit.service ]] || systemctl disable --now "$unit" 2>/dev/null || true
  done
fi
check_mesos
install_deb /vagrant/packages/tfmesos_*.deb
