// Package enginetest has an engine for the tests of what stands in front of one.
package enginetest

import (
	"context"
	"io"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// New returns an engine whose store keeps nothing and whose cluster never answers, so jobs stay queued.
func New(stored msg.Snapshot) *engine.Engine {
	log := logrus.New()
	log.Out = io.Discard
	return engine.New(scheduler.New(scheduler.Config{UnreachableTimeout: time.Hour}, stored), nowhere{}, nowhere{}, log)
}

type nowhere struct{ engine.Cluster }

func (nowhere) Save(msg.Changes) error                             { return nil }
func (nowhere) Send([]msg.Call)                                    {}
func (nowhere) Run(context.Context, string, func(msg.Event)) error { return nil }
