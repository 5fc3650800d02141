package submit

import (
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// warnOfInput speaks up if standard input has data, which no task gets, and reports whether it did.
func warnOfInput(term *cmdutil.Terminal) bool {
	file, isFile := term.In.(*os.File)
	if !isFile || !hasData(file) {
		return false
	}
	term.Say("warning: standard input is not passed to the job, which reads an empty one; put the input in a file, and bring that along with --upload")
	return true
}

// hasData reads nothing: the rest may be meant for a shell's loop, and a CI runner's pipe never ends.
func hasData(file *os.File) bool {
	switch info, err := file.Stat(); {
	case err != nil:
		return false
	case info.Mode().IsRegular():
		offset, err := file.Seek(0, io.SeekCurrent)
		return err == nil && offset < info.Size()
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		input := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}
		_, err := unix.Poll(input, 0)
		return err == nil && input[0].Revents&unix.POLLIN != 0
	}
	return false
}
