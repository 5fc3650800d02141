package tty

import "io"

// Unshared returns a writer to the same place, for a command that shows no status. If it blocks, the screen does not.
func (s *Stream) Unshared() io.Writer { return New(io.Discard, s.w).Err }
