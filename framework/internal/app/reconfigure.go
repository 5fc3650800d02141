package app

import (
	"fmt"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Reconfigure puts in force, on a server, those parts of a config that can change while it runs: the rules of requests,
// webhooks, logins, the images to pull, what is kept, and the secret and TLS for Mesos. The other parts must be
// as they were at the start. After an error, nothing has changed.
func (a *App) Reconfigure(next Config) error {
	a.reconfiguring.Lock()
	defer a.reconfiguring.Unlock()
	if a.closed {
		return refusal.Stopped
	}
	if err := next.checkNamespaces(); err != nil {
		return err
	}
	// Only a store that fails can refuse from here on, so it is tried before anything changes.
	if err := a.store.Probe(); err != nil {
		return fmt.Errorf("%w; reload again once that is mended", err)
	}
	// The rules stay in force even if the commit that they were in fails, so the rest must follow them.
	before := a.control.Rules()
	if err := a.control.Reconfigure(next.rules(a.outputRoot)); err != nil && a.control.Rules() == before {
		return err
	}

	a.current.Store(&next)
	if a.embedded == nil { // which has a credential of its own
		a.mesos.Reconfigure(next.Secret, next.MesosTLS)
	}
	a.control.Catalog().SetLimits(next.Results)
	if err := a.outbox.Configure(next.Webhooks); err != nil {
		a.config.Log.Errorf("the webhooks stay as they were until the next reload: %v", err)
	}
	// If this is undone, the scheduler that is restored gets the same settings.
	_ = a.engine.Update(func(s *scheduler.Scheduler, now time.Time) error { return s.Apply(now, next.fleetSettings()) })
	a.pruneSoon()
	return nil
}

// NoteReload records how a reload of the config file went, in the metrics and the audit log.
func (a *App) NoteReload(succeeded bool, detail string) {
	a.reloads.Note(succeeded)
	a.auditServer("reload", audit.Actor{From: "SIGHUP"}, detail)
}

func (c Config) fleetSettings() scheduler.FleetSettings {
	return scheduler.FleetSettings{Prepull: c.Prepull, ReportHealth: len(c.Webhooks) > 0}
}

func (c Config) checkNamespaces() error {
	if !c.Namespaces {
		return nil
	}
	if err := c.Keyring.CheckNamespaces(); err != nil {
		return fmt.Errorf(`the config file has "namespaces": "user", but %w`, err)
	}
	return nil
}
