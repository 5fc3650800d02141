package main

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"runtime/pprof"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/bench/master"
	"github.com/tfmesos/tfmesos/framework/internal/cli"
)

var listening = regexp.MustCompile(`listening on (http://[\d.:]+)`)

// startServer runs tfmesos serve with its files in dir, and returns once it listens.
func startServer(ctx context.Context, o options, dir, masterURL string) (*exec.Cmd, *client.Client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	executor := filepath.Join(dir, "executor")
	if err := writeStubExecutor(executor); err != nil {
		return nil, nil, err
	}
	words := []string{self, asServer, o.profile, o.heap}
	if o.program != "" {
		words = []string{o.program}
	}
	words = append(words, "serve", "--master", masterURL, "--listen", "127.0.0.1:0", "--role", master.Role, "--data", filepath.Join(dir, "data"), "--executor", executor)
	server := exec.CommandContext(ctx, words[0], words[1:]...)
	server.Env, server.Stdout, server.Stderr = append(os.Environ(), "TFMESOS_CONFIG="+os.DevNull, "TFMESOS_TOKEN="), log, log
	if err := server.Start(); err != nil {
		return nil, nil, err
	}

	var said []byte
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if said, err = os.ReadFile(log.Name()); listening.Match(said) {
			api, err := client.New(string(listening.FindSubmatch(said)[1]))
			return server, api, err
		}
	}
	return nil, nil, errors.Join(fmt.Errorf("serve did not start: %s", said), err, server.Process.Kill(), server.Wait())
}

// writeStubExecutor writes the header of a static program, which is enough, since no agent fetches it.
func writeStubExecutor(path string) error {
	header, err := binary.Append(nil, binary.LittleEndian, elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
	})
	return errors.Join(err, os.WriteFile(path, header, 0o755))
}

// peakMiB reads a live process's peak memory. The figure that wait gives would count its parent's too.
func peakMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	_, err = fmt.Sscan(string(line), &kib)
	return kib / 1024, err
}

// asServer is the first argument under which this program is tfmesos. The next two name files for its CPU and heap profiles, or are empty.
const asServer = "-as-tfmesos"

func runAsServer(profile, heap string, args []string) int {
	if heap != "" {
		go profileLargestHeap(heap)
	}
	if profile != "" {
		file, err := os.Create(profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		defer pprof.StopCPUProfile()
	}
	return cli.Main("bench", args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}

// profileLargestHeap writes a heap profile whenever a collection has left more than any before it.
func profileLargestHeap(path string) {
	live, largest := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	for range time.Tick(50 * time.Millisecond) {
		if metrics.Read(live); live[0].Value.Uint64() > largest {
			largest = live[0].Value.Uint64()
			var profile bytes.Buffer
			if err := errors.Join(pprof.WriteHeapProfile(&profile), os.WriteFile(path, profile.Bytes(), 0o644)); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
		}
	}
}
