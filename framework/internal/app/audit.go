package app

import (
	"slices"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

// This file adds to the audit log what no request does, and keeps the log within its bounds.

const auditTokensEvery = 5 * time.Second

// auditServer records something that the server itself has done.
func (a *App) auditServer(action string, by audit.Actor, detail string) {
	if err := a.control.Audit(audit.Record{Actor: by, Action: action, Kind: audit.Server, Detail: detail}); err != nil {
		a.config.Log.Warnf("cannot add the %s to the audit log: %v", action, err)
	}
}

// auditStart puts first what tfmesos token has done while no server ran.
func (a *App) auditStart() {
	_, _ = a.tokenAudit.copy() // the upkeep tries again
	a.auditServer("start", audit.Actor{From: auth.LocalAccount()}, a.config.Description)
}

// readAudit also finds a change of a token that has only just been made.
func (a *App) readAudit(query audit.Query) ([]audit.Record, error) {
	_, _ = a.tokenAudit.copy() // a store that cannot be written can still be read
	return a.store.Audit(query)
}

// pruneAudit applies the config file's bounds.
func (a *App) pruneAudit() {
	pruned, err := a.store.PruneAudit(a.current.Load().Audit, time.Now())
	if err != nil {
		a.config.Log.Warnf("cannot prune the audit log: %v", err)
	} else if pruned > 0 {
		a.config.Log.Infof("pruned %s of the audit log", count(pruned, "old record"))
	}
}

// tokenAudit moves the records that tfmesos token leaves in its file to the audit log.
type tokenAudit struct {
	keyring *auth.Keyring
	search  func(audit.Query) ([]audit.Record, error)
	add     func(...audit.Record) error

	mu sync.Mutex
	// copied has those that were in the file and in the log at the last look.
	copied []audit.Record
}

// copy returns the records that are in the file, once they are in the log too.
// A crash may have left one in both, so it looks before it adds.
func (t *tokenAudit) copy() ([]audit.Record, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	waiting := t.keyring.Unaudited()
	missing := without(waiting, t.copied)
	if len(missing) == 0 {
		return waiting, nil
	}
	oldest := slices.MinFunc(missing, func(a, b audit.Record) int { return a.At.Compare(b.At) })
	stored, err := t.search(audit.Query{Since: oldest.At, Match: func(r *audit.Record) bool { return r.Kind == audit.Token }})
	if missing = without(missing, stored); err == nil && len(missing) > 0 {
		err = t.add(missing...)
	}
	if err != nil {
		return nil, err
	}
	t.copied = waiting
	return waiting, nil
}

func (t *tokenAudit) move() error {
	copied, err := t.copy()
	if len(copied) == 0 {
		return err
	}
	return t.keyring.MarkAudited(copied)
}

func without(records, others []audit.Record) []audit.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r audit.Record) bool {
		return slices.ContainsFunc(others, func(other audit.Record) bool { return auth.SameChange(r, other) })
	})
}

// auditTokens returns a function for the upkeep, which warns once for each spell of failures.
func (a *App) auditTokens() func() {
	failing := false
	return func() {
		err := a.tokenAudit.move()
		if err != nil && !failing {
			a.config.Log.Warnf("cannot move the changes of tokens from %s to the audit log, and will try again: %v", auth.FileName, err)
		}
		failing = err != nil
	}
}
