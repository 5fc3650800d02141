package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// maxPartsSize bounds a job file and its sweep files together.
const maxPartsSize = 32 << 20

// maxVariables bounds those that come beside a job file, each of which is added to each of its jobs.
const maxVariables = 200

// jobOptions are the parameters of every route that takes a job file.
var jobOptions = []string{"name", "image", "defaultImage", "volume", "dockerParameter", "set", "array", "maxParallel", "id", "prefix", "prefixed", "gpus", "upload", "commit", "dirty"}

// yamlTypes are as safe as JSON's: no other site's form can send them.
var yamlTypes = []string{"application/yaml", "application/x-yaml", "text/yaml"}

// readSubmission reads a body that is a job file, or has parts for one and its sweep files.
func readSubmission(r *http.Request) (spec.Submission, error) {
	return readSubmissionWith(r, io.Discard)
}

// readSubmissionWith also writes all that it reads to contents, but for the boundaries, which differ each time.
func readSubmissionWith(r *http.Request, contents io.Writer) (spec.Submission, error) {
	note := func(part, name string, data []byte) {
		fmt.Fprintf(contents, "%q %q %d %s", part, name, len(data), data)
	}
	files, env := map[string][]byte{}, map[string]string{}
	sub := spec.Submission{Name: fileName(r), Open: func(name string) (sweep.File, error) {
		if data, sent := files[name]; sent {
			return sweep.File{Name: name, Data: data}, nil
		}
		return sweep.File{}, errors.New("a server opens no file, so use tfmesos submit, which sends it along, or write the sweep in the job file")
	}}
	kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if slices.Contains(yamlTypes, kind) {
		r.Header.Set("Content-Type", "application/json") // the contents tell the two apart
	}
	if kind != client.PartsType {
		var err error
		sub.Data, err = readJSON(r)
		note(client.JobPart, "", sub.Data)
		return sub, err
	}

	parts := multipart.NewReader(http.MaxBytesReader(nil, r.Body, maxPartsSize), parameters["boundary"])
	for {
		part, file, err := readPart(parts)
		note(part, file.Name, file.Data)
		_, sent := files[file.Name]
		switch {
		case errors.As(err, new(*http.MaxBytesError)):
			return sub, failure(http.StatusRequestEntityTooLarge,
				"the job file and its sweep files come to more than %d MiB; split the jobs over several files", maxPartsSize>>20)
		case err == io.EOF && sub.Data != nil: //nolint:errorlint // a body that was cut short gives a wrapped one
			return sub, nil
		case err == io.EOF: //nolint:errorlint // as above
			return sub, failure(http.StatusBadRequest, "the body has no part named %q, for the job file", client.JobPart)
		case err != nil:
			return sub, failure(http.StatusBadRequest, "cannot read the body's parts: %v", err)
		case part == client.JobPart && sub.Data == nil:
			sub.Data = file.Data
		case part == client.SweepPart && sub.Flags.File == nil:
			sub.Flags.File = &sweep.File{Name: cmp.Or(file.Name, part), Data: file.Data}
		case part == client.FilePart && !sent:
			files[file.Name] = file.Data
		case part == client.EnvPart && (len(env) == maxVariables || !utf8.ValidString(file.Name) || !utf8.Valid(file.Data)):
			return sub, failure(http.StatusBadRequest, "send at most %d variables, in UTF-8; put others in the job file, or in a file of the upload", maxVariables)
		case part == client.EnvPart:
			env[file.Name], sub.Overrides.Env = string(file.Data), env
		default:
			return sub, failure(http.StatusBadRequest, "the part %s is unknown or repeated; send one %q, at most one %q, a %q for each file that a job names, and an %q for each variable",
				diag.Quote(part), client.JobPart, client.SweepPart, client.FilePart, client.EnvPart)
		}
	}
}

func readPart(parts *multipart.Reader) (name string, file sweep.File, err error) {
	part, err := parts.NextPart()
	if err != nil {
		return "", file, err
	}
	// The part's own FileName would drop the folders, by which a job may name it.
	_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	data, err := io.ReadAll(part)
	return parameters["name"], sweep.File{Name: parameters["filename"], Data: data}, err
}

