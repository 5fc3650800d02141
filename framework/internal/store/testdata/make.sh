#!/usr/bin/env bash
# make.sh TFMESOS FILE: has that build of tfmesos write a store, and copies it to FILE.
# Run it once for each new format, as formatN.db. The files never change.
set -euo pipefail
tfmesos=$(realpath "$1") out=$(realpath "$2") dir=/tmp/tfmesos-example
export PATH=/usr/bin:/bin TFMESOS_SERVER=127.0.0.1:18080 TFMESOS_CONFIG=/dev/null
mkdir "$dir" && cd "$dir"
# The server itself is the receiver, and refuses every webhook, so that they all wait.
echo "an example, long enough to be a secret" >secret
echo "{\"webhooks\": [{\"name\": \"chat\", \"url\": \"http://$TFMESOS_SERVER/none\", \"secretFile\": \"secret\"}]}" >config.json
"$tfmesos" serve --config config.json --listen "$TFMESOS_SERVER" --containerizer process --simulate-gpus 2 --agent-cpus 8 --agent-mem 8192 2>log &
server=$!
trap 'kill "$server" 2>/dev/null || true; rm -r "$dir"' EXIT
until grep -q 'listening on' log; do kill -0 "$server" && sleep 0.1; done

submit() { "$tfmesos" submit - <<<"{\"id\": \"$1\", \"cpus\": 0.1, $2}"; }
submit "done" '"cmd": "true", "gpus": 1'
submit broken '"cmd": "exit 3", "tfmesos": {"restart": "on-failure", "retries": 2}'
submit sweep '"cmd": "true", "dependencies": ["/done"], "tfmesos": {"sweep": {"LR": [0.1, 0.01]}}'
submit gang '"cmd": "true", "dependencies": ["/sweep"], "tfmesos": {"roles": {"chief": {}, "worker": {}}}'
"$tfmesos" wait /done /broken /sweep /gang || true
submit running '"cmd": "sleep 600", "gpus": 1, "dependencies": ["/done"]'
submit service '"cmd": "sleep 600", "tfmesos": {"restart": "always"}'
submit waiting '"cmd": "true", "gpus": 2'
until [[ $("$tfmesos" status /running /service --output json | grep -c '"state": *"running"') == 4 ]]; do sleep 0.1; done
kill -KILL "$server"
# Without the zeros that the server keeps in reserve, past the pages that its two headers count.
pages() { od -An -tu8 -j "$1" -N 8 tfmesos-data/tfmesos.db; }
head -c $((4096 * ($(pages 56) > $(pages 4152) ? $(pages 56) : $(pages 4152)))) tfmesos-data/tfmesos.db >"$out"
