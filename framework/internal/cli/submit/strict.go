package submit

import (
	"context"
	"fmt"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

const strictUsage = "exit 2 if there is any warning"

// strictError is what --strict makes of so many warnings.
func strictError(strict bool, warnings int) error {
	if !strict || warnings == 0 {
		return nil
	}
	return fmt.Errorf("%s, and --strict allows none", cmdutil.Counted(warnings, "warning"))
}

// uploadWarnings counts those that packUpload has told.
func (s *submission) uploadWarnings() int {
	if s.upload == nil {
		return 0
	}
	return len(s.upload.Warnings)
}

// checkStrictly asks the server for the warnings of every file, before the first is submitted.
func (s *submission) checkStrictly(ctx context.Context, c *client.Client) error {
	if !s.strict {
		return nil
	}
	count := s.uploadWarnings()
	for _, file := range s.files {
		warnings, err := c.Warnings(ctx, file.Name, file.Data, file.Options)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		s.Warn(warnings)
		count += len(warnings)
	}
	if err := strictError(true, count); err != nil {
		return fmt.Errorf("nothing was submitted: %w", err)
	}
	return nil
}
