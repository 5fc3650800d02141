package probe

import (
	"bytes"
	"encoding/json"
	"io"
	"sync"

	pb "github.com/tfmesos/tfmesos/proto"
)

// findings are what the script writes, merged.
type findings struct {
	Started     bool         `json:"started"`
	Library     string       `json:"library"` // the last that the script turned to
	Absent      bool         `json:"absent"`  // there is none of the libraries
	Imported    bool         `json:"imported"`
	Folder      string       `json:"folder"` // the one that holds the library's package
	Version     string       `json:"version"`
	CUDA        *bool        `json:"cuda"`
	Unlistable  bool         `json:"unlistable"` // this TensorFlow predates device_lib
	Platforms   string       `json:"platforms"`  // what JAX is confined to, if that leaves out GPUs
	Listed      bool         `json:"listed"`
	Devices     []*pb.Device `json:"devices"`
	Passed      uint         `json:"passed"`       // how many GPUs, from the first, ran the operation correctly
	WrongResult string       `json:"wrong_result"` // what the next one returned, and what it should have
	Error       string       `json:"error"`
}

// A findingsWriter picks the script's lines out of its standard output, however
// much else is printed there, and passes the rest on.
type findingsWriter struct {
	marker string
	rest   io.Writer

	mu       sync.Mutex
	line     []byte
	findings findings
}

func (w *findingsWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for part := range bytes.Lines(p) {
		w.line = append(w.line, part...)
		if bytes.HasSuffix(part, []byte("\n")) || len(w.line) > outputBytes {
			w.endLine()
		}
	}
	return len(p), nil
}

func (w *findingsWriter) endLine() {
	_, record, marked := bytes.Cut(w.line, []byte(w.marker))
	isFinding := marked && json.Unmarshal(record, &w.findings) == nil
	if !isFinding && len(bytes.TrimSpace(w.line)) > 0 {
		_, _ = w.rest.Write(w.line)
	}
	w.line = w.line[:0]
}

func (w *findingsWriter) result() findings {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endLine()
	return w.findings
}
