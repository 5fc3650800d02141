package api

import (
	"net/http"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

func whoami(w http.ResponseWriter, r *http.Request) error {
	who := auth.From(r.Context())
	view := client.Identity{User: who.User, Role: string(who.Role)}
	if who.RunAs != nil {
		view.RunAs = who.RunAs.IDs
	}
	writeJSON(w, http.StatusOK, view)
	return nil
}

// withoutOthersLogs removes the end of standard error from the jobs whose logs the sender may not read.
func withoutOthersLogs(r *http.Request, jobs []client.Job) []client.Job {
	who := auth.From(r.Context())
	for _, job := range jobs {
		if who.Owns(job.Owner) {
			continue
		}
		for i := range job.Tasks {
			task := &job.Tasks[i]
			task.Message = ""
			for j := range task.Earlier {
				task.Earlier[j].Message = ""
			}
		}
	}
	return jobs
}
