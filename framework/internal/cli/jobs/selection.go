package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

// selection is the flags by which a command chooses jobs.
type selection struct {
	cmd          *cobra.Command
	owner, group string
	mine         bool
	states       []string
	labels       []string
}

var selectionFlags = []string{"owner", "mine", "state", "group", "label"}

func addSelectionFlags(cmd *cobra.Command) *selection {
	s, flags := &selection{cmd: cmd}, cmd.Flags()
	flags.StringVar(&s.owner, "owner", "", "only the jobs of this `USER`")
	flags.BoolVar(&s.mine, "mine", false, "only your own jobs")
	flags.StringSliceVar(&s.states, "state", nil, "only jobs in one of these `STATES`: queued, running, succeeded, failed, killed, waiting or deferred")
	flags.StringVar(&s.group, "group", "", "only the jobs under this `ID`")
	flags.StringArrayVar(&s.labels, "label", nil, "only jobs with this label, as `KEY=VALUE` or KEY; repeat it to ask for several")
	return s
}

func (s *selection) given() bool {
	return s.mine || slices.ContainsFunc(selectionFlags, func(name string) bool { return name != "mine" && s.cmd.Flags().Changed(name) })
}

// filter refuses an empty value, since a script's unset variable would otherwise select every job.
func (s *selection) filter() (client.JobFilter, error) {
	for _, flag := range []struct {
		name   string
		values []string
	}{{"owner", []string{s.owner}}, {"group", []string{strings.Trim(s.group, "/")}}, {"state", s.states}, {"label", s.labels}} {
		if s.cmd.Flags().Changed(flag.name) && (len(flag.values) == 0 || slices.Contains(flag.values, "")) {
			return client.JobFilter{}, fmt.Errorf("--%s is empty; give a value, or leave it out", flag.name)
		}
	}
	if s.mine && s.owner != "" {
		return client.JobFilter{}, errors.New("--mine and --owner each name a user; leave one out")
	}
	states := strings.ToLower(strings.ReplaceAll(strings.Join(s.states, ","), " ", ""))
	return client.JobFilter{Owner: s.owner, Mine: s.mine, Group: s.group, State: client.JobState(states), Labels: s.labels, Limit: client.AllJobs}, nil
}

// bulk is a command that changes the jobs which its ids and its selection flags choose.
type bulk struct {
	*selection
	term        *cmdutil.Terminal
	yes, dryRun bool
	// verb is the command's name, and doing its form in "killing 3 jobs".
	verb, doing string
	// applies reports whether there is anything to do for a live job. One that is named by its own id is sent to the server in any case.
	applies func(client.JobRow) bool
}

func newBulk(cmd *cobra.Command, term *cmdutil.Terminal, doing string, applies func(client.JobRow) bool) *bulk {
	b := &bulk{selection: addSelectionFlags(cmd), term: term, verb: cmd.Name(), doing: doing, applies: applies}
	cmd.Flags().BoolVar(&b.dryRun, "dry-run", false, "list the jobs, and change none")
	cmd.Flags().BoolVarP(&b.yes, "yes", "y", false, fmt.Sprintf("do not ask first, as it does on a terminal from %d jobs on", manyJobs))
	cmd.Args = func(cmd *cobra.Command, ids []string) error {
		if b.given() {
			return nil
		}
		return cmdutil.Needs("one or more ids of jobs or groups, or a selection such as --mine", -1)(cmd, ids)
	}
	return b
}

const manyJobs = 10

// chosen is the jobs that a command is to change.
type chosen struct {
	refs []client.JobRef
	// allNamed is set if each was named by its own id.
	allNamed bool
}

// choose returns the jobs, after it has said how many they are. With none, or in a dry run, it prints the command's result and returns none.
func (b *bulk) choose(ctx context.Context, c *client.Client, ids []string) (chosen, error) {
	// A misspelt id changes nothing, rather than some jobs.
	f, err := find(ctx, c, ids, client.JobOptions{})
	if err != nil {
		return chosen{}, err
	}
	rows, err := b.rows(ctx, c, f)
	if err != nil {
		return chosen{}, err
	}
	jobs, list := chosen{allNamed: !b.given()}, client.JobList{Jobs: []client.Job{}}
	for _, row := range rows {
		if named := f.named[row.ID] && !b.given(); named || !row.State.Ended() && b.applies(row) {
			jobs.refs, jobs.allNamed = append(jobs.refs, client.JobRef{ID: row.ID, Run: row.Run}), jobs.allNamed && named
			list.Jobs = append(list.Jobs, client.Job{ID: row.ID, Run: row.Run, State: row.State, Starting: row.Starting, Reason: row.Reason, Owner: row.Owner, Tasks: []client.Task{}})
		}
	}

	count := cmdutil.Counted(len(jobs.refs), "job")
	switch {
	case len(jobs.refs) == 0 && !b.given() && !slices.ContainsFunc(rows, func(row client.JobRow) bool { return !row.State.Ended() }):
		b.term.Say("every job of %s has ended already", strings.Join(ids, ", "))
	case len(jobs.refs) == 0:
		b.term.Say("there is no job to %s among those selected", b.verb)
	case b.dryRun:
		b.term.Say("this would %s %s", b.verb, count)
	case len(jobs.refs) >= manyJobs && !jobs.allNamed && !b.yes && !b.term.Confirm(fmt.Sprintf("%s %s?", b.verb, count)):
		return chosen{}, errors.New("nothing was changed; --dry-run lists the jobs")
	case len(jobs.refs) > 1 && !jobs.allNamed:
		b.term.Say("%s %s", b.doing, count)
		fallthrough
	default:
		return jobs, nil
	}
	return chosen{}, follow.PrintHeadlines(b.term, list)
}

// rows returns the jobs that were found, or those among them that the flags select, the oldest first.
// With no id, owner or group, a user who is no admin selects among their own jobs, as with Slurm's scancel.
func (b *bulk) rows(ctx context.Context, c *client.Client, f found) (rows []client.JobRow, _ error) {
	if !b.given() {
		for _, job := range f.Jobs {
			row := client.JobRow{ID: job.ID, Run: job.Run, State: job.State, Starting: job.Starting, Reason: job.Reason, Owner: job.Owner, Deferred: job.Deferred, Tasks: map[client.TaskState]int{}}
			for _, task := range job.Tasks {
				row.Tasks[task.State]++
			}
			rows = append(rows, row)
		}
		return rows, nil
	}
	filter, err := b.filter()
	if err != nil {
		return nil, err
	}
	session, err := c.Session(ctx)
	if err != nil {
		return nil, cmdutil.FromServer(err)
	}
	filter.Mine = filter.Mine || session.Role != "admin" && len(f.Jobs) == 0 && filter.Owner == "" && filter.Group == ""
	page, err := c.JobPage(ctx, filter)
	if err != nil {
		return nil, cmdutil.FromServer(err)
	}
	listed := map[string]bool{}
	for _, job := range f.Jobs {
		listed[job.ID] = true
	}
	slices.SortStableFunc(page.Jobs, func(a, b client.JobRow) int { return a.SubmittedAt.Compare(b.SubmittedAt) })
	return slices.DeleteFunc(page.Jobs, func(row client.JobRow) bool { return len(listed) > 0 && !listed[row.ID] }), nil
}
