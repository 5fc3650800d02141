// Package tty shares a terminal between a command's two streams and a line of live progress,
// and keeps other people's text from steering it. Streams that are no terminal pass unchanged.
package tty

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// Screen is safe for concurrent use, and so are its streams.
type Screen struct {
	Out, Err *Stream

	failure atomic.Pointer[error]

	mu     sync.Mutex
	live   bool
	status string
	// shown is set while the status is on the screen, and midLine while a stream's unfinished line is.
	shown, midLine bool
}

// Stream is standard output or standard error.
type Stream struct {
	screen *Screen
	w      io.Writer
	// terminal is nil unless w is one, and capable is set if it obeys control sequences.
	terminal *os.File
	capable  bool
	filter   filter
}

// New honours NO_COLOR and TERM=dumb.
func New(out, err io.Writer) *Screen {
	s := &Screen{}
	s.Out, s.Err = s.newStream(out), s.newStream(err)
	// Whatever reads a pipe, such as tee, writes to the same terminal at moments of its own.
	s.live = s.Err.capable && !isPipe(out)
	return s
}

func (s *Screen) newStream(w io.Writer) *Stream {
	stream := &Stream{screen: s, w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		stream.terminal, stream.capable = file, os.Getenv("TERM") != "dumb"
		stream.filter.colour = stream.capable && os.Getenv("NO_COLOR") == ""
	}
	return stream
}

func isPipe(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// Unshared returns a writer to the same place, for a command that shows no status. If it blocks, the screen does not.
func (s *Stream) Unshared() io.Writer { return New(io.Discard, s.w).Err }

// Raw returns the stream's destination, for a program to which the user has handed the terminal.
func (s *Stream) Raw() io.Writer { return s.w }

// IsTerminal reports whether a person may be reading the stream.
func (s *Stream) IsTerminal() bool { return s.terminal != nil }

// Failure returns the error of the first write that failed, or nil.
func (s *Screen) Failure() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Stream) Write(p []byte) (int, error) {
	if len(p) == 0 { // a full device refuses even that, though nothing is lost
		return 0, nil
	}
	n, err := s.write(p)
	if err != nil {
		s.screen.failure.CompareAndSwap(nil, new(err))
	}
	return n, err
}

func (s *Stream) write(p []byte) (int, error) {
	screen := s.screen
	screen.mu.Lock()
	defer screen.mu.Unlock()
	if s.terminal == nil {
		return s.w.Write(p)
	}
	text := s.filter.pass(p)
	if len(text) == 0 {
		return len(p), nil
	}
	screen.hide()
	if _, err := s.w.Write(text); err != nil {
		return 0, err
	}
	screen.midLine = text[len(text)-1] != '\n'
	screen.show()
	return len(p), nil
}

// size returns the terminal's columns and lines.
func (s *Stream) size() (width, height int) {
	width, height, err := term.GetSize(int(s.terminal.Fd()))
	if err != nil || width < 2 || height < 2 {
		return 80, 24
	}
	return width, height
}

// control writes past the filter. A terminal that has gone is noticed by the next Write.
func (s *Stream) control(text string) { _, _ = io.WriteString(s.w, text) }

// Live reports whether SetStatus shows anything.
func (s *Screen) Live() bool { return s.live }

// SetStatus keeps one line of plain text below all that is written, or none for "".
// It gives way to a line that a stream has not finished, such as a task's own progress bar.
func (s *Screen) SetStatus(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status = line; line == "" {
		s.hide()
	}
	s.show()
}

func (s *Screen) hide() {
	if s.shown {
		s.shown = false
		s.Err.control(eraseLine)
	}
}

func (s *Screen) show() {
	if s.live && s.status != "" && !s.midLine {
		width, _ := s.Err.size()
		s.shown = true
		s.Err.control("\r" + Cut(s.status, width-1) + "\x1b[K")
	}
}

// Close leaves the terminal without the status, and in its own colours.
func (s *Screen) Close() {
	s.SetStatus("")
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stream := range []*Stream{s.Out, s.Err} {
		if stream.filter.styled {
			stream.control(resetStyle)
		}
	}
}

// Page is the whole of the terminal, which returns to what it showed once the page is closed.
type Page struct{ stream *Stream }

// OpenPage returns nil unless standard output is a terminal that can show one. Nothing else may write meanwhile.
func (s *Screen) OpenPage() *Page {
	if !s.Out.capable {
		return nil
	}
	s.Out.control("\x1b[?1049h\x1b[?7l") // the other screen, on which long lines do not wrap
	return &Page{s.Out}
}

// Height returns how many lines the page has.
func (p *Page) Height() int {
	_, height := p.stream.size()
	return height
}

// Draw replaces the page's text with what write writes, as far as that fits.
func (p *Page) Draw(write func(io.Writer)) {
	draft := &draft{colour: p.stream.Colour()}
	write(draft)
	lines := strings.Split(strings.TrimSuffix(string(p.stream.filter.pass([]byte(draft.String()))), "\n"), "\n")
	p.stream.control("\x1b[H" + strings.Join(lines[:min(len(lines), p.Height())], "\x1b[K\r\n") + "\x1b[J")
}

// Close gives the terminal back.
func (p *Page) Close() { p.stream.control("\x1b[?7h\x1b[?1049l") }

type draft struct {
	strings.Builder
	colour bool
}

func (d *draft) Colour() bool { return d.colour }
