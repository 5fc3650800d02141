package cmdutil

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/config"
)

// ConfigFile returns the config file, which is empty if there is none. It is read once, and only by a command that has a use for it.
func (t *Terminal) ConfigFile() (*config.File, error) {
	if t.config == nil {
		file, err := config.Load(t.configPath)
		if t.Warn(file.Warnings); err != nil {
			return nil, err
		}
		if t.config = &file; file.Unread != "" {
			t.Say("warning: %s is not used, since you may not read it; make a config file of your own, or set %s=%s", file.Unread, config.Env, os.DevNull)
		}
	}
	return t.config, nil
}

// CheckRead refuses to act as a server, or for one, without the settings that it may have.
func CheckRead(file *config.File) error {
	if file.Unread == "" {
		return nil
	}
	return fmt.Errorf("%s: permission denied, and it may say who gets in; run this as an account that can read it, or give another --config (%s for none)",
		file.Unread, os.DevNull)
}

// FlagOr returns the value of a flag that was given, or else the file's, or else the flag's default.
func FlagOr(cmd *cobra.Command, name, inFile string) string {
	flag := cmd.Flag(name)
	if flag.Changed {
		return flag.Value.String()
	}
	return cmp.Or(inFile, flag.DefValue)
}

// ValueOr is FlagOr for a flag whose value is not text. inFile is nil if the file does not set it.
func ValueOr[T any](cmd *cobra.Command, name string, value T, inFile *T) T {
	if inFile == nil || cmd.Flag(name).Changed {
		return value
	}
	return *inFile
}

// ReadPath stops one byte past limit, which is enough for a parser to refuse the file. Its errors leave out the path.
func ReadPath(path string, limit int64) (data []byte, err error) {
	opened, err := os.Open(path)
	if err == nil {
		defer opened.Close()
		data, err = io.ReadAll(io.LimitReader(opened, limit+1))
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return data, err
}
