// Package pull has the host's Docker engine fetch an image, and says why if it cannot.
package pull

import (
	"context"
	_ "crypto/sha256" // for digests in references
	"errors"
	"math/rand/v2"
	"time"

	"github.com/distribution/reference"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

var errStalled = errors.New("the pull stalled")

// pace is a pull's timing.
type pace struct {
	// report is the least time between two reports of progress.
	report time.Duration
	// stall is how long the engine may have no news.
	stall time.Duration
	// backoff lists the pause before each retry. Throttled is for a registry's rate limit, under which many agents must take turns.
	backoff, throttled []time.Duration
}

// Run makes sure that the engine has an image, and returns nil or the failure. It
// calls progress only if the registry must be asked, and never after it has returned.
func Run(ctx context.Context, engine *docker.Engine, request *pb.Pull, progress func(*pb.PullProgress)) *pb.Outcome {
	p := puller{engine: engine, request: request, pace: pace{
		report: time.Second, stall: 10 * time.Minute, backoff: []time.Duration{2 * time.Second, 8 * time.Second, 30 * time.Second},
		throttled: []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second, 16 * time.Second, 32 * time.Second, time.Minute, time.Minute, time.Minute, time.Minute},
	}}
	return p.run(ctx, progress)
}

type puller struct {
	engine  *docker.Engine
	request *pb.Pull
	pace    pace

	image  image
	layers layers
}

// image is what is asked of the engine.
type image struct {
	// name has exactly one of a tag and a digest, or is an image's id.
	name string
	// These are empty for an id, which no registry knows.
	registry, repository, version string
}

// parseImage never leaves the version empty, which to the engine means every tag.
func parseImage(text string) (image, error) {
	ref, err := reference.ParseAnyReference(text)
	if err != nil {
		return image{}, err
	}
	if _, ok := ref.(reference.Named); !ok {
		return image{name: ref.String()}, nil
	}
	named, err := reference.ParseDockerRef(text)
	if err != nil {
		return image{}, err
	}
	i := image{name: reference.FamiliarString(named), registry: reference.Domain(named), repository: reference.FamiliarName(named)}
	switch v := named.(type) {
	case reference.Digested:
		i.version = v.Digest().String()
	case reference.Tagged:
		i.version = v.Tag()
	}
	return i, nil
}

func (p *puller) run(ctx context.Context, progress func(*pb.PullProgress)) *pb.Outcome {
	var err error
	if p.image, err = parseImage(p.request.Image); err != nil {
		return cause.ImageNotPulled.Because("%q is not the name of an image (%v); write it as [REGISTRY/]NAME[:TAG][@DIGEST].", p.request.Image, err)
	}
	isID := p.image.repository == ""
	if !p.request.Force || isID {
		switch has, err := p.has(ctx); {
		case has:
			return nil
		case isID && err == nil:
			return cause.ImageNotFound.Because("This host has no image %s, and an id cannot be pulled; name the image by its tag or digest, in a rerun with --image.", p.image.name)
		case err != nil && !p.transient(err):
			return p.explain(err)
		}
	}
	if isID {
		return cause.ImageNotPulled.Because("Docker does not say whether it has the image %s; read its log.", p.image.name)
	}

	p.layers.byID = map[string]layer{}
	defer p.layers.watch(ctx, p.pace.report, progress)()
	for retries := 0; ; retries++ {
		err := p.attempt(ctx)
		if err == nil {
			return nil
		}
		if pauses := p.pauses(err); retries >= len(pauses) || !wait.Sleep(ctx, jitter(pauses[retries])) {
			return p.explain(err)
		}
	}
}

// jitter keeps agents that were refused together from asking again together.
func jitter(pause time.Duration) time.Duration { return pause/2 + rand.N(pause+1) }

func (p *puller) has(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.pace.stall, errStalled)
	defer cancel()
	has, err := p.engine.Has(ctx, p.image.name)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return has, err
}

func (p *puller) attempt(ctx context.Context) error {
	pulling, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(p.pace.stall, func() { cancel(errStalled) })
	defer stall.Stop()
	if p.image.name == pb.EmptyImage {
		return p.engine.ImportEmpty(pulling, p.image.name)
	}
	err := p.engine.Pull(pulling, p.image.repository, p.image.version, p.login(), func(e docker.Event) {
		if p.layers.note(e) {
			stall.Reset(p.pace.stall)
		}
	})
	if err != nil && pulling.Err() != nil {
		return context.Cause(pulling)
	} else if err != nil {
		return err
	}
	// An engine that shuts down may end the stream without a word.
	has, err := p.has(ctx)
	if err == nil && !has {
		return errors.New("the engine ended the pull, but does not have the image")
	}
	return err
}

// login returns nil for a login with nothing in it.
func (p *puller) login() *pb.Login {
	if l := p.request.Login; l.GetUsername()+l.GetPassword()+l.GetIdentityToken() != "" {
		return l
	}
	return nil
}
