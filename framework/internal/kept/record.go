package kept

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

// RecordFile has the job as tfmesos status --output json prints it.
const RecordFile = "result.json"

// WriteRecord writes the RecordFile, and for a sweep the table of its experiments.
func (f *Folder) WriteRecord(job client.Job) error {
	if job.Experiments != nil {
		if err := f.Write("experiments.csv", func(w io.Writer) error { return sheet.WriteExperiments(w, job) }); err != nil {
			return err
		}
	}
	return f.Write(RecordFile, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(client.JobList{Jobs: []client.Job{job}})
	})
}

// LogName names one stream of an attempt at a task. Experiment is nil outside a sweep.
func LogName(experiment *int, role string, index, attempt int, stream client.Stream) string {
	name := fmt.Sprintf("%s-%d.%d.%s", role, index, attempt, stream)
	if experiment != nil {
		return fmt.Sprintf("%d.%s", *experiment, name)
	}
	return name
}
