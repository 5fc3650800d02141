package api

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// parseJobs reads a job file with the settings and sweep options in its request's query, and under those the server's.
func (s *Server) parseJobs(sub spec.Submission, rawQuery string) (spec.Result, error) {
	// URL.Query drops what it cannot read, and the job would run without it.
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return spec.Result{}, &spec.Error{Problems: []spec.Problem{{File: "query", Message: err.Error(), Fix: "percent-encode each value"}}}
	}
	given := spec.Settings{Image: query.Get("image"), DefaultImage: query.Get("defaultImage")}
	for _, text := range query["volume"] {
		parts := strings.Split(text, ":")
		mode := strings.ToUpper(strings.Join(parts[min(2, len(parts)):], ":"))
		if len(parts) < 2 || parts[0] == "" || mode != "" && mode != "RO" && mode != "RW" {
			return spec.Result{}, &spec.Error{Problems: []spec.Problem{{
				File: "query", Field: "volume", Message: diag.Quote(text) + " is not a volume", Fix: "write HOST_PATH:CONTAINER_PATH, with :RO to make it read-only",
			}}}
		}
		given.Volumes = append(given.Volumes, job.Volume{HostPath: parts[0], ContainerPath: parts[1], ReadOnly: mode == "RO"})
	}
	for _, text := range query["dockerParameter"] {
		key, value, _ := strings.Cut(text, "=")
		given.Parameters = append(given.Parameters, job.Parameter{Key: key, Value: value})
	}
	settings, warnings, err := spec.CheckSettings("query", given)
	if err != nil {
		return spec.Result{}, err
	}
	sub.Settings, sub.Flags.Set = settings.Over(s.Settings), query["set"]
	for key, n := range map[string]*int{"array": &sub.Flags.Array, "maxParallel": &sub.Flags.MaxParallel} {
		if *n, err = strconv.Atoi(query.Get(key)); query.Has(key) && (err != nil || *n < 1) {
			return spec.Result{}, &spec.Error{Problems: []spec.Problem{{
				File: "query", Field: key, Message: diag.Quote(query.Get(key)) + " is not a number of experiments", Fix: "give 1 or more",
			}}}
		}
	}
	parsed, err := sub.Parse()
	parsed.Warnings = append(warnings, parsed.Warnings...)
	return parsed, err
}
