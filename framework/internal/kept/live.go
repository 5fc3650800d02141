package kept

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// maxLiveLog bounds the copy of a running attempt's log. It is more than the executor writes, but for excerpts.
const maxLiveLog = 2 * maxLog

// logStarts has the agent's offset of the first byte of each copy that may lack its end. Keep removes it once they are whole.
type logStarts map[client.Stream]int64

func startsName(run *job.Run, task *job.Task, attempt int) string {
	return sizesName(run, task, attempt) + ".live"
}

// KeepLive adds to the copies of a running attempt's logs, so that they outlive an agent that dies before the attempt ends.
func (k *Keeper) KeepLive(ctx context.Context, run *job.Run, task *job.Task) error {
	a := task.Last()
	folder, err := openPending(run.SubmissionDir())
	if err != nil {
		return err
	}
	defer folder.Close()

	before := logStarts{}
	if text, err := folder.root.ReadFile(startsName(run, task, a.Number)); err == nil {
		_ = json.Unmarshal(text, &before) // without it, the copies begin again
	}
	starts, grown := maps.Clone(before), map[client.Stream]bool{}
	for _, stream := range client.Streams {
		if plain, timed := strings.CutSuffix(string(stream), timedSuffix); err == nil && (!timed || grown[client.Stream(plain)]) {
			grown[stream], err = k.extend(ctx, folder, pendingName(run, task, a.Number, stream), a, stream, starts)
		}
	}
	if maps.Equal(starts, before) {
		return err
	}
	return cmp.Or(folder.Write(startsName(run, task, a.Number), func(w io.Writer) error { return json.NewEncoder(w).Encode(starts) }), err)
}

// extend copies what is new in one log, for as long as there is room.
func (k *Keeper) extend(ctx context.Context, folder *Folder, name string, a *job.Attempt, stream client.Stream, starts logStarts) (grown bool, err error) {
	var size, offset int64
	start, begun := starts[stream]
	if info, err := folder.root.Stat(name); err == nil && begun {
		size, offset = info.Size(), start+info.Size()
	}
	sandbox := k.Sandbox(a)
	for full := time.Since(k.failedAt[sandbox.AgentURL]) >= agentAway; full && size < maxLiveLog; grown = true {
		limited, cancel := context.WithTimeout(ctx, agentPatience)
		data, next, err := k.Logs.ReadLog(limited, sandbox, string(stream), offset, client.MaxLogChunk)
		cancel()
		if k.noteFailure(sandbox, err); len(data) == 0 {
			return grown, nil // Keep tells of an agent that stays away
		}
		if space, err := disk.Measure(folder.root.Name()); err != nil || space.Size > 0 && size > space.Free/shareOfFree {
			return grown, err
		}
		if size > 0 {
			err = folder.Append(name, data)
		} else if err = folder.Write(name, func(w io.Writer) error { _, err := w.Write(data); return err }); err == nil {
			starts[stream] = next - int64(len(data))
		}
		if err != nil {
			return grown, err
		}
		size, offset, full = size+int64(len(data)), next, len(data) >= client.MaxLogChunk/2
	}
	return grown, nil
}
