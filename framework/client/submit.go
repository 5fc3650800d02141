package client

import (
	"bytes"
	"context"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
)

// PartsType is the Content-Type of a job file that comes with sweep files or variables.
// Unlike multipart/form-data, no form on another site can send it.
const PartsType = "multipart/mixed"

// The names of such a request's parts.
const (
	// JobPart is the job file.
	JobPart = "job"
	// FilePart is a file that a job's tfmesos.sweep names, under that name.
	FilePart = "file"
	// SweepPart is a sweep for every job.
	SweepPart = "sweep"
	// EnvPart is the value of a variable for every job, under the variable's name. Unlike a query, it stays out of proxies' logs.
	EnvPart = "env"
)

// File is a file's contents. A server reads no path: Name is for its messages.
type File struct {
	Name string
	Data []byte
}

// SubmitOptions apply to every job in a file. A job's own volumes and parameters
// win over these, and these over those in the server's config file.
type SubmitOptions struct {
	// Image replaces each job's image. DefaultImage is for jobs that name none.
	Image, DefaultImage string
	// Volumes are each HOST_PATH:CONTAINER_PATH, perhaps with :RO.
	Volumes []string
	// DockerParameters are each KEY=VALUE, for docker run --KEY=VALUE.
	DockerParameters []string
	// Upload is the id of an archive that Client.Upload has sent.
	Upload string
	// Git says from which commit that archive was made.
	Git *Git
	// ID names a file's one job anew. GPUs, if set, and Env take the place of each job's own.
	ID   string
	GPUs *int
	Env  map[string]string
	// Replace lets a job update the live service that has its id.
	Replace bool
	// Extend runs only the parameter sets that each job's latest run lacks, as further experiments of it.
	Extend bool
	// Prefix is a group to put the jobs under. Prefixed has the ids of dependencies that were put there by another request.
	Prefix   string
	Prefixed []string
	// After is for Preview alone: the ids of dependencies that would be submitted first.
	After []string
	// IdempotencyKey makes a second submission with the same key answer with the jobs of the first. By default each call has a new one.
	IdempotencyKey string

	// Files contains the contents of each file that a job's tfmesos.sweep names, by that name.
	Files map[string][]byte
	// Sweep, Array, Set and MaxParallel are submit's flags of those names. Set has items of NAME=VALUE.
	Sweep              *File
	Set                []string
	Array, MaxParallel int

	onlyWarnings bool
}

// Submit sends a job file and returns its jobs. Messages about the file call it name.
func (c *Client) Submit(ctx context.Context, name string, file []byte) (JobList, error) {
	return c.SubmitWith(ctx, name, file, SubmitOptions{})
}

// SubmitWith is Submit with options.
func (c *Client) SubmitWith(ctx context.Context, name string, file []byte, options SubmitOptions) (JobList, error) {
	return decode[JobList](c.withKey(options.IdempotencyKey).postJobFile(ctx, "/v1/jobs", name, file, options))
}

// Warnings returns those that SubmitWith would, and submits nothing.
func (c *Client) Warnings(ctx context.Context, name string, file []byte, options SubmitOptions) ([]string, error) {
	options.onlyWarnings, options.Replace = true, false
	validation, err := decode[Validation](c.repeatable().postJobFile(ctx, "/v1/validations", name, file, options))
	return validation.Warnings, err
}

func (o SubmitOptions) query(name string) url.Values {
	query := url.Values{"name": {name}, "volume": o.Volumes, "dockerParameter": o.DockerParameters, "set": o.Set, "after": o.After, "prefixed": o.Prefixed}
	for key, text := range map[string]string{"image": o.Image, "defaultImage": o.DefaultImage, "upload": o.Upload, "id": o.ID, "prefix": o.Prefix} {
		if text != "" {
			query.Set(key, text)
		}
	}
	if o.Git.addTo(query); o.GPUs != nil {
		query.Set("gpus", strconv.Itoa(*o.GPUs))
	}
	if o.onlyWarnings {
		query.Set("fit", "false")
	}
	if o.Replace {
		query.Set("replace", "true")
	}
	if o.Extend {
		query.Set("extend", "true")
	}
	for key, n := range map[string]int{"array": o.Array, "maxParallel": o.MaxParallel} {
		if n != 0 {
			query.Set(key, strconv.Itoa(n))
		}
	}
	return query
}

func (c *Client) postJobFile(ctx context.Context, path, name string, file []byte, options SubmitOptions) (response, error) {
	if options.Sweep == nil && len(options.Files)+len(options.Env) == 0 {
		return c.do(ctx, http.MethodPost, path, options.query(name), file)
	}
	// Writes to a buffer never fail.
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	add := func(kind, name string, data []byte) {
		disposition := mime.FormatMediaType("attachment", map[string]string{"name": kind, "filename": name})
		part, _ := parts.CreatePart(textproto.MIMEHeader{"Content-Disposition": {disposition}})
		_, _ = part.Write(data)
	}
	add(JobPart, name, file)
	for _, name := range slices.Sorted(maps.Keys(options.Files)) {
		add(FilePart, name, options.Files[name])
	}
	for _, name := range slices.Sorted(maps.Keys(options.Env)) {
		add(EnvPart, name, []byte(options.Env[name]))
	}
	if options.Sweep != nil {
		add(SweepPart, options.Sweep.Name, options.Sweep.Data)
	}
	_ = parts.Close()
	return c.send(ctx, http.MethodPost, path, options.query(name), PartsType+"; boundary="+parts.Boundary(), body.Bytes())
}
