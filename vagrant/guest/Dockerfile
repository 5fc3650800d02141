# A container that Vagrant can treat as a machine: systemd, sshd and the account vagrant.
ARG BASE_IMAGE
FROM $BASE_IMAGE
ENV container=docker

COPY common.sh /tmp/
RUN bash -c '. /tmp/common.sh && need_packages systemd systemd-sysv dbus openssh-server sudo iproute2' && rm /tmp/common.sh

# These would act on the host's kernel, devices and consoles.
RUN systemctl mask systemd-sysctl.service systemd-modules-load.service systemd-binfmt.service systemd-pstore.service \
      proc-sys-fs-binfmt_misc.automount systemd-udevd.service systemd-udev-trigger.service systemd-timesyncd.service \
      getty.target getty-static.service console-getty.service systemd-logind.service fstrim.timer e2scrub_all.timer \
      e2scrub_reap.service apparmor.service \
    && rm -f /usr/sbin/policy-rc.d && : >/etc/machine-id

ARG SSH_KEY
RUN useradd --create-home --shell /bin/bash vagrant \
    && echo 'vagrant ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/vagrant \
    && install -d -m 700 -o vagrant -g vagrant /home/vagrant/.ssh \
    && echo "$SSH_KEY" >/home/vagrant/.ssh/authorized_keys \
    && chown vagrant:vagrant /home/vagrant/.ssh/authorized_keys

# An engine's layers cannot lie on the container's own overlay.
VOLUME /var/lib/docker /var/lib/containerd
STOPSIGNAL SIGRTMIN+3
COPY boot.sh /usr/local/sbin/
CMD ["bash", "/usr/local/sbin/boot.sh"]
