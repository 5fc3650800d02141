package control

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// update makes a user's change, and stores the records that it returns in the same commit. A change that is refused leaves none.
func (c *Control) update(who auth.Identity, change func(*scheduler.Scheduler, time.Time) ([]audit.Record, error)) error {
	return c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
		records, err := change(s, now)
		if err != nil {
			return err
		}
		for i := range records {
			records[i].At, records[i].Actor = now, who.Actor()
		}
		return s.Apply(now, scheduler.Audit(records))
	})
}

func (c *Control) applyAs(who auth.Identity, command scheduler.Command, records ...audit.Record) error {
	return c.update(who, func(s *scheduler.Scheduler, now time.Time) ([]audit.Record, error) {
		return records, s.Apply(now, command)
	})
}

// Audit records an action that is no change to the scheduler's state. A record with no time gets the present one.
func (c *Control) Audit(records ...audit.Record) error {
	return c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
		for i := range records {
			if records[i].At.IsZero() {
				records[i].At = now
			}
		}
		return s.Apply(now, scheduler.Audit(records))
	})
}

// jobRecord describes an action on a job's latest run.
func (c *Control) jobRecord(s *scheduler.Scheduler, action, jobID, detail string) audit.Record {
	record := audit.Record{Action: action, Kind: audit.Job, Name: jobID, Detail: detail}
	if sub := s.Job(jobID); sub != nil {
		record.Run, record.Owner = sub.ID, c.ownership(sub.Runs[0]).Owner
	}
	return record
}

// records describes the change, before it is made.
func (a *Admitted) records(s *scheduler.Scheduler) (records []audit.Record) {
	runs := map[string][]*job.Run{}
	for _, run := range a.runs {
		runs[run.Spec.ID] = append(runs[run.Spec.ID], run)
	}
	for i := range a.Defined {
		if spec := &a.Defined[i]; len(runs[spec.ID]) > 0 {
			records = append(records, a.recordOfRuns(s.Job(spec.ID), runs[spec.ID]))
		}
	}
	for _, spec := range a.Scaled {
		records = append(records, a.control.jobRecord(s, "scale", spec.ID, fmt.Sprint("instances ", spec.Roles[0].Instances)))
	}
	for _, id := range a.change.Remove {
		records = append(records, a.control.jobRecord(s, "kill", id, ""))
	}
	for _, id := range a.change.KillTasks {
		if run := a.control.Records.RunOfTask(id); run != nil {
			records = append(records, a.control.jobRecord(s, "kill", run.Spec.ID, "task "+id))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(a.change.Groups)) {
		action := map[bool]string{true: "delete", false: "define"}[a.change.Groups[id].Version.IsZero()]
		records = append(records, audit.Record{Action: action, Kind: audit.Group, Name: id})
	}
	return records
}

// recordOfRuns takes a job's latest submission, which may be nil, and its new runs.
func (a *Admitted) recordOfRuns(latest *job.Submission, runs []*job.Run) audit.Record {
	spec := &runs[0].Spec
	record := audit.Record{Kind: audit.Job, Name: spec.ID, Owner: spec.Owner}
	switch {
	case a.change.Action != "":
		record.Action = a.change.Action
	case runs[0].SpecOf != "":
		record.Action = "extend"
	case a.change.Restart:
		record.Action = "restart"
	case a.change.RerunOf != "":
		record.Action = "rollback"
	case latest != nil && latest.CheckService() == nil:
		record.Action = "replace"
	default:
		record.Action = "submit"
	}
	var details []string
	if spec.Sweep != nil {
		details = append(details, fmt.Sprint("experiments ", len(runs)))
	}
	if latest != nil { // its owner then sees the record too
		record.Owner = a.control.ownership(latest.Runs[0]).Owner
		if record.Owner != spec.Owner && runs[0].SpecOf == "" {
			details = append(details, "taken over from "+cmp.Or(record.Owner, "the operator"))
		}
	}
	record.Detail = strings.Join(details, ", ")
	return record
}

// maybeUUID matches a name that may stand for a GPU's UUID in another case, or with an ellipsis.
var maybeUUID = regexp.MustCompile(`(?i)^(GPU|MIG)-[0-9a-f]{4}`)

// AuditLog returns the records that match, the newest first. An admin gets all, and another user those of their own actions and jobs.
func (c *Control) AuditLog(who auth.Identity, filter client.AuditFilter) (client.AuditLog, error) {
	log := client.AuditLog{Records: []client.AuditRecord{}}
	if c.config.ReadAudit == nil {
		return log, nil
	}
	named := c.namedBy(filter.Name)
	query := audit.Query{Before: filter.Before, Since: filter.Since, Limit: filter.Limit + 1, Text: cmp.Or(filter.User, filter.Action, filter.Kind)}
	if name := strings.Trim(filter.Name, "/"); name != "" && !maybeUUID.MatchString(name) {
		query.Text = name
	} else if who.Role != auth.Admin {
		query.Text = who.User
	}
	query.Match = func(r *audit.Record) bool {
		return (who.Owns(r.User) || who.Owns(r.Owner)) && named(r) && (filter.Until.IsZero() || r.At.Before(filter.Until)) &&
			(filter.User == "" || filter.User == r.User) && (filter.Action == "" || filter.Action == r.Action) && (filter.Kind == "" || filter.Kind == string(r.Kind))
	}
	found, err := c.config.ReadAudit(query)
	if len(found) > filter.Limit {
		found, log.Next = found[:filter.Limit], found[filter.Limit-1].Seq
	}
	for _, r := range found {
		if !who.Owns(r.User) {
			r.Token, r.From = "", ""
		}
		log.Records = append(log.Records, client.AuditRecord{
			Seq: r.Seq, At: r.At, User: r.User, Token: r.Token, From: r.From,
			Action: r.Action, Kind: string(r.Kind), Name: r.Name, Run: r.Run, Owner: r.Owner, Detail: r.Detail,
		})
	}
	return log, err
}

// namedBy returns a test for the records of a job, of a group's jobs, or of whatever else has the name.
// A job's id may leave out its namespace, a GPU's name may be the start of its UUID, and a token's that of its user.
func (c *Control) namedBy(name string) func(*audit.Record) bool {
	id := "/" + strings.Trim(name, "/")
	namespaces := c.Rules().Namespaces && c.userOf(id) == ""
	return func(r *audit.Record) bool {
		switch r.Kind {
		case audit.Job, audit.Group:
			return id == "/" || strings.HasPrefix(r.Name+"/", id+"/") || namespaces && strings.HasPrefix(r.Name+"/", "/"+namespaceOf(r.Name)+id+"/")
		case audit.Token:
			return name == "" || r.Name == name || r.Owner == name
		case audit.GPU:
			return name == "" || r.Name == name || gpu.Abbreviates(name, r.Name)
		}
		return name == "" || r.Name == name
	}
}
