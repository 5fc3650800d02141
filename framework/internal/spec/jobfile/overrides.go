package jobfile

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Overrides are fields that a command line or a request gives in place of the file's.
type Overrides struct {
	// ID is for a file with one job.
	ID string
	// Prefix is a group to put the jobs under. Prefixed lists, in order, the ids of jobs in other files that are put there with them.
	Prefix   string
	Prefixed []string
	// GPUs is for every task but a ps, or a role that says it has none. Nil leaves the file's.
	GPUs *int
	Env  map[string]string
}

// override returns an app as if the Overrides had been written in it.
func (f *file) override(app doc.Value) doc.Value {
	o := f.Overrides
	if o.ID != "" && len(f.jobs) == 1 {
		app.Refuse(fmt.Sprintf("this is the file's second job, and --id gives only one name, %q", o.ID), "leave out --id, or put the job in a file of its own")
	} else if o.ID != "" && len(f.jobs) == 0 {
		app = app.Set("id", rootID+strings.TrimPrefix(o.ID, rootID))
	}
	if o.GPUs != nil {
		app = app.Set("gpus", *o.GPUs)
	}
	names := slices.Sorted(maps.Keys(o.Env))
	for _, name := range names {
		app = app.Set("env", app.Peek("env").Set(name, o.Env[name]).Node())
	}

	// A role's own fields would win over the app's.
	roles := app.Peek("tfmesos").Peek("roles")
	if roles.Kind() != doc.Object || roles.Len() > maxRoles || o.GPUs == nil && o.Env == nil {
		return app
	}
	for _, role := range roles.Members("") {
		if gpus := role.Peek("gpus"); o.GPUs != nil && gpus.Given() && !gpus.Is("0") && role.Key() != job.PSRole {
			role = role.Without("gpus")
		}
		if env := role.Peek("env"); env.Kind() == doc.Object {
			role = role.Set("env", env.Without(names...).Node())
		}
		roles = roles.Set(role.Key(), role.Node())
	}
	return app.Set("tfmesos", app.Peek("tfmesos").Set("roles", roles.Node()).Node())
}

// CheckPrefix returns why text cannot be a Prefix, with the fix, or nil.
func CheckPrefix(text string) error {
	segments := strings.Split(strings.Trim(text, "/"), "/")
	if len(text) >= MaxIDLength || slices.ContainsFunc(segments, func(s string) bool { return strings.Trim(s, ".") == "" || badSegment(s) }) {
		return fmt.Errorf("%s is not a group's id, whose parts have only a-z, 0-9, hyphens and dots; use one such as %q", diag.Quote(text), path.Join(rootID, Respell(text)))
	}
	return nil
}

func (f *file) prefixed(id string) string { return path.Join(rootID, f.Overrides.Prefix, id) }

// addPrefix gives the jobs their final ids. Their dependencies have theirs.
func (f *file) addPrefix() {
	for i := 0; i < len(f.jobs) && f.Overrides.Prefix != ""; i++ {
		if f.jobs[i].ID = f.prefixed(f.jobs[i].ID); len(f.jobs[i].ID) > MaxIDLength {
			f.places[i].Peek("id").Refuse(fmt.Sprintf("with --prefix, the full id is %d bytes long", len(f.jobs[i].ID)), fmt.Sprintf("shorten it to %d", MaxIDLength))
		}
	}
}
