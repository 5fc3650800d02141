package jobs

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// found is what a command's ids stand for.
type found struct {
	// Jobs has each job once, whether it was named or is in one of the Groups.
	client.JobList
	Groups []client.Group `json:"-"`
	// named has the ids of those that were named.
	named map[string]bool
}

// find takes each id for a job's, or else for a group's. One that ends in a slash is always a group's.
func find(ctx context.Context, c *client.Client, ids []string, options client.JobOptions) (found, error) {
	f, listed := found{named: map[string]bool{}}, map[string]bool{}
	for _, id := range ids {
		jobs, err := f.lookUp(ctx, c, id, options)
		if err != nil {
			return f, cmdutil.FromServer(err)
		}
		for _, job := range jobs {
			if !listed[job.ID] {
				listed[job.ID], f.Jobs = true, append(f.Jobs, job)
			}
		}
	}
	return f, nil
}

func (f *found) lookUp(ctx context.Context, c *client.Client, id string, options client.JobOptions) ([]client.Job, error) {
	var noJob error
	if !strings.HasSuffix(id, "/") {
		job, err := c.Job(ctx, id, options)
		if cmdutil.StatusOf(err) != http.StatusNotFound {
			f.named[job.ID] = true
			return []client.Job{job}, err
		}
		noJob = err
	}
	group, err := c.Group(ctx, id)
	switch {
	case err != nil && noJob != nil:
		return nil, noJob
	case err != nil:
		return nil, err
	case options != client.JobOptions{}:
		if _, err := c.Job(ctx, id, client.JobOptions{}); err == nil && noJob != nil {
			return nil, noJob // it is the run that is missing
		}
		mistake := fmt.Errorf("%s is a group, and each of its jobs has runs and experiments of its own; name one, such as %s", group.ID, group.Jobs[0].ID)
		return nil, cmdutil.ExitError{Code: cmdutil.ExitBadInput, Cause: mistake}
	}
	f.Groups = append(f.Groups, group)
	return group.Jobs, nil
}
