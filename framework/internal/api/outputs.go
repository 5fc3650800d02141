package api

import (
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

var archiveParameters = []string{"path", "after", "before", "resume", "offset"}

// findResults is for the routes whose {job} may have been pruned. It refuses a user who may not read them.
func (s *Server) findResults(who auth.Identity, r *http.Request) (control.Results, error) {
	return s.Control.FindResults(who, fullID(r.PathValue("job")), r.URL.Query().Get("run"))
}

// withOutputs calls use with the path that a request names in an output folder.
func (s *Server) withOutputs(r *http.Request, use func(control.Results, *transfer.Tree) error) error {
	query := r.URL.Query()
	found, err := s.findResults(sender(r), r)
	if err != nil {
		return err
	} else if found.Removed() {
		return failure(http.StatusGone, "%s", found.Removal())
	}
	if query.Has("experiment") {
		index, err := strconv.Atoi(query.Get("experiment"))
		if found.Experiments == 0 {
			return failure(http.StatusBadRequest, "run %s of %s is no sweep; leave out the experiment", found.Run, found.Job)
		} else if err != nil || index < 0 || index >= found.Experiments {
			return failure(http.StatusNotFound, "sweep %s has no experiment %.40q; give 0 to %d", found.Job, query.Get("experiment"), found.Experiments-1)
		}
		found.Folder = filepath.Join(found.Dir, strconv.Itoa(index))
	}
	folder, err := transfer.OpenFolder(found.Folder)
	if errors.Is(err, fs.ErrNotExist) {
		return failure(http.StatusNotFound, "the output folder of run %s of %s is not at %s on the server, and tfmesos has not removed it; "+
			"ask the operator whether it was moved", found.Run, found.Job, found.Folder)
	} else if err != nil {
		return fileFailure(found.Folder, err)
	}
	defer folder.Close()

	tree, err := folder.Find(r.Context(), "", query.Get("path"))
	if err == nil {
		err = use(found, tree)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return failure(http.StatusNotFound, "the output folder of run %s of %s has no %q; see tfmesos outputs %s", found.Run, found.Job, query.Get("path"), found.Job)
	}
	return fileFailure(query.Get("path"), err)
}

// fileFailure gives a status to what is wrong with a path.
func fileFailure(name string, err error) error {
	if errors.Is(err, transfer.ErrOutside) || errors.Is(err, transfer.ErrSpecial) || errors.Is(err, fs.ErrPermission) {
		return failure(http.StatusBadRequest, "cannot copy %q: %v", name, err)
	}
	return err
}

func (s *Server) listKeptOutputs(r *http.Request) (client.OutputList, error) {
	return s.Control.KeptResults(sender(r)), nil
}

func (s *Server) listOutputs(r *http.Request) (list client.FileList, err error) {
	err = s.withOutputs(r, func(found control.Results, tree *transfer.Tree) (err error) {
		list, err = listTree(r, found, tree)
		return err
	})
	return list, err
}

func listTree(r *http.Request, of control.Results, tree *transfer.Tree) (client.FileList, error) {
	list, err := tree.List(r.Context(), r.URL.Query().Get("after"))
	list.Job, list.Run, list.Live, list.Retention = of.Job, of.Run, of.EndedAt.IsZero(), of.Retention
	return list, err
}

func (s *Server) deleteOutputs(r *http.Request) (client.Output, error) {
	if r.URL.Query().Has("experiment") || r.URL.Query().Has("path") { // to ignore it would remove more than was meant
		return client.Output{}, failure(http.StatusBadRequest, "a run's results are removed whole; leave out the experiment and the path")
	}
	return s.Control.DeleteResults(sender(r), fullID(r.PathValue("job")), r.URL.Query().Get("run"))
}

func (s *Server) getOutputFile(w http.ResponseWriter, r *http.Request) error {
	return s.withOutputs(r, func(_ control.Results, tree *transfer.Tree) error {
		file, err := tree.Open(r.Context())
		if errors.Is(err, transfer.ErrSpecial) {
			return failure(http.StatusBadRequest, "%q is no file; a folder comes from /v1/output-archives", r.URL.Query().Get("path"))
		} else if err != nil {
			return err
		}
		defer file.Close()
		offer(w, "application/octet-stream", tree.Name())
		w.Header().Set("ETag", `"`+file.Version+`"`)
		http.ServeContent(w, r, "", time.Time{}, file) // with no time, which would be a weaker test for If-Range
		return nil
	})
}

// offer has a browser save the answer. It must never show a task's page as the server's own.
func offer(w http.ResponseWriter, contentType, name string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would first write it to its own disk
}

func (s *Server) getOutputArchive(w http.ResponseWriter, r *http.Request) error {
	return s.withOutputs(r, func(_ control.Results, tree *transfer.Tree) error { return sendArchive(w, r, tree) })
}

func sendArchive(w http.ResponseWriter, r *http.Request, tree *transfer.Tree) error {
	query := r.URL.Query()
	span := client.Span{After: query.Get("after"), Before: query.Get("before"), Resume: query.Get("resume")}
	if query.Has("offset") {
		offset, err := strconv.ParseUint(query.Get("offset"), 10, 62)
		if span.Offset = int64(offset); err != nil {
			return failure(http.StatusBadRequest, "offset must be a whole number, 0 or more")
		}
	}
	body := &archiveBody{w: w, name: tree.Name() + ".tar"}
	err := tree.Pack(r.Context(), body, span)
	if err != nil && body.begun {
		_ = http.NewResponseController(w).Flush() // the client goes on from what it has
		panic(http.ErrAbortHandler)               // once the body has begun, only this tells a client that the archive is incomplete
	}
	return err
}

type archiveBody struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (b *archiveBody) Write(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		offer(b.w, "application/x-tar", b.name)
	}
	return b.w.Write(p)
}
