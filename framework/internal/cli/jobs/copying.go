package jobs

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

const (
	// copyPatience lets a server restart.
	copyPatience = 2 * time.Minute
	redrawEvery  = 100 * time.Millisecond
)

// runCopy carries out a copy with a progress bar, and says what it has done. The destination - is standard output.
func runCopy(ctx context.Context, term *cmdutil.Terminal, copying *transfer.Copy, to transfer.Destination) error {
	ctx, stop := cmdutil.UntilSignal(ctx)
	defer stop()
	var bar progressBar
	copying.Patience = copyPatience
	copying.OnBreak = func(err error) { bar = progressBar{}; term.Say("%v; trying to go on", err) }
	copying.OnProgress = func(p transfer.Progress) {
		if now := time.Now(); now.Sub(bar.drawnAt) >= redrawEvery && to.Path != "-" {
			term.Screen.SetStatus(bar.draw(p, now))
		}
	}

	var result transfer.Result
	var err error
	again := "run the same command again to go on from there"
	if to.Path == "-" {
		err, again = copying.Print(ctx, term.Out), "try again later"
	} else {
		result, err = copying.To(ctx, to)
	}
	term.Screen.SetStatus("")
	for _, what := range result.LeftOut {
		term.Say("warning: left out %s", what)
	}
	switch status := cmdutil.StatusOf(err); {
	case err != nil && ctx.Err() != nil:
		return cmdutil.ExitError{Code: cmdutil.ErrInterrupted.Code, Cause: fmt.Errorf("interrupted; %s", again)}
	case transfer.IsRemote(err) && status == 0 && (result.Path != "" || to.Path == "-"):
		return cmdutil.FromServer(fmt.Errorf("%w; if the server and the agent are up, and the task is not changing these files, %s", err, again))
	case transfer.IsRemote(err):
		return cmdutil.FromServer(err)
	case err != nil, to.Path == "-":
		return err
	}
	err = term.Print(result, func(w io.Writer) {
		fmt.Fprintf(w, "Copied to %s (files: %d, %s)\n", cmdutil.Printable(result.Path), result.Files, size(result.Bytes))
	})
	if err == nil && len(result.LeftOut) > 0 {
		return cmdutil.ExitError{Code: cmdutil.ExitJobFailed}
	}
	return err
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// progressBar measures speed from its first drawing, so that what an earlier try has brought does not count.
type progressBar struct {
	startedAt, drawnAt time.Time
	startBytes         int64
}

func (b *progressBar) draw(p transfer.Progress, now time.Time) string {
	const width = 20
	if b.drawnAt = now; b.startedAt.IsZero() {
		b.startedAt, b.startBytes = now, p.Bytes
	}
	share := min(1, float64(p.Bytes+int64(p.Files))/float64(max(1, p.TotalBytes+int64(p.TotalFiles)))) // a live run's files may have grown
	line := fmt.Sprintf("[%-*s] %3d%%  %s of %s, %d of %s", width, strings.Repeat("=", int(share*width)), int(share*100),
		size(p.Bytes), size(p.TotalBytes), p.Files, cmdutil.Counted(p.TotalFiles, "file"))
	if moved := p.Bytes - b.startBytes; moved > 0 {
		line += fmt.Sprintf(", %s/s", size(int64(float64(moved)/now.Sub(b.startedAt).Seconds())))
	}
	return line
}
