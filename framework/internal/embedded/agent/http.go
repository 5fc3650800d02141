package agent

import (
	"math"
	"net/http"

	operator "github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
)

// Handler returns the agent's HTTP endpoints. Its server must not time out idle
// connections: an executor holds one open to notice the agent's death.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, root := range []string{"", "/" + ProcessName} {
		mux.Handle(root+"/api/v1", a.cfg.Credential.Guard("mesos-agent-readwrite", a.serveOperator))
		mux.HandleFunc(root+"/health", func(http.ResponseWriter, *http.Request) {})
	}
	mux.HandleFunc("/{process}/{message}", a.serveExecutor)
	return mux
}

func (a *Agent) serveOperator(w http.ResponseWriter, r *http.Request) error {
	var call operator.Call
	if err := httpapi.ReadCall(w, r, &call); err != nil {
		return err
	}
	encoding, err := httpapi.Negotiate(r)
	switch {
	case err != nil:
		return err
	case call.Type == operator.Call_UNKNOWN:
		return httpapi.Refuse(http.StatusBadRequest, "Failed to validate agent::Call: Expecting 'type' to be present")
	case call.Type == operator.Call_LIST_FILES && call.ListFiles == nil:
		return httpapi.Refuse(http.StatusBadRequest, "Failed to validate agent::Call: Expecting 'list_files' to be present")
	case call.Type == operator.Call_LIST_FILES:
		listing, err := a.listFiles(call.ListFiles.Path)
		if err != nil {
			return fileRefusal(err)
		}
		return httpapi.Respond(w, encoding, &operator.Response{Type: operator.Response_LIST_FILES, ListFiles: listing})
	case call.Type != operator.Call_READ_FILE:
		return httpapi.Refuse(http.StatusNotImplemented, "The embedded cluster does not implement %v", call.Type)
	case call.ReadFile == nil:
		return httpapi.Refuse(http.StatusBadRequest, "Failed to validate agent::Call: Expecting 'read_file' to be present")
	}

	length := uint64(math.MaxUint64)
	if call.ReadFile.Length != nil {
		length = *call.ReadFile.Length
	}
	data, size, err := a.cfg.Sandboxes.Read(call.ReadFile.Path, call.ReadFile.Offset, length)
	if err != nil {
		return fileRefusal(err)
	}
	return httpapi.Respond(w, encoding, &operator.Response{
		Type:     operator.Response_READ_FILE,
		ReadFile: &operator.Response_ReadFile{Size_: size, Data: data},
	})
}
