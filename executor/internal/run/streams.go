package run

import (
	"io"
	"os"
	"sync"
	"time"
)

// drainTimeout bounds the wait for output once the descendants are gone. It
// runs out only if the log is stuck or the pipe was handed to an outsider.
const drainTimeout = 10 * time.Second

// streams provides a program's standard input, output and error.
type streams struct {
	childEnds []*os.File
	copying   sync.WaitGroup
}

func (s *streams) emptyInput() (*os.File, error) {
	f, err := os.Open(os.DevNull)
	if err == nil {
		s.childEnds = append(s.childEnds, f)
	}
	return f, err
}

// file returns a file whose contents reach w.
func (s *streams) file(w io.Writer) (*os.File, error) {
	if f, ok := w.(*os.File); ok {
		return f, nil
	}
	r, f, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, f)
	s.copying.Go(func() {
		defer r.Close()
		_, _ = io.Copy(tolerant{w}, r)
	})
	return f, nil
}

func (s *streams) closeChildEnds() {
	for _, f := range s.childEnds {
		_ = f.Close()
	}
}

func (s *streams) drain() {
	drained := make(chan struct{})
	go func() {
		s.copying.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
}

// tolerant drops what it cannot write, so that a full disk costs log lines and not the task.
type tolerant struct{ io.Writer }

func (t tolerant) Write(p []byte) (int, error) {
	_, _ = t.Writer.Write(p)
	return len(p), nil
}
