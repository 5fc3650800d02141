package follow

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// printEndpoints lists where each running task answers, and whether it is healthy.
func printEndpoints(w io.Writer, jobs []client.Job) {
	table := cmdutil.Table{{"JOB", "TASK", "HEALTH", "IP", "PORT", "ADDRESS"}}
	for _, job := range jobs {
		for _, task := range job.Tasks {
			if task.State != client.TaskRunning || task.IP == "" {
				continue
			}
			cells := []string{job.ID, TaskName(task), healthWord(task.Healthy), task.IP}
			if len(task.Endpoints) == 0 {
				table.Row(append(cells, "-", "-")...)
			}
			for i, e := range task.Endpoints {
				table.Row(append(cells, cmp.Or(e.Name, fmt.Sprint(i)), endpointAddress(e))...)
				cells = make([]string, len(cells))
			}
		}
	}
	if len(table) > 1 {
		fmt.Fprintln(w)
		table.Print(w)
	}
}

func healthWord(healthy *bool) string {
	switch {
	case healthy == nil:
		return "-"
	case *healthy:
		return "healthy"
	}
	return "unhealthy"
}

// endpointAddress also names the container's port that a host port leads to, as docker ps does.
func endpointAddress(e client.Endpoint) string {
	switch {
	case e.ContainerPort == 0:
		return e.Address
	case e.HostPort == 0:
		return e.Address + "/" + e.Protocol
	}
	return fmt.Sprintf("%s -> %d/%s", e.Address, e.ContainerPort, e.Protocol)
}

// listening says where a task that has just started can be reached. The one port that
// a job gets without asking is left out, since a training job never opens it.
func listening(attempt client.Attempt) string {
	var ports []string
	for _, e := range attempt.Endpoints {
		if e.Name != "default" || e.ContainerPort != 0 {
			ports = append(ports, strings.TrimSpace(e.Name+" "+endpointAddress(e)))
		}
	}
	return strings.Join(ports, ", ")
}
