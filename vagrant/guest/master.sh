#!/usr/bin/env bash
# Starts the Mesos master and the tfmesos service, and installs the demo.
# shellcheck source=vagrant/guest/common.sh
. /vagrant/guest/common.sh

# write_job NAME GPUS HOST
write_job() {
  local volumes='' path=''
  if [[ -n $TENSORFLOW ]]; then
    volumes="{\"hostPath\": \"$TENSORFLOW\", \"containerPath\": \"$TENSORFLOW\", \"mode\": \"RO\"}"
    path=", \"PATH\": \"$TENSORFLOW/bin:/usr/bin:/bin\""
  fi
  cat >"/usr/local/share/tfmesos-demo/$1.json" <<END
{
  "id": "/demo/$1",
  "cmd": "python -c 'import tensorflow as tf; print([d.name for d in tf.config.list_physical_devices()])' > \$TFMESOS_OUTPUT_DIR/devices && cat \$TFMESOS_OUTPUT_DIR/devices",
  "cpus": 0.5, "mem": 1536, "gpus": $2,
  "constraints": [["hostname", "CLUSTER", "$3"]],
  "env": {"TF_CPP_MIN_LOG_LEVEL": "2"$path},
  "container": {"type": "DOCKER", "docker": {"image": "$IMAGE"}, "volumes": [$volumes]}
}
END
}

# This replaces any unit that the Mesos package brought.
rm -f /etc/systemd/system/mesos-master.service
cat >/etc/systemd/system/mesos-master.service <<END
[Unit]
Description=Mesos master
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=mesos-master --ip=$ADDRESS --hostname=$HOSTNAME --work_dir=/var/lib/mesos-master --cluster=tfmesos-vagrant
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
END
start_service mesos-master
await mesos-master metric_is_set 5050 master/elected

# The account tfmesos has another id than the folder's owner on the host.
chmod 1777 /srv/tfmesos
cat >/etc/tfmesos/config.json <<END
{
  "master": "$MASTER:5050",
  "user": "root",
  "outputRoot": "/srv/tfmesos",
  "listen": "127.0.0.1:8080"
}
END
start_service tfmesos
await tfmesos tfmesos ls --server http://127.0.0.1:8080

mkdir -p /usr/local/share/tfmesos-demo
write_job gpu-a 2 gpu
write_job gpu-b 2 gpu
write_job cpu 0 cpu
install -m 755 /vagrant/guest/demo.sh /usr/local/bin/tfmesos-demo
printf '%s\n' "alias tfmesos='sudo TFMESOS_SERVER=http://127.0.0.1:8080 tfmesos'" >/etc/profile.d/tfmesos.sh
