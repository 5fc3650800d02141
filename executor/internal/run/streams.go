package run

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/wait"
)

// drainTimeout bounds the wait for output once the descendants are gone. It
// runs out only if the log is stuck or the pipe was handed to an outsider.
const drainTimeout = 10 * time.Second

// streams provides a program's standard input, output and error.
type streams struct {
	childEnds []*os.File
	copying   sync.WaitGroup
}

// open returns the descriptors of an empty input, and then of a file for each writer whose contents reach it.
func (s *streams) open(writers ...io.Writer) ([]uintptr, error) {
	input, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, input)
	files := []uintptr{input.Fd()}
	for _, w := range writers {
		f, isFile := w.(*os.File)
		if !isFile {
			var r *os.File
			if r, f, err = os.Pipe(); err != nil {
				return nil, err
			}
			s.childEnds = append(s.childEnds, f)
			s.copying.Go(func() {
				defer r.Close()
				_, _ = io.Copy(tolerant{w}, r)
			})
		}
		files = append(files, f.Fd())
	}
	return files, nil
}

func (s *streams) closeChildEnds() {
	for _, f := range s.childEnds {
		_ = f.Close()
	}
}

func (s *streams) drain() { wait.Within(context.Background(), drainTimeout, s.copying.Wait) }

// tolerant drops what it cannot write, so that a full disk costs log lines and not the task.
type tolerant struct{ io.Writer }

func (t tolerant) Write(p []byte) (int, error) {
	_, _ = t.Writer.Write(p)
	return len(p), nil
}
