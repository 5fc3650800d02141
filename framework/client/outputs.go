package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Output describes the results of one run.
type Output struct {
	Job         string    `json:"job"`
	Run         string    `json:"run"`
	Owner       string    `json:"owner,omitempty"`
	SubmittedAt time.Time `json:"submittedAt"`
	// EndedAt is left out while the run is live.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Bytes counts the output folder and the logs, and UploadBytes the upload, which several runs may share.
	Bytes       int64 `json:"bytes"`
	UploadBytes int64 `json:"uploadBytes"`
	Retention
}

// OutputList has the results that a server keeps, the newest first.
type OutputList struct {
	Outputs []Output `json:"outputs"`
	// MaxBytesPerUser is left out if there is no limit.
	MaxBytesPerUser int64 `json:"maxBytesPerUser,omitempty"`
}

// FileType is the kind of a FileEntry.
type FileType string

// The kinds of FileEntry.
const (
	TypeFile   FileType = "file"
	TypeFolder FileType = "folder"
	TypeLink   FileType = "link"
	TypeOther  FileType = "other"
)

// FileEntry is something in an output folder or a sandbox.
type FileEntry struct {
	// Path starts at the top of that.
	Path     string    `json:"path"`
	Type     FileType  `json:"type"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
	// Version changes whenever a file or a link does. In quotes it is a file's ETag.
	Version string `json:"version,omitempty"`
	// Target is where a link leads, from its own folder. It is among the files that were asked for.
	Target string `json:"target,omitempty"`
	// Problem says why something of the type other cannot be copied.
	Problem string `json:"problem,omitempty"`
}

// FileList has one file, or all that a folder holds at any depth, each folder before its contents.
type FileList struct {
	Entries []FileEntry `json:"entries"`
	// Next is set if there are more. Ask for those after it.
	Next string `json:"next,omitempty"`
	Job  string `json:"job"`
	Run  string `json:"run"`
	// Sandbox is set if they are in a task's sandbox, and not in the output folder on the server.
	Sandbox bool `json:"sandbox,omitempty"`
	// Live is set while the run may add to them.
	Live bool `json:"live,omitempty"`
	Retention
}

// OutputRef names an output folder.
type OutputRef struct {
	ID string
	// Run, if set, selects a run other than the latest, even one that has been pruned.
	Run string
	// Experiment, if set, selects that experiment's folder within a sweep's.
	Experiment *int
}

// Span selects files, in the order of a FileList.
type Span struct {
	// Path names a file or a folder. With none, it is the top.
	Path string
	// After and Before, if set, leave out the entry with that path, and all before it or all after it.
	After, Before string
	// Resume, if set, is the Version of a file of which an archive is to leave out the first Offset bytes.
	Resume string
	Offset int64
}

func (s Span) query(ref OutputRef) url.Values {
	query := url.Values{}
	for name, value := range map[string]string{"run": ref.Run, "path": s.Path, "after": s.After, "before": s.Before, "resume": s.Resume} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if s.Resume != "" {
		query.Set("offset", strconv.FormatInt(s.Offset, 10))
	}
	setExperiment(query, ref.Experiment)
	return query
}

// KeptOutputs lists the results that the server keeps of the caller's jobs, or for an admin of everyone's.
func (c *Client) KeptOutputs(ctx context.Context) (OutputList, error) {
	return decode[OutputList](c.do(ctx, http.MethodGet, "/v1/outputs", nil, nil))
}

// Outputs lists a run's output folder, or a path in it. After is "" or the Next of the page before.
func (c *Client) Outputs(ctx context.Context, ref OutputRef, path, after string) (FileList, error) {
	route, err := jobPath("/v1/outputs/", ref.ID)
	if err != nil {
		return FileList{}, err
	}
	return decode[FileList](c.do(ctx, http.MethodGet, route, Span{Path: path, After: after}.query(ref), nil))
}

// OutputFile returns one file of a run's output folder. Only ctx limits how long reading it may take.
func (c *Client) OutputFile(ctx context.Context, ref OutputRef, path string) (io.ReadCloser, error) {
	route, err := jobPath("/v1/output-files/", ref.ID)
	if err != nil {
		return nil, err
	}
	return c.stream(ctx, route, Span{Path: path}.query(ref), "application/octet-stream")
}

// OutputArchive returns a tar archive of a run's output folder, or of a part of it. Only ctx limits how long reading it may take.
func (c *Client) OutputArchive(ctx context.Context, ref OutputRef, span Span) (io.ReadCloser, error) {
	route, err := jobPath("/v1/output-archives/", ref.ID)
	if err != nil {
		return nil, err
	}
	return c.stream(ctx, route, span.query(ref), "application/x-tar")
}

// DeleteOutputs removes the results of a run that has ended.
func (c *Client) DeleteOutputs(ctx context.Context, id, run string) (Output, error) {
	route, err := jobPath("/v1/outputs/", id)
	if err != nil {
		return Output{}, err
	}
	return decode[Output](c.withTimeout(0).do(ctx, http.MethodDelete, route, Span{}.query(OutputRef{Run: run}), nil))
}

// ListFiles is as Outputs, for what Files would return.
func (c *Client) ListFiles(ctx context.Context, attemptID, path, after string) (FileList, error) {
	return decode[FileList](c.do(ctx, http.MethodGet, "/v1/file-lists/"+attemptID, Span{Path: path, After: after}.query(OutputRef{}), nil))
}

// Files returns a tar archive of a file or a folder in an attempt's sandbox, or else in its run's output folder.
// Only ctx limits how long reading it may take.
func (c *Client) Files(ctx context.Context, attemptID, path string) (io.ReadCloser, error) {
	return c.FilesIn(ctx, attemptID, Span{Path: path})
}

// FilesIn is as Files, for a part of that archive.
func (c *Client) FilesIn(ctx context.Context, attemptID string, span Span) (io.ReadCloser, error) {
	return c.stream(ctx, "/v1/files/"+attemptID, span.query(OutputRef{}), "application/x-tar")
}

func (c *Client) stream(ctx context.Context, route string, query url.Values, contentType string) (io.ReadCloser, error) {
	res, err := c.download(ctx, route, query)
	if err != nil {
		return nil, err
	}
	if res.Header.Get("Content-Type") != contentType {
		return nil, errors.Join(c.foreign(res), res.Body.Close())
	}
	return res.Body, nil
}
