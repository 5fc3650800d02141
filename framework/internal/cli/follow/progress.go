package follow

import (
	"fmt"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
)

// describeProgress returns the line at the bottom of a terminal. It puts the most useful first, since a narrow terminal cuts the line.
func describeProgress(jobs []client.Job, elapsed time.Duration) string {
	var last client.Job
	var tasks []client.Task
	states := map[string]int{}
	for _, last = range jobs {
		states[StateWord(last.State, last.Starting)]++
		tasks = append(tasks, last.Tasks...)
	}
	parts := []string{"jobs: " + tally(states)}
	if len(jobs) == 1 {
		parts[0] = last.ID + " " + StateWord(last.State, last.Starting)
	}

	clear(states)
	if len(jobs) == 1 && last.Experiments != nil {
		for _, experiment := range last.Experiments {
			states[StateWord(experiment.State, experiment.Starting)]++
		}
		parts = append(parts, "experiments: "+tally(states))
	} else if len(tasks) > len(jobs) {
		for _, task := range tasks {
			states[string(task.State)]++
		}
		parts = append(parts, "tasks: "+tally(states))
	}
	if use := meanUse(tasks); use != "" {
		parts = append(parts, use)
	}
	if len(jobs) == 1 && last.Reason != "" && (last.Experiments == nil || last.State == client.Queued) {
		parts = append(parts, last.Reason)
	}
	seconds := int(elapsed.Seconds())
	return fmt.Sprintf("[%d:%02d] %s", seconds/60, seconds%60, strings.Join(parts, " | "))
}

// tally counts the states of jobs, experiments or tasks, the furthest along first.
func tally(states map[string]int) string {
	var counts []string
	for _, state := range strings.Fields("succeeded finished failed lost killed unreachable running starting staging queued") {
		if states[state] > 0 {
			counts = append(counts, fmt.Sprint(states[state], " ", state))
		}
	}
	return strings.Join(counts, ", ")
}

// meanUse says how busy the tasks' GPUs are, or returns "" if that is not known of any.
func meanUse(tasks []client.Task) string {
	sum, count, label := 0, 0, "GPU use"
	for _, task := range tasks {
		for _, use := range task.Use {
			if use.Percent != nil {
				sum, count = sum+*use.Percent, count+1
			}
			if task.Simulated {
				label = "simulated GPU use"
			}
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%s %d%%", label, sum/count)
}