func fileName(r *http.Request) string { return cmp.Or(r.URL.Query().Get("name"), "request") }

// parse reads the job file of a request.
func (s *Server) parse(r *http.Request, body spec.Submission) (spec.Result, error) {
	parsed, err := s.parseInTurn(r, body)
	if err != nil {
		return parsed, err
	}
	return parsed, s.attachUpload(r, parsed.Jobs)
}

// parseInTurn bounds how many files are written out at once. A large one keeps its turn until it is answered.
func (s *Server) parseInTurn(r *http.Request, body spec.Submission) (spec.Result, error) {
	const smallFile = 64 << 10
	if err := stall.TakeTurn(r, stall.Parsing); err != nil {
		return spec.Result{}, err
	}
	parsed, err := s.parseJobs(sender(r), body, r.URL.RawQuery)
	tasks := 0
	for _, j := range parsed.Jobs {
		runs := 1
		if j.Sweep != nil {
			runs = len(j.Sweep.Sets)
		}
		tasks += runs * max(j.TaskCount(), 1)
	}
	if tasks <= manyTasks && len(body.Data) <= smallFile {
		stall.EndTurn(r) // so that many share a commit
	}
	return parsed, err
}

// parseJobs reads a job file with the settings and sweep options in its request's query, and under those the server's.
func (s *Server) parseJobs(who auth.Identity, sub spec.Submission, rawQuery string) (spec.Result, error) {
	query, err := parseQuery(rawQuery)
	if err != nil {
		return spec.Result{}, err
	}
	settings, warnings, err := spec.ParseSettings(query)
	if err != nil {
		return spec.Result{}, err
	}
	sub.Settings, sub.Flags.Set = settings.Over(s.Control.Rules().Jobs), query["set"]
	for key, n := range map[string]*int{"array": &sub.Flags.Array, "maxParallel": &sub.Flags.MaxParallel} {
		if *n, err = strconv.Atoi(query.Get(key)); query.Has(key) && (err != nil || *n < 1) {
			return spec.Result{}, &spec.Error{Problems: []spec.Problem{{
				File: "query", Field: key, Message: diag.Quote(query.Get(key)) + " is not a number of experiments", Fix: "give 1 or more",
			}}}
		}
	}
	if sub.Overrides.ID = query.Get("id"); query.Has("gpus") {
		gpus, err := strconv.Atoi(query.Get("gpus"))
		if sub.Overrides.GPUs = &gpus; err != nil {
			return spec.Result{}, failure(http.StatusBadRequest, "gpus is %s; give a whole number", diag.Quote(query.Get("gpus")))
		}
	}
	sub.Overrides.Prefix, sub.Overrides.Prefixed = query.Get("prefix"), slices.Sorted(slices.Values(query["prefixed"]))
	if err := spec.CheckPrefix(sub.Overrides.Prefix); err != nil && query.Has("prefix") {
		return spec.Result{}, failure(http.StatusBadRequest, "the prefix %v", err)
	}
	mode, err := readMode(query)
	if err != nil {
		return spec.Result{}, err
	} else if mode.Extend {
		sub.Extends = func(id string) bool { return s.Control.IsSweep(s.Control.PlaceID(who, id, mode)) }
	}
	parsed, err := sub.Parse()
	if err == nil {
		if err = s.Control.Place(who, parsed.Jobs, mode, query["after"]...); err != nil {
			err = fmt.Errorf("%s: %w", sub.Name, err)
		}
	}
	if parsed.Warnings = append(warnings, parsed.Warnings...); len(sub.Data) > spec.MaxFileSize {
		answer := ToError(err)
		answer.Status, err = http.StatusRequestEntityTooLarge, answer
	}
	return parsed, err
}

func readMode(query url.Values) (control.Mode, error) {
	replace, err := readBool(query, "replace")
	extend, other := readBool(query, "extend")
	return control.Mode{Replace: replace, Extend: extend}, cmp.Or(err, other)
}
