package api_test

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
)

// operation is what docs/openapi.json says of a route, beyond what the code does.
type operation struct {
	route, id, summary string
	query              []parameter
	// body and reply are each a value of one of client's types, or a media type.
	body, reply any
	status      int
	// example is a request for the route, with its body after a space. They are all sent, in order.
	example string
}

type parameter struct{ name, kind, text string }

const (
	jobFile   = "a job file"
	anyObject = "an empty object"
)

var (
	jobOptions = []parameter{
		{"name", "string", "The file's name in messages."},
		{"image", "string", "Replaces each job's image."},
		{"defaultImage", "string", "The image of jobs that name none."},
		{"volume", "array", "HOST_PATH:CONTAINER_PATH, perhaps with :RO, for every job."},
		{"dockerParameter", "array", "KEY=VALUE, for docker run."},
		{"set", "array", "NAME=VALUE: a parameter of every experiment."},
		{"array", "integer", "Runs each job so many times, as experiments."},
		{"maxParallel", "integer", "How many experiments run at once."},
		{"upload", "string", "The id of an archive of code, in whose folder each command starts."},
		{"commit", "string", "The Git commit from which that archive was made."},
		{"dirty", "boolean", "The archive differs from that commit."},
		{"id", "string", "Replaces the id of the file's one job."},
		{"prefix", "string", "A group to put the jobs under."},
		{"prefixed", "array", "The id of a dependency that another request has put under that group."},
		{"gpus", "integer", "Replaces the GPUs of each task but a ps."},
	}
	experiment   = parameter{"experiment", "integer", "Shows a sweep as if it had only the experiment with this index."}
	extend       = parameter{"extend", "boolean", "Run only the parameter sets that each job's latest run lacks."}
	retryOptions = []parameter{
		{"upload", "string", "The id of an archive of code, in place of what the jobs had."},
		{"commit", "string", "The Git commit from which that archive was made."},
		{"dirty", "boolean", "The archive differs from that commit."},
		{"downstream", "boolean", "Also run what depends on the jobs, where that has failed or is stale."},
	}
	search     = parameter{"q", "string", "Text to look for, in any case."}
	jobFilters = []parameter{
		{"state", "string", "A job's state, waiting or deferred; or several, with commas."},
		{"owner", "string", "A user."},
		{"mine", "boolean", "The sender's own jobs."},
		{"id", "string", "One job."},
		{"group", "string", "The jobs under this id."},
		{"label", "array", "KEY=VALUE, or KEY for any value."},
		search,
	}
	paging = []parameter{
		{"offset", "integer", "How many to skip."},
		{"limit", "string", "How many to return, or all."},
	}
	outputFolder = []parameter{
		{"run", "string", "An earlier run, even one that has been pruned."},
		{"experiment", "integer", "That experiment's folder within a sweep's."},
	}
	archived = []parameter{
		{"path", "string", "A file or a folder, from the top."},
		{"after", "string", "Leave out the entry with this path, and all before it."},
		{"before", "string", "Leave out the entry with this path, and all after it."},
		{"resume", "string", "The version of a file whose start to leave out."},
		{"offset", "integer", "How many bytes of it to leave out."},
	}
	// keyed are the operations that take an Idempotency-Key.
	keyed = []string{"submit", "retry", "rerun", "restart", "scale"}
)

const exampleJob = `{"id": "other", "cmd": "true"}`

