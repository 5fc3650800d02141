package jobs

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestACheckpointIsNotTakenWhileItIsWritten(t *testing.T) {
	for _, test := range []struct {
		name              string
		writesFor, waited time.Duration
		want              bool
	}{
		{"old.keras", -time.Minute, 0, false},
		{"new.keras", 0, quietFor, false},
		{"large.keras", time.Second, 2 * quietFor, false},
		{"busy.keras", time.Hour, 2 * quietFor, true},
		{"history.csv", time.Hour, 0, false},
		{"stdout", time.Hour, 0, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			assert.Equal(t, test.want, beingWritten(t.Context(), func() (client.FileList, error) {
				written := began.Add(min(time.Since(began), test.writesFor))
				entry := client.FileEntry{Path: test.name, Type: client.TypeFile, Modified: written, Version: fmt.Sprint(written)}
				return client.FileList{Sandbox: true, Entries: []client.FileEntry{entry}}, nil
			}), test.name)
			assert.Equal(t, test.waited, time.Since(began), test.name)
		})
	}
}
