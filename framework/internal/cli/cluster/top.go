package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

func topCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show how busy each held GPU is, and which are held but idle",
		Long: `Show how busy each held GPU is, as its task's nvidia-smi reports. A GPU that has done
nothing for ten minutes is flagged as idle, and listed first.

On a terminal the list stays up to date until Ctrl-C. Elsewhere it is printed once.`,
		Example: "  tfmesos top\n  tfmesos top --once --idle",
		Args:    cobra.NoArgs,
	}
	once := cmd.Flags().Bool("once", false, "print the whole list once, even on a terminal")
	onlyIdle := cmd.Flags().Bool("idle", false, "list only the GPUs that are held but idle")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := c.GPUs(ctx)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		if !*once && !term.JSON() {
			if page := term.Screen.OpenPage(); page != nil {
				watchTop(ctx, page, c, *onlyIdle)
				return nil
			}
		}
		top := newGPUTop(list, *onlyIdle)
		return term.Print(top, func(w io.Writer) { top.print(w, len(top.GPUs)) })
	})
}

// watchTop redraws the page until Ctrl-C. It outlasts a server that goes away.
func watchTop(ctx context.Context, page *tty.Page, c *client.Client, onlyIdle bool) {
	ctx, stop := cmdutil.UntilSignal(ctx, syscall.SIGHUP)
	defer stop()
	defer page.Close()
	const otherLines = 5
	var top gpuTop
	for event, err := range c.Events(ctx, client.EventRequest{Topics: []client.Topic{client.GPUsTopic}}) {
		if ctx.Err() != nil {
			return
		} else if event.Kind == client.GPUsEvent {
			top = newGPUTop(event.GPUs, onlyIdle)
		}
		page.Draw(func(w io.Writer) {
			fmt.Fprintf(w, "%s  Ctrl-C quits\n", time.Now().Format(time.TimeOnly))
			if err != nil {
				fmt.Fprintln(w, tty.Red.On(w, cmdutil.Printable(err.Error())))
			} else {
				top.print(w, max(1, page.Height()-otherLines))
			}
		})
	}
}

// gpuTop is what top prints as JSON.
type gpuTop struct {
	Total int       `json:"total"`
	Held  int       `json:"held"`
	Idle  int       `json:"idle"`
	GPUs  []heldGPU `json:"gpus"`
}

type heldGPU struct {
	Host      string `json:"host"`
	Simulated bool   `json:"simulated"`
	client.GPU
}

func (g heldGPU) idleSeconds() int {
	if g.Use == nil || !g.Use.Idle {
		return 0
	}
	return g.Use.IdleSeconds
}

func newGPUTop(list client.GPUList, onlyIdle bool) gpuTop {
	top := gpuTop{GPUs: []heldGPU{}}
	for _, agent := range list.Agents {
		top.Total += len(agent.GPUs)
		for _, gpu := range agent.GPUs {
			if gpu.Job == "" {
				continue
			}
			held := heldGPU{agent.Host, agent.Simulated, gpu}
			if top.Held++; held.idleSeconds() > 0 {
				top.Idle++
			}
			if held.idleSeconds() > 0 || !onlyIdle {
				top.GPUs = append(top.GPUs, held)
			}
		}
	}
	slices.SortStableFunc(top.GPUs, func(a, b heldGPU) int { return cmp.Compare(b.idleSeconds(), a.idleSeconds()) })
	return top
}

func (t gpuTop) print(w io.Writer, most int) {
	fmt.Fprintf(w, "GPUs: %d, of which %d held and %d held but idle\n", t.Total, t.Held, t.Idle)
	if len(t.GPUs) == 0 {
		return
	}
	fmt.Fprintln(w)
	table := cmdutil.Table{{"HOST", "GPU", "JOB", "USE", "MEMORY (MiB)", "STATE"}}
	for _, g := range t.GPUs[:min(most, len(t.GPUs))] {
		use := cmp.Or(g.Use, &client.GPUUse{})
		name, job := gpu.MarkSimulated(tty.Cut(g.ID, len("GPU-12345678")+1), g.Simulated), g.Job
		if g.Owner != "" {
			job += " (" + g.Owner + ")"
		}
		table.Row(g.Host, name, job, gauge(use.Percent), orDash(use.MemoryUsedMiB)+"/"+orDash(use.MemoryTotalMiB), g.activity())
	}
	table.Print(w)
	if len(t.GPUs) > most {
		fmt.Fprintf(w, "and %d more, which --once lists\n", len(t.GPUs)-most)
	}
}

func (g heldGPU) activity() string {
	switch {
	case g.State != client.GPUHeld:
		return string(g.State)
	case g.Use == nil:
		return "no recent sample"
	case g.Use.Idle:
		return "idle for " + strings.TrimSuffix((time.Duration(g.Use.IdleSeconds)*time.Second).Truncate(time.Minute).String(), "0s")
	case g.Use.Percent == nil:
		return g.Use.Problem
	case *g.Use.Percent == 0:
		return "held"
	}
	return "busy"
}

func gauge(percent *int) string {
	if percent == nil {
		return "-"
	}
	tenths := min(max((*percent+9)/10, 0), 10)
	return fmt.Sprintf("%3d%% %s%s", *percent, strings.Repeat("#", tenths), strings.Repeat(".", 10-tenths))
}

func orDash(value *int64) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}
