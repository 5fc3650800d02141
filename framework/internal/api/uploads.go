package api

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

func (s *Server) putUpload(r *http.Request) (stored client.Upload, err error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != client.UploadType {
		return stored, failure(http.StatusUnsupportedMediaType, "send the archive with Content-Type: %s", client.UploadType)
	}
	if err := cmp.Or(s.Control.CanKeep(), s.Control.CanStore(sender(r).User, 0)); err != nil {
		return stored, err
	}
	stored.ID, err = s.Uploads.Put(r.Body, sender(r).User)
	if err == nil {
		err = s.Uploads.Trim(sender(r).User, s.Control.UploadsInUse)
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return stored, failure(http.StatusInsufficientStorage, "the server's disk has no room for the upload; have its operator free some space")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return stored, failure(http.StatusRequestTimeout, "the body arrived too slowly")
	case errors.Is(err, upload.ErrTooLarge):
		return stored, failure(http.StatusRequestEntityTooLarge, "%v", err)
	case errors.Is(err, upload.ErrInvalid):
		return stored, failure(http.StatusBadRequest, "%v", err)
	case err != nil:
		return stored, fmt.Errorf("cannot store the upload: %w", err)
	}
	return stored, s.record(r, audit.Record{Action: "upload", Kind: audit.Upload, Name: stored.ID})
}

// attachUpload gives the jobs the upload that their request names, if any.
func (s *Server) attachUpload(r *http.Request, jobs []job.Spec) error {
	id, git, err := s.namedUpload(r)
	for i := range jobs {
		jobs[i].Upload, jobs[i].Git = id, git
	}
	return err
}

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// namedUpload returns the upload that a request names, or "", and the commit from which it says that was made.
func (s *Server) namedUpload(r *http.Request) (id string, git *job.Git, err error) {
	query := r.URL.Query()
	if query.Has("commit") || query.Has("dirty") {
		git = &job.Git{Commit: query.Get("commit")}
		if git.Dirty, err = strconv.ParseBool(cmp.Or(query.Get("dirty"), "false")); err != nil || !commitID.MatchString(git.Commit) || !query.Has("upload") {
			return "", nil, failure(http.StatusBadRequest, "commit and dirty describe an upload; give upload, a commit's whole id, and true or false")
		}
	}
	if !query.Has("upload") {
		return "", nil, nil
	}
	id, err = query.Get("upload"), upload.ErrUnknown
	if who := sender(r); who.Role == auth.Admin || s.Uploads.SentBy(id, who.User) {
		err = s.Uploads.Keep(id, time.Now())
	}
	if errors.Is(err, upload.ErrUnknown) {
		err = failure(http.StatusBadRequest, "there is no upload %s; send the archive to /v1/uploads, and give the id in the answer", diag.Quote(id))
	}
	return id, git, err
}
