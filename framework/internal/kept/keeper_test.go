package kept

import (
	"context"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// refusingAgent will not read the logs of the attempt "pipe".
type refusingAgent struct{ agent }

func (a *refusingAgent) TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (int64, error) {
	if sandbox.ExecutorID == "pipe" {
		return 0, fmt.Errorf("not a regular file: %w", fs.ErrInvalid)
	}
	return a.agent.TailOffset(ctx, sandbox, stream, lines)
}

func TestALogThatCannotBeReadCostsNoOtherJobItsOwn(t *testing.T) {
	k := Keeper{
		Logs:    &refusingAgent{agent{logs: map[string]string{"plain": "text"}}},
		Sandbox: func(a *job.Attempt) msg.Sandbox { return msg.Sandbox{AgentURL: "agent", ExecutorID: a.ID} },
	}
	require.ErrorContains(t, k.Complete(t.Context(), endedJob(t.TempDir(), "pipe")), "not a regular file")
	output := t.TempDir()
	require.NoError(t, k.Complete(t.Context(), endedJob(output, "plain")))
	assert.Equal(t, "text", read(t, output, Dir, "worker-0.1.stdout"))
}
