package marathon

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

type task struct {
	ID           string         `json:"id"`
	AppID        string         `json:"appId"`
	Host         string         `json:"host"`
	SlaveID      string         `json:"slaveId"`
	State        string         `json:"state"`
	Ports        []int          `json:"ports"`
	IPAddresses  []ipAddress    `json:"ipAddresses"`
	StagedAt     string         `json:"stagedAt"`
	StartedAt    string         `json:"startedAt,omitempty"`
	Version      string         `json:"version"`
	HealthChecks []healthResult `json:"healthCheckResults,omitempty"`

	run     string
	started time.Time
}

type ipAddress struct {
	IPAddress string `json:"ipAddress"`
	Protocol  string `json:"protocol"`
}

// healthResult has the verdict of all the task's checks together, and the time at which that last changed.
type healthResult struct {
	Alive        bool   `json:"alive"`
	TaskID       string `json:"taskId"`
	LastSuccess  string `json:"lastSuccess,omitempty"`
	LastFailure  string `json:"lastFailure,omitempty"`
	FailureCause string `json:"lastFailureCause,omitempty"`
}

type taskFailure struct {
	AppID     string `json:"appId"`
	TaskID    string `json:"taskId"`
	Host      string `json:"host"`
	SlaveID   string `json:"slaveId"`
	State     string `json:"state"`
	Message   string `json:"message"`
	Timestamp string `json:"timestamp"`
	Version   string `json:"version"`
}

func mesosState(state job.TaskState) string { return "TASK_" + strings.ToUpper(string(state)) }

func viewTask(run *job.Run, t *job.Task, a *job.Attempt) task {
	role := run.Spec.Role(t.Role)
	shown := task{
		ID: a.ID, AppID: run.Spec.ID, Host: a.Host, SlaveID: a.AgentID, State: mesosState(a.State),
		Ports: append([]int{}, a.Ports...), IPAddresses: []ipAddress{},
		StagedAt: timestamp(a.LaunchedAt), StartedAt: timestamp(a.StartedAt), Version: timestamp(run.SubmittedAt),
		run: run.ID, started: a.StartedAt,
	}
	// A load balancer should stop sending to it.
	if a.State == job.TaskRunning && run.StopIntent(a) != job.NoStop {
		shown.State = "TASK_KILLING"
	}
	if ip := a.IP(role); strings.Contains(ip, ":") {
		shown.IPAddresses = []ipAddress{{ip, "IPv6"}}
	} else if ip != "" {
		shown.IPAddresses = []ipAddress{{ip, "IPv4"}}
	}
	if a.Healthy != nil {
		result := healthResult{Alive: true, TaskID: a.ID, LastSuccess: timestamp(a.HealthAt)}
		if !*a.Healthy {
			result = healthResult{TaskID: a.ID, LastFailure: timestamp(a.HealthAt), FailureCause: a.HealthReason}
		}
		shown.HealthChecks = slices.Repeat([]healthResult{result}, len(role.HealthChecks))
	}
	return shown
}

// phase is Marathon's word for the task in counts and filters.
func (t task) phase() string {
	return map[string]string{"TASK_STAGING": "staging", "TASK_STARTING": "staging", "TASK_RUNNING": "running"}[t.State]
}

func count(tasks []task) map[string]int {
	counts := map[string]int{"staged": 0, "running": 0, "healthy": 0, "unhealthy": 0}
	for _, t := range tasks {
		if t.phase() == "staging" {
			counts["staged"]++
		}
		if t.phase() != "running" {
			continue
		}
		if counts["running"]++; len(t.HealthChecks) > 0 && t.HealthChecks[0].Alive {
			counts["healthy"]++
		} else if len(t.HealthChecks) > 0 {
			counts["unhealthy"]++
		}
	}
	return counts
}

