package e2e

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// These tests need agents that the embedded cluster's flags cannot describe.

func TestAMixedClusterWithReservations(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		made := c.simulate("gpu", 3)
		c.mesos.addAgent("gpu", fmt.Sprintf("cpus:1;cpus(ml):1;mem:1024;mem(ml):1024;gpu_ids:{%s};gpu_ids(ml):{%s};gpu_ids(other):{%s}",
			made.GPUs[0], made.GPUs[1], made.GPUs[2]), made.Attributes)
		c.mesos.addAgent("cpu", "cpus:8;mem:8192", "rack:7")
		s := c.serve("--role", "ml")

		s.submit(
			c.app("/spans", "true", 2).with("cpus", 1.5).with("mem", 1500),
			c.app("/host", "id -un", 0).with("container", nil).with("user", "nobody").with("constraints", [][]string{{"rack", "IS", "7"}}),
			c.app("/greedy", "true", 3),
		)
		assert.ElementsMatch(t, made.GPUs[:2], s.result("/spans", client.Succeeded).Tasks[0].GPUs)
		assert.Equal(t, "cpu", s.result("/host", client.Succeeded).Tasks[0].Host)
		assert.Equal(t, "nobody\n", s.stdout("/host"))
		s.awaitReason("/greedy", "Waiting for 3 GPUs on one suitable agent")
		assert.Contains(t, s.run("why", "/greedy").expect(0).stdout.String(), "it has 3 GPUs, with 2 free")
	})
}

func TestAScalarAgentThatNamesNoGPU(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		c.mesos.addAgent("anonymous", "cpus:8;mem:8192;gpus:2", "")
		s := c.serve()
		s.submit(c.app("/gpu", "true", 1), c.app("/cpu", "true", 0))

		s.result("/cpu", client.Succeeded)
		waiting := s.awaitReason("/gpu", "nvidia-smi")
		t.Log(waiting.Reason)
		assert.Equal(t, client.Queued, waiting.State)
		assert.Contains(t, waiting.Reason, "gpus:2")
		assert.Contains(t, s.run("gpus").expect(0).stdout.String(), "unusable")
	})
}

// No machine has these GPUs, so Docker refuses them with or without NVIDIA's toolkit.
func TestARuntimeThatFailsSaysWhy(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		runtimes := []string{"gpus", "nvidia", "cdi"}
		for _, runtime := range runtimes {
			ids := c.simulate(runtime, 2).GPUs
			t.Cleanup(func() { removeHostLocks(ids) })
			c.mesos.addAgent(runtime, "cpus:8;mem:8192;gpus:2", "gpu_runtime:"+runtime+";gpu_ids:"+strings.Join(ids, ","))
		}
		s := c.serve()
		for _, runtime := range runtimes {
			s.submit(c.app("/"+runtime, "true", 2).with("constraints", [][]string{{"hostname", "CLUSTER", runtime}}))
			failed := s.result("/"+runtime, client.Failed)
			t.Log(failed.Reason)
			assert.Equal(t, "no-gpu-runtime", failed.Tasks[0].Cause, failed.Reason)
		}
	})
}

func removeHostLocks(ids []string) {
	for _, id := range ids {
		_ = os.Remove("/tmp/tfmesos-gpu-" + id) // made only by a launch that got far enough
	}
}

// serveDriverVolume stands in for nvidia-docker-plugin as a Docker volume driver.
func serveDriverVolume(t *testing.T, volume, dir string) {
	const socket = "/run/docker/plugins/nvidia-docker.sock"
	require.NoError(t, os.MkdirAll(filepath.Dir(socket), 0o755))
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Skipf("cannot stand in for nvidia-docker-plugin, which may be installed: %v", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Name string }
		_ = json.NewDecoder(r.Body).Decode(&request) // some requests have no body
		answer := app{"Implements": []string{"VolumeDriver"}, "Mountpoint": dir, "Volume": app{"Name": volume, "Mountpoint": dir}}
		if request.Name != "" && request.Name != volume {
			answer = app{"Err": "no such volume"}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
}

// startEngine returns the socket of a Docker engine of the test's own, which has the plain image.
// An engine remembers a plugin that it has used, and then stalls on it once it is gone.
func startEngine(t *testing.T) string {
	dir := scratch(t)
	socket := filepath.Join(dir, "docker.sock")
	engine := exec.Command("dockerd", "--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false",
		"--host=unix://"+socket, "--data-root="+dir+"/data", "--exec-root="+dir+"/run", "--pidfile="+dir+"/pid",
		"--containerd-namespace="+filepath.Base(dir))
	start(t, engine).awaitOutput("API listen on")
	out, err := exec.Command("bash", "-euc", `docker save "$1" | docker --host "unix://$2" load`, "-", plainImage, socket).CombinedOutput()
	require.NoError(t, err, string(out))
	return socket
}

// The agent's flags have the form of the plugin's /mesos/cli, and nothing tells tfmesos that the GPUs are simulated.
func TestAnAgentSetUpByNvidiaDocker(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		mesosProgram(t, "mesos-master")
		driver := scratch(t)
		require.NoError(t, os.Mkdir(filepath.Join(driver, "bin"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(driver, "bin", "from-driver"), []byte("#!/bin/sh\necho driver\n"), 0o755))
		serveDriverVolume(t, "nvidia_driver_375.26", driver)

		c := newMesosCluster(t)
		ids := c.simulate("old", 2).GPUs
		t.Cleanup(func() { removeHostLocks(ids) })
		nodes, err := filepath.Glob(filepath.Join(c.gpuDir, "dev", "nvidia[0-9]*"))
		require.NoError(t, err)
		var inventory bytes.Buffer
		deflate := zlib.NewWriter(&inventory)
		require.NoError(t, json.NewEncoder(deflate).Encode(app{
			"Version": app{"Driver": "375.26", "CUDA": "8.0"},
			"Devices": []app{
				{"UUID": ids[0], "Path": nodes[1], "Model": "Simulated GPU", "PCI": app{"BusID": "0000:04:00.0"}, "Topology": nil},
				{"UUID": ids[1], "Path": nodes[0], "Model": nil, "PCI": app{"BusID": "0000:05:00.0"}, "Topology": nil},
			},
		}))
		require.NoError(t, deflate.Close())
		c.mesos.addAgent("old", "cpus:8;mem:8192;gpus:{"+strings.Join(ids, ",")+"}", "gpus:"+base64.RawURLEncoding.EncodeToString(inventory.Bytes()),
			"--docker_socket="+startEngine(t))

		job := c.submitAlone(c.app("/old", "from-driver; ls /dev | grep nvidia", 1)).expect(0).jobs()[0]
		node := map[string]string{ids[0]: nodes[1], ids[1]: nodes[0]}[job.Tasks[0].GPUs[0]]
		assert.ElementsMatch(t, []string{"driver", "nvidiactl", "nvidia-uvm", filepath.Base(node)},
			strings.Fields(read(t, job.OutputDir, "tfmesos", "worker-0.1.stdout")))
	})
}
