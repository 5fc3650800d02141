package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/plan"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/queue"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// NextOffer is the reason of a task that nothing is known to stand in the way of.
const NextOffer = "Waiting for Mesos's next offer."

// maxPositions is how many waiting runs are told their position in their reason. Standing gives that of any.
const maxPositions = 1000

// explainer remembers what takes a look at every agent or every queue.
type explainer struct {
	s          *Scheduler
	noRoom     map[*queue.Queue]placement.Reason
	unprepared map[string]string // by image
	positions  map[*state.Run]int
}

// Explainer returns a function that says why a live run is in its state, or "" if that needs no saying.
func (s *Scheduler) Explainer() func(runID string) string {
	return (&explainer{s: s, noRoom: map[*queue.Queue]placement.Reason{}, unprepared: map[string]string{}}).explain
}

func (e *explainer) explain(runID string) string {
	s := e.s
	switch r := s.state.Run(runID); {
	case r.Result != nil:
		return r.Result.Reason
	case r.Unended == 0 && whyListing(r) != "" && r.WaitsFor() == nil:
		return sentences(whyListing(r))
	case s.driver.Offline != "":
		return sentences(whyDeferred(r), "The scheduler is not connected to the Mesos master: "+s.driver.Offline)
	case r.Unended == 0 && r.Copying() != nil:
		return sentences(whyCopying(r.Copying()))
	case r.KillRequested:
		return "It is being killed."
	case r.Ending != nil:
		return sentences(r.Ending.Reason, "Its remaining tasks are being stopped")
	case r.MemberFailed:
		return sentences("A member has failed, so the others are being stopped", e.whyLaunched(r))
	case r.Spec.Gang:
		return sentences(helperFailure(r), e.whyWaiting(r), e.whyLaunched(r))
	default:
		return sentences(r.FirstFailure(), s.rollouts.Progress(r), e.whyWaiting(r), e.whyLaunched(r))
	}
}

// helperFailure names a helper of a running gang that is down.
func helperFailure(r *state.Run) string {
	for _, task := range r.Tasks {
		if r.Spec.Role(task.Role).Helper && task.State != job.TaskRunning && len(r.Waiting) < r.Unended && task.HelperFailure() != "" {
			return task.HelperFailure()
		}
	}
	return ""
}

// sentences joins those that are not empty, each with one full stop.
func sentences(texts ...string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	for i, text := range texts {
		texts[i] = strings.TrimSuffix(text, ".") + "."
	}
	return strings.Join(texts, " ")
}

// whyLaunched says what the tasks that have left the queue are waiting for.
func (e *explainer) whyLaunched(r *state.Run) (why string) {
	for _, task := range r.Tasks {
		switch {
		case task.State == job.TaskUnreachable:
			return fmt.Sprintf("Agent %s is unreachable; its tasks count as lost after %s", task.Last().Host, e.s.config.UnreachableTimeout)
		case task.State.Alive() && task.Last().PreemptedBy != "":
			why = fmt.Sprintf("Stopping to make room for %s, which has a higher priority", task.Last().PreemptedBy)
		case task.State == job.TaskStaging && why == "" && !r.Stopping():
			why = fmt.Sprintf("Launching on %s: fetching files and image, and listing devices", task.Last().Host)
			if file := r.Spec.Role(task.Role).Requirements; file != "" {
				why = fmt.Sprintf("Launching on %s: fetching files and image, installing %s, and listing devices", task.Last().Host, file)
			}
		}
	}
	return why
}

