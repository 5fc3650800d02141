package follow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

// column is a metric or a parameter of a sweep.
type column struct {
	name   string
	metric bool
	// best is set for min:NAME and max:NAME, and largest for the second.
	best    func(client.Experiment) any
	largest bool
}

// findColumn takes a metric's name, a parameter's, either as metrics.NAME or params.NAME, or a metric's after min: or max:.
func findColumn(job client.Job, name string) (column, bool) {
	metrics := sheet.MetricNames(job)
	for _, c := range []column{{name: name, metric: true}, {name: name}, {name: strings.TrimPrefix(name, "metrics."), metric: true}, {name: strings.TrimPrefix(name, "params.")}} {
		if c.metric && slices.Contains(metrics, c.name) || !c.metric && slices.Contains(job.Parameters, c.name) {
			return c, true
		}
	}
	best, largest := sheet.Best(name)
	return column{name, true, best, largest}, best != nil && slices.ContainsFunc(job.Experiments, func(e client.Experiment) bool { return best(e) != nil })
}

func (c column) of(e client.Experiment) any {
	if c.best != nil {
		return c.best(e)
	} else if c.metric {
		return e.Metrics[c.name]
	}
	return sheet.Param(e, c.name)
}

// Rank returns the jobs with their experiments in order. Those without a number come last.
func (p *Printer) Rank(jobs []client.Job) []client.Job {
	name, descending := strings.CutPrefix(p.sortBy, "-")
	jobs = slices.Clone(jobs)
	for i, job := range jobs {
		if name == "" || job.Experiments == nil {
			continue
		}
		by, found := findColumn(job, name)
		if !found && len(sheet.MetricNames(job)) == 0 && !job.State.Ended() {
			p.Say("note: %s is not ranked, since no experiment has reported a metric yet", job.ID)
			continue
		} else if !found {
			p.Say("warning: no experiment of %s has %q to sort by; there are: %s", job.ID, name, strings.Join(append(sheet.MetricNames(job), job.Parameters...), ", "))
			continue
		}
		jobs[i].Experiments = slices.Clone(job.Experiments)
		sheet.Sort(jobs[i].Experiments, by.of, descending != by.largest)
		if by.metric && slices.Contains(job.Parameters, name) {
			p.Say("note: %s is ranked by the metric %s; for the parameter, give --sort params.%[2]s", job.ID, name)
		}
		if by.metric {
			p.explainRanking(jobs[i], by)
		}
	}
	return jobs
}

// explainRanking points out the experiments whose place could mislead. A metric that is text throughout needs no word.
func (p *Printer) explainRanking(job client.Job, by column) {
	best := job.Experiments[0]
	if !sheet.IsNumber(by.of(best)) {
		return
	}
	if best.State == client.Failed || best.State == client.Killed {
		p.Say("note: #%d of %s is ranked first, but it ended %s", best.Index, job.ID, best.State)
	}
	const most = 5
	var last []string
	for _, e := range job.Experiments {
		if value := by.of(e); value != nil && !sheet.IsNumber(value) {
			last = append(last, fmt.Sprintf("#%d (%s)", e.Index, sheet.Text(value)))
		} else if value == nil && e.State == client.Succeeded {
			last = append(last, fmt.Sprintf("#%d (none)", e.Index))
		}
	}
	if len(last) > most {
		last = append(last[:most], fmt.Sprintf("and %d more", len(last)-most))
	}
	if len(last) > 0 && by.best != nil {
		p.Say("note: in %s, ranked last because %s has never been a number: %s", job.ID, by.name[len("min:"):], strings.Join(last, ", "))
	} else if len(last) > 0 {
		p.Say("note: in %s, ranked last because the last value of %s is no number: %s", job.ID, by.name, strings.Join(last, ", "))
	}
}

// WithBest gives a sweep a column for the best values, if it is ranked by them.
func (p *Printer) WithBest(job client.Job) client.Job {
	return sheet.WithBest(job, strings.TrimPrefix(p.sortBy, "-"))
}
