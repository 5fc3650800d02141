package server

import (
	"fmt"
	stdlog "log"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// serverLog never keeps its caller waiting for long.
type serverLog struct {
	*logrus.Logger
	buffer *logBuffer
}

// addLogFlags returns a function that makes the logger which the flags ask for. All that the process writes to standard error then goes through its buffer.
func addLogFlags(cmd *cobra.Command, term *cmdutil.Terminal) func() (serverLog, error) {
	level := cmd.Flags().String("log-level", "info", "debug, info, warning or error")
	format := cmd.Flags().String("log-format", "text", "text, or json for one object a line")
	return func() (serverLog, error) {
		parsed, err := logrus.ParseLevel(*level)
		if err != nil {
			return serverLog{}, fmt.Errorf("--log-level is %q; give debug, info, warning or error", *level)
		}
		log := serverLog{logrus.New(), &logBuffer{out: term.Screen.Err.Unshared()}}
		log.Out, log.Level, log.buffer.note = log.buffer, parsed, log.noteDropped
		switch *format {
		case "text":
			term.Err = flushing{log.buffer, log.buffer}
		case "json":
			log.Formatter = &logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano, DisableHTMLEscape: true}
			// The error that ends the command must not break a collector's parsing.
			term.Err = flushing{lineLogger{log.Logger, logrus.ErrorLevel}, log.buffer}
		default:
			return serverLog{}, fmt.Errorf("--log-format is %q; give text or json", *format)
		}
		stdlog.SetOutput(lineLogger{log.Logger, logrus.WarnLevel})
		stdlog.SetFlags(0)
		return log, nil
	}
}

func (l serverLog) noteDropped(lines int64) []byte {
	line, _ := l.Formatter.Format(&logrus.Entry{ // with no fields, it always encodes
		Logger: l.Logger, Time: time.Now(), Level: logrus.WarnLevel,
		Message: fmt.Sprintf("dropped %d lines of this log, which standard error would not take", lines),
	})
	return line
}

// lineLogger logs each write as an entry, before it returns.
type lineLogger struct {
	log   *logrus.Logger
	level logrus.Level
}

func (l lineLogger) Write(p []byte) (int, error) {
	text := strings.TrimPrefix(strings.TrimSpace(string(p)), "tfmesos: ")
	if warning, ok := strings.CutPrefix(text, "warning: "); ok {
		l.log.Warn(warning)
	} else if strings.HasPrefix(text, "http: TLS handshake error") { // anyone can cause one, so they must not fill the log
		l.log.Debug(text)
	} else {
		l.log.Log(l.level, text)
	}
	return len(p), nil
}
