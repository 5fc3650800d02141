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

// addLogFlags returns a function that makes the logger which the flags ask for.
func addLogFlags(cmd *cobra.Command, term *cmdutil.Terminal) func() (*logrus.Logger, error) {
	level := cmd.Flags().String("log-level", "info", "debug, info, warning or error")
	format := cmd.Flags().String("log-format", "text", "text, or json for one object a line")
	return func() (*logrus.Logger, error) {
		parsed, err := logrus.ParseLevel(*level)
		if err != nil {
			return nil, fmt.Errorf("--log-level is %q; give debug, info, warning or error", *level)
		}
		log := logrus.New()
		log.Out, log.Level = term.Err, parsed
		switch *format {
		case "text":
		case "json":
			log.Formatter = &logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano, DisableHTMLEscape: true}
			// The error that ends the command, and net/http's complaints, must not break a collector's parsing.
			term.Err = lineLogger{log, logrus.ErrorLevel}
			stdlog.SetOutput(lineLogger{log, logrus.WarnLevel})
			stdlog.SetFlags(0)
		default:
			return nil, fmt.Errorf("--log-format is %q; give text or json", *format)
		}
		return log, nil
	}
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
