package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// Files that were written within justWritten count as whole once they stay the same for quietFor. They get quietTries to do so.
	justWritten, quietFor = 10 * time.Second, 3 * time.Second
	quietTries            = 2
)

// beingWritten reports whether a live task keeps changing the files in its sandbox that list gives. Logs do not count.
func beingWritten(ctx context.Context, list func() (client.FileList, error)) bool {
	var before []string
	for try := 0; ; try++ {
		page, err := list()
		var versions []string
		recent := false
		for _, entry := range page.Entries {
			if entry.Type == client.TypeFile && !pb.IsLog(entry.Path) && !slices.Contains(client.Streams, client.Stream(entry.Path)) {
				versions, recent = append(versions, entry.Version), recent || time.Since(entry.Modified) < justWritten
			}
		}
		if err != nil || !page.Sandbox || !recent || slices.Equal(versions, before) {
			return false // the copy tells of an error
		} else if try == quietTries {
			return true
		}
		before = versions
		if !wait.Sleep(ctx, quietFor) {
			return false
		}
	}
}
