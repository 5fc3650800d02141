package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plant = flag.Bool("plant", false, "build the simulation with each planted bug, and expect it to be caught")

// A planted bug is code put after a line of the real source, in an overlay that only its own build sees.
var plantedBugs = []struct {
	name, pkg, after, code string
	breaks                 Invariant
}{
	{
		"acknowledge before storing", "engine", "effects = s.Flush()",
		"for _, call := range effects.Calls { if _, is := call.(msg.Acknowledge); is { send([]msg.Call{call}) } }", StoreThenAct,
	},
	{
		"free a GPU on UNREACHABLE", "scheduler/lifecycle", "func (l *Lifecycle) advance(a *state.Attempt, t *timers, status msg.Status) {",
		"if status.State == job.TaskUnreachable { a.Close(); return }", OneHolder,
	},
	{
		"skip reconciliation", "scheduler/driver", "func (d *Driver) Send(call msg.Call) {",
		"if _, is := call.(msg.Reconcile); is { return }", WorkEnds,
	},
	{
		"start a gang before all have passed their check", "scheduler/lifecycle", "func (l *Lifecycle) startGang(r *state.Run) {",
		"for _, task := range r.Tasks { if task.State == job.TaskStarting { l.driver.Send(msg.Start{TaskRef: r.Last(task).Ref()}) } }", WholeGangs,
	},
	{
		"leave a kill unstored", "scheduler/lifecycle", "func (l *Lifecycle) Kill(jobIDs []string) {",
		"for _, id := range jobIDs { if sub := l.state.Latest(id); sub.Live > 0 { " +
			"defer l.stopTasks(l.state.Run(sub.Runs[0].ID)); sub.Runs[0].KillRequested = true } }", RunsSurvive,
	},
	{
		"forget to name a dependency", "scheduler", "func whyBlocked(r *state.Run) string {",
		"if r.WaitsFor() != nil && len(r.Tasks) > 0 { return \"\" }", Reasons,
	},
	{
		"give a retry the latest input", "scheduler/lifecycle", "var theirs job.Input",
		"if latest := b.newest(id); latest != nil && len(parts[0][0].Spec.Pinned) == 0 { return slices.Repeat([]job.Input{latest.AsInput()}, len(parts)), nil }", SameInputs,
	},
	{
		"show a reader the experiments that were added later", "scheduler/state", "func (part *subset) dir() string {",
		"if !part.alone && part.experiments[len(part.experiments)-1] == len(part.experiments)-1 { return part.of.OutputDir() }", SameInputs,
	},
	{
		"prune the inputs of a service", "scheduler/state", "keepInputs := func(r *Run) {",
		"if r != nil && r.Service != nil && r.Result != nil { return }", InputsKept,
	},
	{
		"serve the oldest submission first", "scheduler/queue", "func userOrder(a, b *user) int {",
		"if a.cursors[0].priority == b.cursors[0].priority { return state.BySeq(a.cursors[0].Run, b.cursors[0].Run) }", FairOrder,
	},
	{
		"forget past use at a restart", "sharing", "func (a *Account) Replay(amount Amount, permanent bool, from, to time.Time) {",
		"defer func() { a.past = 0 }()", FairOrder,
	},
	{
		"prune attempts whose use is not stored", "scheduler/state", "func (s *State) dropRun(r *Run) {",
		"defer func(due bool) { s.pastUseDue = due }(s.pastUseDue)", TrueUse,
	},
	{
		"launch a deferred job after a restart", "scheduler/queue", "for _, r := range s.LiveRuns() {",
		"if r.Deferred { r.Deferred = false; q.Join(r); r.Deferred = true }", Changes,
	},
	{
		"preempt all that may be on an agent", "scheduler/plan", "slices.SortStableFunc(victims, m.spareFirst)",
		"if !used[leaving].Covers(lack) || lack.GPUs > 0 { return victims }", Preemption,
	},
}

// overlay writes the description that go build -overlay takes.
func overlay(t *testing.T, pkg, after, code string) string {
	files, err := filepath.Glob(filepath.Join("..", pkg, "*.go"))
	require.NoError(t, err)
	replaced := map[string]string{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		if strings.HasSuffix(file, "_test.go") || !strings.Contains(string(source), after) {
			continue
		}
		replaced[file] = filepath.Join(t.TempDir(), "planted.go")
		require.NoError(t, os.WriteFile(replaced[file], []byte(strings.Replace(string(source), after, after+"\n"+code, 1)), 0o644))
	}
	require.Len(t, replaced, 1, "one file of package %s must have the line %q; if it has changed, change it here too", pkg, after)

	description, err := json.Marshal(map[string]any{"Replace": replaced})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(path, description, 0o644))
	return path
}

// Without -plant, this only checks that each bug still has its place in the source.
func TestPlantedBugs(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			path := overlay(t, bug.pkg, bug.after, bug.code)
			if !*plant {
				return
			}
			out, err := exec.Command("go", "test", "-overlay", path, "-vet=off", "-ldflags=-s -w", "-run", "^TestSeeds$", ".",
				"-seeds", "2000", "-breaks", string(bug.breaks)).CombinedOutput()
			require.Error(t, err, "the bug was not caught")
			caught := regexp.MustCompile(`seed \d+: .* not true that ` + string(bug.breaks) + `: .*`).Find(out)
			require.NotNil(t, caught, "it should no longer be true that %s:\n%s", bug.breaks, out)
			t.Logf("caught by %s", caught)
		})
	}
}