func (a *app) taskStats() fields {
	stats := fields{}
	for name, belongs := range map[string]func(task) bool{
		"totalSummary":            func(task) bool { return true },
		"withLatestConfig":        func(t task) bool { return t.run == a.version().Run },
		"withOutdatedConfig":      func(t task) bool { return t.run != a.version().Run },
		"startedAfterLastScaling": func(t task) bool { return t.started.After(a.version().At) },
	} {
		tasks := slices.DeleteFunc(slices.Clone(a.tasks), func(t task) bool { return !belongs(t) })
		var ages []float64
		total := 0.0
		for _, t := range tasks {
			if !t.started.IsZero() {
				ages, total = append(ages, time.Since(t.started).Seconds()), total+time.Since(t.started).Seconds()
			}
		}
		summary := fields{"counts": count(tasks)}
		if slices.Sort(ages); len(ages) > 0 {
			summary["lifeTime"] = fields{"averageSeconds": total / float64(len(ages)), "medianSeconds": ages[len(ages)/2]}
		}
		if len(tasks) > 0 {
			stats[name] = fields{"stats": summary}
		}
	}
	return stats
}

func (s *Server) listTasks(r *request) error {
	tasks, wanted := []task{}, slices.Concat(r.URL.Query()["status"], r.URL.Query()["status[]"])
	for _, a := range s.apps("/") {
		for _, t := range a.tasks {
			if len(wanted) == 0 || slices.ContainsFunc(wanted, func(phase string) bool { return strings.EqualFold(phase, t.phase()) }) {
				tasks = append(tasks, t)
			}
		}
	}
	return r.reply(http.StatusOK, fields{"tasks": tasks})
}

func (s *Server) listAppTasks(r *request, a *app) error {
	return r.reply(http.StatusOK, fields{"tasks": append([]task{}, a.tasks...)})
}

func (s *Server) killAppTasks(r *request, a *app) error {
	host := r.URL.Query().Get("host")
	tasks := slices.DeleteFunc(append([]task{}, a.tasks...), func(t task) bool {
		return r.item != "" && t.ID != r.item || host != "" && host != "*" && t.Host != host
	})
	switch {
	case r.item == "":
		return s.kill(r, []*app{a}, tasks, fields{"tasks": tasks})
	case len(tasks) == 0:
		return failure(http.StatusNotFound, "Task '%s' does not exist", r.item)
	}
	return s.kill(r, []*app{a}, tasks, fields{"task": tasks[0]})
}

// killTasks passes over ids that are no task's, as Marathon does.
func (s *Server) killTasks(r *request, body object) error {
	var ids []string
	if json.Unmarshal(body["ids"], &ids) != nil {
		return invalid(invalidJSON, "/ids", "must be a list of tasks' ids")
	}
	slices.Sort(ids)
	tasks := []task{}
	apps := slices.DeleteFunc(s.apps("/"), func(a *app) bool {
		before := len(tasks)
		for _, t := range a.tasks {
			if _, named := slices.BinarySearch(ids, t.ID); named {
				tasks = append(tasks, t)
			}
		}
		return len(tasks) == before
	})
	return s.kill(r, apps, tasks, fields{"tasks": tasks})
}

// kill stops tasks of the apps, and gives the answer unless that is a deployment.
func (s *Server) kill(r *request, apps []*app, tasks []task, answer fields) error {
	scale := r.flag("scale", false)
	if scale && r.flag("wipe", false) {
		return failure(http.StatusBadRequest, "You cannot use scale and wipe at the same time.")
	}
	c := newChange(r)
	if !scale { // a kill that is no deployment
		c.Deployment, c.force = "", true
	}
	for _, a := range apps {
		c.before[a.spec.ID] = a
	}
	for _, t := range tasks {
		c.KillTasks = append(c.KillTasks, t.ID)
	}
	if scale {
		return s.deploy(r, c, http.StatusOK)
	}
	if err := s.apply(r, c); err != nil {
		return err
	}
	return r.reply(http.StatusOK, answer)
}
