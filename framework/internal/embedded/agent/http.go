package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"time"

	operator "github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

// Handler returns the agent's HTTP endpoints. Its server must not time out idle
// connections: an executor keeps one open to notice the agent's death.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/api/v1", a.Credential.Guard("mesos-agent-readwrite", a.serveOperator))
	mux.Handle("/files/download", a.Credential.Guard("mesos-agent-readonly", a.serveDownload))
	mux.HandleFunc("/{process}/{message}", a.serveExecutor)
	return mux
}

func (a *Agent) serveOperator(w http.ResponseWriter, r *http.Request) error {
	var call operator.Call
	if err := httpapi.ReadCall(w, r, &call); err != nil {
		return err
	}
	response, err := a.answer(&call)
	if err != nil {
		return refusalOf(err)
	}
	return httpapi.Respond(w, response)
}

func (a *Agent) serveDownload(w http.ResponseWriter, r *http.Request) error {
	file, _, err := a.Sandboxes.Open(r.URL.Query().Get("path"))
	if err != nil {
		return refusalOf(err)
	}
	defer file.Close()
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func refusalOf(err error) error {
	switch {
	case errors.Is(err, sandbox.ErrInvalid):
		return httpapi.Refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, fs.ErrNotExist):
		return httpapi.Refuse(http.StatusNotFound, "404 Not Found.")
	}
	return err
}

func (a *Agent) answer(call *operator.Call) (*operator.Response, error) {
	const missing = "Failed to validate agent::Call: Expecting '%s' to be present"
	switch call.Type {
	case operator.Call_LIST_FILES:
		if call.ListFiles == nil {
			return nil, httpapi.Refuse(http.StatusBadRequest, missing, "list_files")
		}
		infos, err := a.Sandboxes.List(call.ListFiles.Path)
		return &operator.Response{Type: operator.Response_LIST_FILES, ListFiles: &operator.Response_ListFiles{FileInfos: infos}}, err
	case operator.Call_READ_FILE:
		if call.ReadFile == nil {
			return nil, httpapi.Refuse(http.StatusBadRequest, missing, "read_file")
		}
		length := cmp.Or(call.ReadFile.Length, new(uint64(math.MaxUint64)))
		data, size, err := a.Sandboxes.Read(call.ReadFile.Path, call.ReadFile.Offset, *length)
		return &operator.Response{Type: operator.Response_READ_FILE, ReadFile: &operator.Response_ReadFile{Size_: size, Data: data}}, err
	default:
		return nil, httpapi.Unimplemented(call.Type)
	}
}
