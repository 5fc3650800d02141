package client

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Summary is the answer of /v1/summary: the cluster in a few numbers.
type Summary struct {
	// Offline says why the scheduler is not connected to Mesos, and is empty while it is.
	Offline string `json:"offline,omitempty"`
	// Jobs counts the jobs by the state of their latest run.
	Jobs map[JobState]int `json:"jobs"`
	// Waiting counts the jobs that are queued or have a task that is.
	Waiting int `json:"waiting"`
	// Tasks counts those jobs' tasks that have not ended, by state.
	Tasks map[TaskState]int `json:"tasks"`
	// QueuedGPUs is how many GPUs the queued tasks ask for.
	QueuedGPUs int       `json:"queuedGpus"`
	Agents     int       `json:"agents"`
	GPUs       GPUCounts `json:"gpus"`
	// Owners says how many GPUs each user's jobs hold. Jobs with no owner are under "".
	Owners map[string]int `json:"owners"`
}

// GPUCounts counts GPUs. Free, Held and Unavailable add up to Total.
type GPUCounts struct {
	Total int `json:"total"`
	Free  int `json:"free"`
	Held  int `json:"held"`
	// Unavailable GPUs are held by no task here, but unhealthy, drained or locked by another scheduler's task.
	Unavailable int `json:"unavailable"`
	// Idle counts the held ones that are flagged as idle.
	Idle      int `json:"idle"`
	Simulated int `json:"simulated"`
}

// JobRow is a job without its tasks.
type JobRow struct {
	ID       string   `json:"id"`
	Run      string   `json:"run"`
	State    JobState `json:"state"`
	Starting bool     `json:"starting,omitempty"`
	Reason   string   `json:"reason"`
	Owner    string   `json:"owner,omitempty"`
	Team     string   `json:"team,omitempty"`
	Priority int      `json:"priority,omitempty"`
	Deferred bool     `json:"deferred,omitempty"`
	// Revision changes whenever the job's stored state does. It means nothing across a restart of the server.
	Revision uint64 `json:"revision"`

	Roles []RoleSize `json:"roles"`
	// Experiments is 0 unless the job is a sweep.
	Experiments int `json:"experiments,omitempty"`
	// Tasks counts its tasks by state.
	Tasks map[TaskState]int `json:"tasks"`
	// HeldGPUs are those of its live tasks, and QueuedGPUs those that its queued tasks ask for.
	HeldGPUs   int  `json:"heldGpus"`
	QueuedGPUs int  `json:"queuedGpus"`
	Simulated  bool `json:"simulated"`
	// Metrics are the job's. A sweep has none of its own.
	Metrics map[string]any `json:"metrics,omitempty"`

	SubmittedAt time.Time `json:"submittedAt"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	EndedAt     time.Time `json:"endedAt,omitzero"`
}

// Waiting reports whether the job is queued and not yet starting, or has a task that is queued.
func (r *JobRow) Waiting() bool { return r.State == Queued && !r.Starting || r.Tasks[TaskQueued] > 0 }

// InState reports whether a JobFilter with that one state selects the job.
func (r *JobRow) InState(state JobState) bool {
	return state == r.State || state == Waiting && r.Waiting() || state == Deferred && r.Deferred
}

// RoleSize is what each task of a role asks for.
type RoleSize struct {
	Name      string  `json:"name"`
	Instances int     `json:"instances"`
	CPUs      float64 `json:"cpus"`
	Mem       float64 `json:"mem"`
	GPUs      int     `json:"gpus"`
	Image     string  `json:"image,omitempty"`
}

// JobPage is the answer of /v1/summary/jobs. Total counts the matches on all pages.
type JobPage struct {
	Total int      `json:"total"`
	Jobs  []JobRow `json:"jobs"`
}

// AgentPage is the answer of /v1/summary/agents. Total counts the matches on all pages.
type AgentPage struct {
	Total  int     `json:"total"`
	Agents []Agent `json:"agents"`
	// Owners has the owner of each job that holds a GPU on this page, if it has one.
	Owners map[string]string `json:"owners"`
}

// Validation is the answer of /v1/validations: what a submission of the file would do.
type Validation struct {
	Jobs     []ValidJob `json:"jobs"`
	Warnings []string   `json:"warnings"`
	// Refusal is nil if the file would be accepted.
	Refusal *Error `json:"refusal,omitempty"`
}

// ValidJob is a job that a file describes.
type ValidJob struct {
	ID          string     `json:"id"`
	Roles       []RoleSize `json:"roles"`
	Experiments int        `json:"experiments,omitempty"`
}

// Session is the answer of /v1/session, which needs no token. Role is "" if the token is missing or wrong.
type Session struct {
	// Tokens says whether the server asks for them.
	Tokens bool   `json:"tokens"`
	User   string `json:"user"`
	Role   string `json:"role"`
	// Teams are the user's.
	Teams []string `json:"teams,omitempty"`
	// Namespace is the group, such as /ada, under which the server puts the user's jobs, if it does.
	Namespace string `json:"namespace,omitempty"`
}

// These are no job's states. In a JobFilter, Waiting selects the jobs that are queued or have a task that is, and Deferred those that have been.
const (
	Waiting  JobState = "waiting"
	Deferred JobState = "deferred"
)

// JobFilter selects a page of jobs, which meet all that it sets. Its zero value is the first page of all.
type JobFilter struct {
	// State may be several, with commas between them.
	State            JobState
	ID, Group, Owner string
	// Mine selects the jobs of the client's user.
	Mine bool
	// Labels are each KEY=VALUE, or KEY for any value.
	Labels []string
	// Text is looked for in ids and owners, in any case.
	Text string
	// Limit is 0 for the server's default, or AllJobs.
	Offset, Limit int
}

// AllJobs is the Limit of a JobFilter that asks for every match in one answer.
const AllJobs = math.MaxInt

func (f JobFilter) query() url.Values {
	query := url.Values{"state": {string(f.State)}, "id": {f.ID}, "owner": {f.Owner}, "q": {f.Text}, "label": f.Labels}
	if f.Group != "" {
		query.Set("group", f.Group)
	}
	if f.Mine {
		query.Set("mine", "true")
	}
	return query
}

// SelectJobs returns the latest run of each job that matches, the oldest first. It has no pages.
func (c *Client) SelectJobs(ctx context.Context, filter JobFilter) (JobList, error) {
	return decode[JobList](c.do(ctx, http.MethodGet, "/v1/jobs", filter.query(), nil))
}

// Summary returns the cluster's counts.
func (c *Client) Summary(ctx context.Context) (Summary, error) {
	return decode[Summary](c.do(ctx, http.MethodGet, "/v1/summary", nil, nil))
}

// JobPage returns the jobs that match, the newest first; those that are Waiting in the queue's order.
func (c *Client) JobPage(ctx context.Context, filter JobFilter) (JobPage, error) {
	query := filter.query()
	query.Set("offset", strconv.Itoa(filter.Offset))
	if filter.Limit == AllJobs {
		query.Set("limit", "all")
	} else if filter.Limit != 0 {
		query.Set("limit", strconv.Itoa(filter.Limit))
	}
	return decode[JobPage](c.do(ctx, http.MethodGet, "/v1/summary/jobs", query, nil))
}

// Session says who the client's token stands for.
func (c *Client) Session(ctx context.Context) (Session, error) {
	return decode[Session](c.do(ctx, http.MethodGet, "/v1/session", nil, nil))
}
