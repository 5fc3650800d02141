// Package usage samples how busy a task's GPUs are, and decides which samples are worth sending.
package usage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	// The pauses between samples, and between messages that bring no news, double from firstPause up to these.
	firstPause  = time.Second
	sampleEvery = 10 * time.Second
	repeatEvery = time.Minute

	patience = 10 * time.Second
	// notable is the change, in percent of the GPU's time or memory, that is news.
	notable = 10
)

// Watch samples the GPUs with the nvidia-smi of the task's environment, until ctx ends.
func Watch(ctx context.Context, allocation *gpu.Allocation, env run.Env, send func(*pb.Samples)) {
	s := sampler{allocation: allocation, env: env, patience: patience}
	h := newHistory(time.Now())
	for pause := firstPause; ; pause = min(2*pause, sampleEvery) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if samples := s.sample(ctx); ctx.Err() == nil && h.add(time.Now(), samples) {
			send(&pb.Samples{Gpus: samples})
		}
	}
}

type sampler struct {
	allocation *gpu.Allocation
	env        run.Env
	patience   time.Duration
	// hung is the last nvidia-smi, if it did not answer.
	hung *smi.HungError
}

func (s *sampler) sample(ctx context.Context) []*pb.GPUSample {
	noAnswer := fmt.Sprintf("nvidia-smi did not answer within %v", s.patience)
	if s.hung != nil {
		select {
		case <-s.hung.Gone:
		default: // another would only pile up behind it
			return unknown(s.allocation, noAnswer)
		}
	}
	path := s.env.LookTool(smi.Name)
	if path == "" {
		return unknown(s.allocation, "the task has no nvidia-smi")
	}
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	output, err := smi.Run(ctx, path, s.env, query...)
	if s.hung, _ = errors.AsType[*smi.HungError](err); s.hung != nil {
		return unknown(s.allocation, noAnswer)
	}
	return read(s.allocation, output, err)
}

// history is what matters of the samples so far.
type history struct {
	start, sentAt time.Time
	last, sent    []*pb.GPUSample
	idleSince     map[string]time.Time
}

func newHistory(start time.Time) *history {
	return &history{start: start, sentAt: start, idleSince: map[string]time.Time{}}
}

// add sets the samples' idle times, and reports whether they are to be sent.
func (h *history) add(now time.Time, samples []*pb.GPUSample) bool {
	for i, sample := range samples {
		// nvidia-smi looks back for a second at most. Memory that has changed shows work between two samples.
		if h.last == nil || !resting(h.last[i]) || !resting(sample) || sample.GetMemoryUsedMib() != h.last[i].GetMemoryUsedMib() {
			h.idleSince[sample.Id] = now
		}
		sample.IdleSeconds = uint32(now.Sub(h.idleSince[sample.Id]).Seconds())
	}
	h.last = samples
	if now.Sub(h.sentAt) < min(h.sentAt.Sub(h.start), repeatEvery) && slices.EqualFunc(h.sent, samples, alike) {
		return false
	}
	h.sent, h.sentAt = samples, now
	return true
}

func resting(sample *pb.GPUSample) bool { return sample.Percent != nil && *sample.Percent == 0 }

// alike reports whether a sample adds nothing to the one that was sent. The end of a rest always does.
func alike(sent, sample *pb.GPUSample) bool {
	return sent.Problem == sample.Problem && resting(sent) == resting(sample) && sent.IdleSeconds <= sample.IdleSeconds &&
		distance(int64(sent.GetPercent()), int64(sample.GetPercent())) < notable &&
		distance(sent.GetMemoryUsedMib(), sample.GetMemoryUsedMib()) <= sample.GetMemoryTotalMib()*notable/100
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