func (e *explainer) whyWaiting(r *state.Run) string {
	if len(r.Tasks) == 0 {
		return cmp.Or(whyDeferred(r), whyBlocked(r))
	} else if len(r.Waiting) == 0 {
		return whyDeferred(r)
	}
	var some, before string
	task := r.Waiting[0]
	if len(r.Waiting) < r.Unended {
		some = fmt.Sprintf("%d of %d tasks have not started", len(r.Waiting), r.Spec.TaskCount())
	}
	if last := task.Last(); r.Spec.Gang && r.LastFailure != "" && !r.OnlyHelpersWait() {
		before = "Last time, " + r.LastFailure
	} else if !r.Spec.Gang && last != nil {
		before = strings.TrimSuffix(fmt.Sprintf("Attempt %d ended %s: %s", last.Number, last.State, last.Reason), ": ")
	}
	why := cmp.Or(whyDeferred(r), e.whyDelayed(r, task), whyBlocked(r), e.whyLimited(r))
	if why == "" {
		why = e.whyNoRoom(r, r.Spec.Role(task.Role))
	}
	return sentences(some, why, before)
}

func whyDeferred(r *state.Run) string {
	if !r.Deferred || r.Terminating() || len(r.Waiting) == 0 && len(r.Tasks) > 0 && !r.Replacing() {
		return ""
	}
	return fmt.Sprintf("It is deferred; run tfmesos undefer %s to let it start", r.Spec.ID)
}

func whyBlocked(r *state.Run) string {
	switch dependency := r.WaitsFor(); {
	case r.Resume.Pending():
		return "Copying the output folder of run " + r.Resume.Run
	case dependency != nil && dependency.Spec().IsService():
		return fmt.Sprintf("Waiting for %s to be ready", dependency.Spec().ID)
	case dependency != nil:
		return fmt.Sprintf("Waiting for %s to finish", dependency.Name())
	case whyListing(r) != "":
		return whyListing(r)
	case r.SweepIsFull(0):
		return fmt.Sprintf("Waiting for another experiment to end: maxParallel is %d", r.Spec.Sweep.MaxParallel)
	}
	return ""
}

func whyListing(r *state.Run) string {
	switch sweep, problem := r.WaitsForList(); {
	case sweep == nil:
		return ""
	case problem != "":
		return fmt.Sprintf("Cannot write the %s of %s, and trying again: %s", job.ExperimentsFile, sweep.Spec().ID, problem)
	default:
		return fmt.Sprintf("Writing the %s of %s", job.ExperimentsFile, sweep.Spec().ID)
	}
}

func whyCopying(task *job.Task) string { return "Copying its outputs from " + task.Last().Host }

func (e *explainer) whyDelayed(r *state.Run, task *job.Task) string {
	if task.Copying() {
		return whyCopying(task)
	}
	if until := e.s.queues.BackoffUntil(task); !until.IsZero() {
		return "Pausing before the next attempt, until " + until.UTC().Format(time.TimeOnly) + " UTC"
	}
	for _, a := range e.s.diagnoses.Attempts(r) {
		if a.Task.State == job.TaskQueued {
			return fmt.Sprintf("Finding out whether a GPU of %s or the job is at fault, which may need another of its GPUs to come free", a.Host)
		}
	}
	return ""
}

func (e *explainer) whyLimited(r *state.Run) string {
	need, q := r.AtOnce(), e.s.queues.Of(r)
	if limit := r.Account.LimitIfIdle(need); limit.Found() {
		return fmt.Sprintf("It cannot start unless its limit is raised: it needs %s at once, and %s is allowed %s",
			limit.Resource.Format(need.Of(limit.Resource)), limit.Account.Name, limit.Most())
	}
	uses := func(limit sharing.Limit) string {
		return fmt.Sprintf("Waiting for its share: %s is using %s of the %s allowed", limit.Account.Name, limit.Used(), limit.Resource.Format(limit.Most()))
	}
	if limit := r.Account.LimitNow(need); limit.Found() {
		return fmt.Sprintf("%s, and this job needs %s more", uses(limit), need.Of(limit.Resource))
	}
	if q != nil && q.LimitedBy().Found() && len(e.s.planner.ReservedOn(r)) == 0 {
		return uses(q.LimitedBy()) + ", and an earlier job waits for the rest"
	}
	return ""
}

