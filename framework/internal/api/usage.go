package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func (s *Server) getUsage(w http.ResponseWriter, r *http.Request) error {
	from, fromErr := timeParameter(r, "since")
	to, toErr := timeParameter(r, "until")
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	if now := time.Now(); to.IsZero() || to.After(now) {
		to = now
	}
	if from.After(to) {
		return failure(http.StatusBadRequest, "the period starts at %s, after its end at %s; give an earlier since",
			from.Format(time.RFC3339), to.Format(time.RFC3339))
	}
	return answer(s, w, func(sched *scheduler.Scheduler) (client.Usage, error) {
		return viewUsage(sched, from, to), nil
	})
}

func timeParameter(r *http.Request, name string) (time.Time, error) {
	text := r.URL.Query().Get(name)
	at, err := time.Parse(time.RFC3339, text)
	if text != "" && err != nil {
		return at, failure(http.StatusBadRequest, "%s is %.40q; give a time such as 2026-03-01T00:00:00Z", name, text)
	}
	return at, nil
}

// viewUsage narrows the period to that of which the records are whole.
func viewUsage(sched *scheduler.Scheduler, from, to time.Time) client.Usage {
	gaps := []string{}
	if pruned := sched.History().PrunedUntil; pruned.After(from) {
		if !from.IsZero() || pruned.After(to) {
			gaps = append(gaps, fmt.Sprintf("jobs that had ended by %s have been pruned, so no earlier time is counted", pruned.Format(time.RFC3339)))
		}
		from = slices.MinFunc([]time.Time{pruned, to}, time.Time.Compare)
	}
	usage := sched.Usage(from, to)
	byUser := map[scheduler.Account]int64{}
	for account, milliseconds := range usage.Milliseconds {
		account.JobID = ""
		byUser[account] += milliseconds
	}
	view := client.Usage{From: from, To: to, Gaps: gaps, Users: viewHours(byUser), Jobs: viewHours(usage.Milliseconds)}
	if from.IsZero() {
		view.From = cmp.Or(usage.First, to)
	}
	for _, id := range usage.Clipped {
		view.Gaps = append(view.Gaps, fmt.Sprintf("job %s restarts without limit, and only its latest attempts are kept", id))
	}
	return view
}

func viewHours(milliseconds map[scheduler.Account]int64) []client.GPUHours {
	rows := []client.GPUHours{}
	for account, held := range milliseconds {
		hours := float64(held) / float64(time.Hour.Milliseconds())
		rows = append(rows, client.GPUHours{Owner: account.Owner, Job: account.JobID, Simulated: account.Simulated, Hours: hours})
	}
	slices.SortFunc(rows, func(a, b client.GPUHours) int {
		return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Job, b.Job))
	})
	return rows
}
