package main

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/bench/master"
	"github.com/tfmesos/tfmesos/framework/internal/cli"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	tasksPerAgent = 10
	jobsPerFile   = 1000
	scalePatience = 10 * time.Minute
)

// scaleResult counts from the first offer, with all tasks queued.
type scaleResult struct {
	tasks              int
	launched, finished time.Duration
	peakMiB            float64
}

func (r scaleResult) perTask() float64 { return r.launched.Seconds() / float64(r.tasks) }

func benchScale(o options, out *report) error {
	out.table("Scale", "Offers", "Agents", "Queued tasks", "Launches a second", "Tasks a second, to their stored end", "Peak memory of serve, MiB")
	for size := range strings.SplitSeq(o.offers, ",") {
		if size != "small" && size != "large" {
			return fmt.Errorf("-offers takes small, large or both, not %q", size)
		}
		var results []scaleResult
		for _, agents := range []int{o.agents / 10, o.agents} {
			r, err := launchAll(o, agents, size == "large")
			if err != nil {
				return err
			}
			results = append(results, r)
			out.row(size, agents, r.tasks, whole(1/r.perTask()), whole(float64(r.tasks)/r.finished.Seconds()), whole(r.peakMiB))
		}
		out.atLeast(size+" offers: launches a second", 1/results[1].perTask(), 4000)
		out.atMost(size+" offers: peak memory, MiB", results[1].peakMiB, 512)
		out.atMost(size+" offers: time per task against that at a tenth of the size", results[1].perTask()/results[0].perTask(), 1.5)
	}
	return nil
}

func launchAll(o options, agents int, largeOffers bool) (result scaleResult, err error) {
	result.tasks = agents * tasksPerAgent
	result.peakMiB, err = withQueue(o, agents, largeOffers, func(ctx context.Context, m *master.Master, _ *client.Client) error {
		start := time.Now()
		await := func(done chan struct{}) time.Duration {
			select {
			case <-done:
			case <-ctx.Done():
			}
			return time.Since(start)
		}
		m.Open()
		result.launched, result.finished = await(m.Launched), await(m.Finished)
		return context.Cause(ctx)
	})
	return result, err
}

// benchList times launches on single offers: first alone, and then while a client lists the queued jobs again and again.
func benchList(o options, out *report) error {
	out.table("Launches during ls", "Meanwhile", "Offers", "Median from an offer to its launch, ms", "Longest, ms")
	_, err := withQueue(o, o.agents, false, func(ctx context.Context, m *master.Master, api *client.Client) (err error) {
		next := 0
		timeOffers := func(meanwhile string, work func()) (longest time.Duration) {
			busy, done := context.WithCancel(ctx)
			go func() { work(); done() }()
			var took []time.Duration
			for ; busy.Err() == nil && next < o.agents; next++ {
				took = append(took, m.TimeOffer(next))
				time.Sleep(20 * time.Millisecond)
			}
			<-busy.Done()
			slices.Sort(took)
			out.row(meanwhile, len(took), took[len(took)/2].Milliseconds(), took[len(took)-1].Milliseconds())
			return took[len(took)-1]
		}
		timeOffers("nothing", func() { time.Sleep(5 * time.Second) })
		longest := timeOffers("ls, five times", func() {
			for i := 0; i < 5 && err == nil; i++ {
				_, err = api.Jobs(ctx)
			}
		})
		out.atMost("longest wait for a launch during ls, s", longest.Seconds(), 0.1)
		return err
	})
	return err
}

// withQueue calls measure once tfmesos serve has all tasks queued, and returns its peak memory.
// It runs in a process of its own, with its store and its log on disk.
func withQueue(o options, agents int, largeOffers bool, measure func(context.Context, *master.Master, *client.Client) error) (peak float64, err error) {
	m := master.New(agents, agents*tasksPerAgent, largeOffers)
	listener := httptest.NewServer(m)
	defer listener.Close()
	dir, err := os.MkdirTemp(o.dir, "bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)

	ctx, cancel := context.WithTimeoutCause(context.Background(), scalePatience, fmt.Errorf("the tasks had not ended after %s", scalePatience))
	defer cancel()
	server, api, err := startServer(ctx, o, dir, listener.URL)
	if err != nil {
		return 0, err
	}
	if err = submitJobs(ctx, api, agents*tasksPerAgent/o.instances, o.instances); err == nil {
		err = measure(ctx, m, api)
	}
	peak, unread := peakMiB(server.Process.Pid)
	return peak, errors.Join(err, unread, server.Process.Signal(syscall.SIGTERM), server.Wait(), m.Err())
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

var listening = regexp.MustCompile(`listening on (http://[\d.:]+)`)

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

// submitJobs submits a mix of 24 shapes, of 1 to 8 GPUs a task.
func submitJobs(ctx context.Context, api *client.Client, jobs, instances int) error {
	for first := 0; first < jobs; first += jobsPerFile {
		var apps []any
		for i := first; i < min(first+jobsPerFile, jobs); i++ {
			gpus := []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 4, 8}[i%23]
			apps = append(apps, map[string]any{
				"id": fmt.Sprint("/job-", i), "cmd": "python train.py", "instances": instances, "portDefinitions": []any{},
				"gpus": gpus, "cpus": gpus * (4 + i%3*3), "mem": gpus * (16_384 << (i % 2)),
				"container": map[string]any{"docker": map[string]any{"image": pb.TensorFlowGPUImage}},
			})
		}
		file, err := json.Marshal(apps)
		if err == nil {
			_, err = api.Submit(ctx, "bench.json", file)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
