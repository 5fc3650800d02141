package run

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/proto/wait"
)

// drainTimeout bounds the wait for output once the descendants are gone. It
// runs out only if the log is stuck or the pipe was handed to an outsider.
const drainTimeout = 10 * time.Second

// maxPipeBytes is the most that Linux lets a pipe hold.
const maxPipeBytes = 1 << 20

// streams provides a program's standard input, output and error.
type streams struct {
	childEnds []*os.File
	// outputs are the ends from which copying reads.
	outputs []*os.File
	copying sync.WaitGroup
}

// open returns the three descriptors.
func (s *streams) open(spec Spec) ([]uintptr, error) {
	if t := spec.Terminal; t != nil {
		s.childEnds, s.outputs = append(s.childEnds, t.program), append(s.outputs, t.user)
		s.copying.Go(func() { copyOutput(spec.Stdout, t.user) })
		return slices.Repeat([]uintptr{t.program.Fd()}, 3), nil
	}
	input, err := openInput(spec.Stdin)
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, input)
	files := []uintptr{input.Fd()}
	for _, w := range []io.Writer{spec.Stdout, spec.Stderr} {
		if w == nil {
			return append(files, files[syscall.Stdout]), nil
		}
		f, isFile := w.(*os.File)
		if !isFile {
			var r *os.File
			if r, f, err = os.Pipe(); err != nil {
				return nil, err
			}
			s.childEnds, s.outputs = append(s.childEnds, f), append(s.outputs, r)
			s.copying.Go(func() {
				defer r.Close()
				copyOutput(w, r)
			})
		}
		files = append(files, f.Fd())
	}
	return files, nil
}

func openInput(from io.Reader) (*os.File, error) {
	if from == nil {
		return os.Open(os.DevNull)
	}
	r, w, err := os.Pipe()
	if err == nil {
		go func() {
			defer w.Close()
			_, _ = io.Copy(w, from) // the program need not read it all
		}()
	}
	return r, err
}

// copyOutput goes on to the end of the output or, after cutOff, of what has been written so far.
func copyOutput(w io.Writer, from *os.File) {
	if _, err := io.Copy(tolerant{w}, from); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	buffer := make([]byte, 32<<10)
	raw, _ := from.SyscallConn()
	_ = raw.Control(func(fd uintptr) { // it fails only if the file is closed
		for left := maxPipeBytes; left > 0; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			_, _ = w.Write(buffer[:n])
			left -= n
		}
	})
}

// cutOff returns once the output so far is copied, though a process that lives on may still have it open.
func (s *streams) cutOff() {
	for _, f := range s.outputs {
		_ = f.SetReadDeadline(time.Now()) // one that has reached its end is closed
	}
	s.copying.Wait()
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