func (e *explainer) whyNoRoom(r *state.Run, role *job.Role) string {
	q := e.s.queues.Of(r)
	why, known := e.noRoom[q]
	if !known || q == nil {
		why = e.s.planner.WhyNoRoom(r)
		e.noRoom[q] = why
	}
	if why.Busy {
		return sentences(why.Text, e.position(r))
	}
	if _, known := e.unprepared[role.Image()]; !known {
		e.unprepared[role.Image()] = e.whyUnprepared(role.Image())
	}
	return cmp.Or(why.Text, e.unprepared[role.Image()], NextOffer)
}

func (e *explainer) position(r *state.Run) string {
	if e.positions == nil {
		e.positions = map[*state.Run]int{}
		for i, waiting := range e.s.queues.Order(maxPositions) {
			e.positions[waiting] = i + 1
		}
	}
	all := len(e.positions)
	if all == maxPositions {
		all = e.s.queues.Len()
	}
	if e.positions[r] == 0 || all == 1 {
		return ""
	}
	return fmt.Sprintf("Position %d of %d", e.positions[r], all)
}

func (e *explainer) whyUnprepared(image string) string {
	var hosts []string
	for _, pull := range e.s.fleet.Pulls(image) {
		hosts = append(hosts, pull.Host)
		if total := pull.Progress.GetTotalBytes(); total > 0 {
			// In tenths, so that those who print each new reason print few.
			hosts[len(hosts)-1] += fmt.Sprintf(" (%d%%)", pull.Progress.GetDoneBytes()*10/total*10)
		}
	}
	if len(hosts) > 0 {
		return fmt.Sprintf("Pulling the image %s on %s", image, someOf(hosts))
	}
	if hosts = e.s.fleet.Installing(); len(hosts) > 0 {
		return "Sending the executor to " + someOf(hosts)
	}
	return ""
}

func someOf(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Standing is where a job stands in the queue, and what keeps it there.
type Standing struct {
	// Run is the job's first run that waits, or else its first.
	Run    *state.Run
	Reason string
	// Position is the run's among the Waiting ones, from 1, if all ahead of it were to start. It is 0 if it is not in the queue.
	Position, Waiting int
	ReservedOn        []string
	Roles             []plan.RoleStanding
	// EstimatedStart is when the run would launch if every job ran until its timeout, or zero if that is unknown.
	// NoEstimate then names a job with no timeout, or one that waits for a dependency, if that is why.
	EstimatedStart time.Time
	NoEstimate     string
}

// Standing returns that of a job's latest submission. It walks every queue and every agent.
func (s *Scheduler) Standing(jobID string) (Standing, error) {
	sub := s.state.Latest(jobID)
	if sub == nil {
		return Standing{}, job.NotFound(jobID)
	}
	first := slices.IndexFunc(sub.Runs, func(record *job.Run) bool { return len(s.state.Run(record.ID).Waiting) > 0 })
	r, order := s.state.Run(sub.Runs[max(first, 0)].ID), s.queues.Order(s.queues.Len())
	standing := Standing{Run: r, Reason: s.Explainer()(r.ID), Position: slices.Index(order, r) + 1, Waiting: len(order), ReservedOn: s.planner.ReservedOn(r)}
	if standing.Position > 0 {
		standing.Roles = s.planner.Standings(r)
		standing.EstimatedStart, standing.NoEstimate = s.planner.EstimateStart(r)
	}
	for _, role := range standing.Roles {
		for i, rejection := range role.Rejections {
			var users []string
			for _, a := range s.state.OpenOn(rejection.BusyAgent) {
				users = append(users, a.Run.Spec.ID)
			}
			if slices.Sort(users); len(users) > 0 {
				role.Rejections[i].Detail += "; in use by " + someOf(slices.Compact(users))
			}
		}
	}
	return standing, nil
}