// The examples find the service /team/web, whose task is unreachable and holds the GPU exampleGPU of the host gpu-1.
var operations = []operation{
	{"POST /v1/jobs", "submit", "Submit a job file, whole or not at all",
		append(slices.Clip(jobOptions), parameter{"replace", "boolean", "Update the live services that have these ids."}, extend),
		jobFile, client.JobList{}, 201, `/v1/jobs {"id": "sweep", "cmd": "true", "tfmesos": {"sweep": {"A": [1, 2]}}}`},
	{"GET /v1/jobs", "listJobs", "List the latest run of each job", jobFilters, nil, client.JobList{}, 200, "/v1/jobs"},
	{"GET /v1/jobs/{id}", "getJob", "Show one job", []parameter{
		{"run", "string", "An earlier run."},
		experiment,
		{"wait", "string", "A duration, such as 10s, for which to delay the answer until the job ends. At most 30s count."},
	}, nil, client.JobList{}, 200, "/v1/jobs/team%2Fweb"},
	{"GET /v1/events", "getEvents", "Follow jobs, logs, GPUs or an operation, as server-sent events; the header Last-Event-ID says where to go on", []parameter{
		{"job", "array", "ID or ID@RUN. With none, all jobs."},
		experiment,
		{"operation", "string", "The id of a pull or an examination."},
		{"topic", "array", "jobs, logs, gpus or summary."},
	}, nil, client.EventsType, 200, "/v1/events?job=none"},
	{"POST /v1/events", "postEvents", "The same, for more jobs than a URL can name",
		nil, client.EventRequest{}, client.EventsType, 200, `/v1/events {"jobs": [{"id": "none"}]}`},
	{"GET /v1/why/{id}", "why", "Say where a job stands in the queue, and what turned it down", nil, nil, client.Standing{}, 200, "/v1/why/sweep"},
	{"GET /v1/results/{id}", "getResults", "List a sweep's experiments as CSV", []parameter{
		{"run", "string", "An earlier run."},
		{"sort", "string", "index, state, time, params.NAME or metrics.NAME; with - before it, the largest first. min:NAME and max:NAME rank by a metric's best value."},
	}, nil, "text/csv", 200, ""},
	{"GET /v1/metrics/{id}", "getSeries", "List the steps and values of the metrics that a run has logged", []parameter{
		{"run", "string", "An earlier run."},
		{"experiment", "integer", "Which of a sweep's."},
		{"task", "string", "ROLE:INDEX. Without it, each metric comes from the task that logged it last."},
		{"name", "string", "One metric."},
		{"points", "integer", "The most for each metric, from 4 to 10000, which is the default."},
	}, nil, client.SeriesList{}, 200, "/v1/metrics/sweep?experiment=1"},
	{"POST /v1/boards", "refreshBoard", "Count runs' event files, or copy what is new of them into a task that runs TensorBoard", nil,
		client.BoardRequest{}, client.Board{}, 200, `/v1/boards {"jobs": [{"id": "/sweep"}]}`},
	{"POST /v1/updates", "update", "Defer or undefer live jobs, or change their priority or timeout: all of them, or none",
		nil, client.UpdateRequest{}, client.JobList{}, 200, `/v1/updates {"jobs": [{"id": "sweep"}], "priority": 5}`},
	{"DELETE /v1/jobs/{id}", "kill", "Ask for a job to be stopped", []parameter{
		{"run", "string", "Only this run, and no later one."},
		{"experiment", "integer", "Only this experiment of a sweep."},
	}, nil, client.JobList{}, 200, "/v1/jobs/sweep"},
	{"POST /v1/reruns/{id}", "rerun", "Make a new run from an old one, with its image, code and inputs", []parameter{
		{"run", "string", "An earlier run."},
		{"experiment", "integer", "Only this experiment of a sweep, as a job of its own."},
		{"set", "array", "NAME=VALUE, in place of the run's parameter or variable."},
		{"image", "string", "Replaces the run's image."},
		{"upload", "string", "The id of an archive of code, in place of the run's."},
		{"commit", "string", "The Git commit from which that archive was made."},
		{"dirty", "boolean", "The archive differs from that commit."},
		{"resume", "boolean", "Start with a copy of the run's output folder."},
	}, anyObject, client.JobList{}, 201, "/v1/reruns/sweep {}"},
	{"POST /v1/kills", "killAll", "Ask for several jobs to be stopped at once: all of them, or none",
		nil, client.KillRequest{}, client.JobList{}, 200, `/v1/kills {"jobs": [{"id": "sweep"}]}`},
	{"GET /v1/runs/{id}", "listRuns", "List every kept run of a job, the newest first", nil, nil, client.RunList{}, 200, "/v1/runs/sweep"},
	{"GET /v1/definitions/{id}", "getDefinition", "Show a run as a job file",
		[]parameter{{"run", "string", "An earlier run."}}, nil, client.Definition{}, 200, "/v1/definitions/sweep"},
	{"POST /v1/retries/{id}", "retry", "Run again what has failed or was killed of a job or a group", retryOptions, anyObject, client.JobList{}, 201, "/v1/retries/sweep {}"},
	{"POST /v1/retries", "retryAll", "Retry several jobs or groups at once: all of them, or none", retryOptions, client.RetryRequest{}, client.JobList{}, 201, ""},
	{"GET /v1/groups/{group}", "getGroup", "Show a group's jobs, each after those that it depends on", nil, nil, client.Group{}, 200, "/v1/groups/team"},
	{"POST /v1/validations", "validate", "Say what a submission would, and run nothing",
		append(slices.Clip(jobOptions), parameter{"fit", "boolean", "false asks only for a submission's warnings, and looks at no agent or other job."}, extend),
		jobFile, client.Validation{}, 200, "/v1/validations " + exampleJob},
	{"POST /v1/previews", "preview", "Show what Mesos and Docker would be given, and run nothing",
		append(slices.Clip(jobOptions), parameter{"after", "array", "The id of a dependency that would be submitted first."}),
		jobFile, client.Preview{}, 200, "/v1/previews " + exampleJob},
	{"POST /v1/uploads", "upload", "Store an archive of code", nil, client.UploadType, client.Upload{}, 201, "/v1/uploads"},
	{"GET /v1/logs/{task}", "getLog", "Read up to 1 MiB of a log; the header Next-Offset says where to go on", []parameter{
		{"stream", "string", "stdout or stderr; stdout.timed or stderr.timed for the time before each line."},
		{"offset", "integer", "The byte to start at."},
		{"tail", "integer", "Start so many lines before the end."},
	}, nil, "text/plain", 200, ""},
	{"GET /v1/files/{task}", "getFiles", "Copy a file or a folder out of a task's sandbox, or else out of its run's output folder",
		archived, nil, "application/x-tar", 200, ""},
	{"GET /v1/file-lists/{task}", "listFiles", "List what getFiles would copy", archived[:2], nil, client.FileList{}, 200, ""},
	{"GET /v1/outputs", "listKeptOutputs", "List the results that are kept of the sender's jobs, or for an admin of all", nil, nil, client.OutputList{}, 200, "/v1/outputs"},
	{"GET /v1/outputs/{job}", "listOutputs", "List a run's output folder", slices.Concat(outputFolder, archived[:2]), nil, client.FileList{}, 200, "/v1/outputs/team/web"},
	{"GET /v1/output-files/{job}", "getOutputFile", "Read a file of a run's output folder; it takes Range and If-Range",
		slices.Concat(outputFolder, archived[:1]), nil, "application/octet-stream", 200, ""},
	{"GET /v1/output-archives/{job}", "getOutputArchive", "Copy a run's output folder, or a part of it",
		slices.Concat(outputFolder, archived), nil, "application/x-tar", 200, ""},
	{"DELETE /v1/outputs/{job}", "deleteOutputs", "Remove the results of a run that has ended", outputFolder[:1], nil, client.Output{}, 200, ""},
	{"GET /v1/tunnels/{task}", "openTunnel", "Open a WebSocket to a running task, for commands and ports; no read-only token may",
		nil, nil, "application/octet-stream", 101, ""},
	{"GET /v1/backup", "backup", "Copy the store, as it is at one moment", nil, nil, "application/octet-stream", 200, ""},
	{"GET /v1/quotas", "getQuotas", "List each user's and team's limits and use", nil, nil, client.QuotaList{}, 200, "/v1/quotas"},
	{"GET /v1/audit", "getAudit", "List who did what, the newest first: for an admin all of it, and for a user their own actions and those on their jobs", []parameter{
		{"name", "string", "A job, a group, a GPU, a host, a token's id or an image."},
		{"kind", "string", "job, group, gpu, host, token, image, upload, cluster or server."},
		{"user", "string", "Who acted."},
		{"action", "string", "A verb, such as kill."},
		{"since", "string", "A time, such as 2026-03-01T00:00:00Z."},
		{"until", "string", "A time."},
		{"before", "integer", "The next of an earlier answer."},
		{"limit", "integer", "How many to return, from 1 to 10000. The default is 100."},
	}, nil, client.AuditLog{}, 200, "/v1/audit"},
	{"GET /v1/usage", "getUsage", "Count GPU-hours by user and by job", []parameter{
		{"since", "string", "A time, such as 2026-03-01T00:00:00Z."},
		{"until", "string", "A time."},
	}, nil, client.Usage{}, 200, "/v1/usage"},

	{"GET /v1/summary", "getSummary", "Count jobs, tasks and GPUs", nil, nil, client.Summary{}, 200, "/v1/summary"},
	{"GET /v1/summary/jobs", "pageJobs", "List a page of jobs", slices.Concat(jobFilters, paging), nil, client.JobPage{}, 200, "/v1/summary/jobs"},
	{"GET /v1/summary/agents", "pageAgents", "List a page of agents", append([]parameter{search}, paging...), nil, client.AgentPage{}, 200, "/v1/summary/agents"},
	{"GET /v1/session", "getSession", "Say whose the request's token is, if the server needs one", nil, nil, client.Session{}, 200, "/v1/session"},

	{"POST /v1/restarts/{id}", "restart", "Replace a service's instances in a rolling way",
		nil, anyObject, client.JobList{}, 201, "/v1/restarts/team/web {}"},
	{"POST /v1/rollbacks/{id}", "rollback", "Bring back an earlier definition of a service, with its inputs",
		[]parameter{{"run", "string", "The run to bring back, in place of the last one that was ready."}}, anyObject, client.JobList{}, 201, ""},
	{"POST /v1/scales/{id}", "scale", "Set how many instances a service has",
		nil, client.ScaleRequest{}, client.JobList{}, 200, `/v1/scales/team/web {"instances": 0}`},

	{"GET /v1/gpus", "listGPUs", "List every agent, with its GPUs", nil, nil, client.GPUList{}, 200, "/v1/gpus"},
	{"DELETE /v1/claims/{gpu}", "releaseGPU", "Free the GPUs of a task that was given up while unreachable",
		nil, nil, client.GPUList{}, 200, "/v1/claims/" + exampleGPU},
	{"PUT /v1/disabled/{gpu}", "disableGPU", "Take a GPU out of use",
		[]parameter{{"reason", "string", "Shown with the GPU."}}, nil, client.GPUList{}, 200, "/v1/disabled/" + exampleGPU},
	{"DELETE /v1/disabled/{gpu}", "enableGPU", "Put a GPU back in use", nil, nil, client.GPUList{}, 200, "/v1/disabled/" + exampleGPU},
	{"PUT /v1/drained/{host}", "drain", "Give a host no more tasks",
		[]parameter{{"evict", "boolean", "false lets its tasks finish."}}, nil, client.GPUList{}, 200, "/v1/drained/gpu-1"},
	{"DELETE /v1/drained/{host}", "undrain", "Give a host tasks again", nil, nil, client.GPUList{}, 200, "/v1/drained/gpu-1"},
	{"POST /v1/pulls", "pull", "Start pulling images on agents",
		nil, client.PullRequest{}, client.Operation{}, 202, `/v1/pulls {"images": ["tf"], "keep": true}`},
	{"POST /v1/examinations", "examine", "Discover every agent and start a container there; given a job file, also run its check on each free GPU",
		jobOptions, jobFile, client.Operation{}, 202, "/v1/examinations"},
	{"POST /v1/examinations/full", "examineFully", "The same, and try each GPU alone, two tasks side by side, and a task with no GPU",
		jobOptions, jobFile, client.Operation{}, 202, "/v1/examinations/full"},
	{"GET /v1/agent-access", "checkAgentAccess", "Ask each agent for a file, with the server's credential and without",
		nil, nil, client.AccessList{}, 200, "/v1/agent-access"},
	{"GET /v1/operations/{operation}", "getOperation", "Show how far a pull or an examination has come",
		nil, nil, client.Operation{}, 200, "/v1/operations/OPERATION"},
	{"GET /v1/images", "listImages", "List the images that agents are to keep", nil, nil, client.StandingList{}, 200, "/v1/images"},
	{"DELETE /v1/groups/{group}", "killGroup", "Ask for a group's live jobs to be stopped", nil, nil, client.Group{}, 200, "/v1/groups/team"},
	{"DELETE /v1/images", "forgetImage", "Take an image off that list",
		[]parameter{{"image", "string", "The image."}}, nil, client.StandingList{}, 200, "/v1/images?image=tf"},
}
