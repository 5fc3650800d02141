package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/bench/master"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	tasksPerAgent = 10
	jobsPerFile   = 1000
	scaleTimeout  = 10 * time.Minute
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
	result.peakMiB, err = withQueue(o, agents, largeOffers, func(ctx context.Context, m *master.Master, api *client.Client) error {
		if o.reader {
			stop, err := readEvents(ctx, api)
			if err != nil {
				return err
			}
			defer stop()
		}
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

// readEvents reads the stream of all jobs until it is stopped. It decodes nothing, since it shares the server's cores.
func readEvents(ctx context.Context, api *client.Client) (stop func(), err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.URL()+"/v1/events", nil)
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultClient.Do(request) //nolint:bodyclose // stop does
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(res.Body); !strings.HasPrefix(lines.Text(), "id: "); { // the snapshot comes before the clock starts
		if !lines.Scan() {
			return nil, errors.Join(fmt.Errorf("the events ended early, after %s", res.Status), res.Body.Close())
		}
	}
	go io.Copy(io.Discard, res.Body) //nolint:errcheck // it ends with the body
	return func() { _ = res.Body.Close() }, nil
}

// benchList times launches on single offers: first alone, and then while a client lists the queued jobs again and again.
func benchList(o options, out *report) error {
	out.table("Launches during ls", "Meanwhile", "Offers", "Median from an offer to its launch, ms", "Longest, ms")
	_, err := withQueue(o, o.agents, false, func(ctx context.Context, m *master.Master, api *client.Client) error {
		next := 0
		timeOffers := func(meanwhile string, more func() bool) (longest time.Duration) {
			var took []time.Duration
			for ; len(took) == 0 || more(); next++ {
				took = append(took, m.TimeOffer(next))
				time.Sleep(20 * time.Millisecond)
			}
			slices.Sort(took)
			out.row(meanwhile, len(took), took[len(took)/2].Milliseconds(), took[len(took)-1].Milliseconds())
			return took[len(took)-1]
		}
		timeOffers("nothing", func() bool { return next < min(200, o.agents/2) })

		listed := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 5 && err == nil; i++ {
				_, err = api.Jobs(ctx)
			}
			listed <- err
		}()
		longest := timeOffers("ls, five times", func() bool { return len(listed) == 0 && next < o.agents })
		out.atMost("longest wait for a launch during ls, s", longest.Seconds(), 0.1)
		return <-listed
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

	ctx, cancel := context.WithTimeoutCause(context.Background(), scaleTimeout, fmt.Errorf("the tasks had not ended after %s", scaleTimeout))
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
