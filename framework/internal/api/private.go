package api

import (
	"net/http"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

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
