package app

import (
	"github.com/tfmesos/tfmesos/framework/internal/api/marathon"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// announcing is a store that tells Marathon's clients of each commit.
type announcing struct {
	engine.Store
	events *marathon.Events
}

func (a announcing) Save(changes msg.Changes) error {
	err := a.Store.Save(changes)
	if err == nil {
		a.events.Observe(changes)
	}
	return err
}
