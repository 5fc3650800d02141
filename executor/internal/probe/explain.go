package probe

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// explainShortfall says why the library lists fewer GPUs than the task was given.
func (c Check) explainShortfall(a answer, listed int) *pb.Outcome {
	lib := a.library()
	fact := fmt.Sprintf("%s lists %s where the task was given %d", lib.name, c.Allocation.Count(listed), len(c.Allocation.GPUs))
	// The simulated plugin works with any build, so what the log says of CUDA is beside the point.
	if sim := c.Allocation.Simulation; sim != nil && lib.source == sourceTensorFlow {
		if sim.Plugin == "" || !sim.HasCards {
			return cause.NoDriver.Because("%s, because the simulated driver, which stands for libcuda, is missing from %s; make sure that no volume or Docker parameter hides that folder.", fact, sim.DriverDir)
		}
		return cause.MissingGPU.Because("%s; use the TensorFlow that the simulated GPUs' plugin was built for (the job has %s), and let nothing change CUDA_VISIBLE_DEVICES.", fact, a.Version)
	}
	if listed == 0 && a.CUDA != nil && !*a.CUDA {
		return cause.CPUOnlyBuild.Because("%s, because this %s (%s) is a CPU-only build; use a GPU build, such as %s.", fact, lib.name, a.Version, lib.gpuImages)
	}
	if listed == 0 && a.Platforms != "" {
		return cause.MissingGPU.Because("%s, because its platforms are set to %q; remove JAX_PLATFORMS and JAX_PLATFORM_NAME from the job's env and its image.", fact, a.Platforms)
	}
	return cmp.Or(c.diagnose(a, fact, a.log), c.diagnoseGPU(a, fact, c.givenGPUs()),
		cause.MissingGPU.Because("%s, and its log names no known cause; read that log, and run nvidia-smi in the same image on the agent.", fact))
}

// explainLimit says that the script ran out of memory or time during an activity, or returns nil.
func (c Check) explainLimit(a answer, activity string) *pb.Outcome {
	memory := report.Memory(c.Launch.GetMemMib())
	switch warning := kernelWarning(a.log); {
	case a.exit.OOM.Ours(c.Launch.GetContainer()), strings.HasPrefix(a.Error, "MemoryError"):
		return cause.CheckOutOfMemory.Because("The task ran out of memory while %s; raise %s, to 1024 at the least.", activity, memory)
	case a.exit.Stopped && warning != "":
		return cause.GPUUnsupported.Because("The device check was still %s after %v, probably compiling kernels, since %s warned %q; raise tfmesos.checkTimeout, or %s.",
			activity, c.timeout(), a.library().name, warning, useOtherBuild)
	case a.exit.Stopped:
		return cause.CheckTimeout.Because("The device check was still %s after %v; raise tfmesos.checkTimeout, \"cpus\" or %s, or look for a hung %s.",
			activity, c.timeout(), memory, c.Allocation.Noun())
	}
	return nil
}

// explainSilence says why the script gave no list.
func (c Check) explainSilence(a answer) *pb.Outcome {
	lib := a.library()
	activity := "importing " + lib.name
	if a.Imported {
		activity = "listing " + lib.name + "'s devices"
	}
	if limit := c.explainLimit(a, activity); limit != nil {
		return limit
	}
	if a.neverRan() {
		return cause.BadPython.Because("The interpreter %q does not start (%s); correct tfmesos.python, or remove it to use the command's own.",
			a.command(), a.startFailure())
	}

	code, fact := cause.CheckCrashed, fmt.Sprintf("Python %s while %s", a.exit, activity)
	switch {
	case a.Error != "" && a.Imported:
		fact = fmt.Sprintf("%s fails to list its devices (%s)", lib.name, gist(a.Error))
	case a.Error != "":
		code, fact = cause.ImportFailed, fmt.Sprintf("%s fails to import (%s)", lib.name, gist(a.Error))
	case a.exit.Signal == syscall.SIGILL:
		return code.Because("%s; use a build that needs no instructions, such as AVX, which the agent's CPU lacks.", fact)
	case a.exit.SIGKILLed():
		return c.explainKill(fact)
	}
	if sim := c.Allocation.Simulation; sim != nil && sim.Plugin != "" && strings.Contains(a.Error+a.log, sim.Plugin) {
		return code.Because("%s; use the TensorFlow that the simulated GPUs' plugin was built for.", fact)
	}
	found := c.diagnose(a, fact, a.finalError())
	if found == nil && a.Imported { // listing makes a context on each GPU
		found = c.diagnoseGPU(a, fact, c.givenGPUs())
	}
	return cmp.Or(found, code.Because("%s; repair the %s installation that the job uses, starting from its log.", fact, lib.name))
}

// explainKill completes the fact of a SIGKILL that did not come from the check.
func (c Check) explainKill(fact string) *pb.Outcome {
	return cause.CheckCrashed.Because("%s, possibly for lack of memory; raise %s, and read the agent's kernel log.", fact, report.Memory(c.Launch.GetMemMib()))
}

// finalError returns the exception, or else the last line before a crash. The log before them is full of harmless warnings.
func (a answer) finalError() string { return cmp.Or(a.Error, lastLine(a.log)) }

// givenGPUs names the task's GPUs, for a failure that does not say which of them it was on.
func (c Check) givenGPUs() string {
	return cmp.Or(shorten(strings.Join(c.Allocation.IDs(), " or ")), "a "+c.Allocation.Noun())
}

// startFailure says how an interpreter failed to run the script.
func (a answer) startFailure() string {
	if a.startErr != nil {
		return a.startErr.Error()
	}
	if line := lastLine(a.log); line != "" {
		return fmt.Sprintf("it %s: %s", a.exit, shorten(line))
	}
	return "it " + a.exit.String()
}

// gist returns the line of an exception that says the most. TensorFlow wraps a
// failed import in a traceback of its own, followed by general advice.
func gist(exception string) string {
	best := lastLine(exception)
	for line := range strings.Lines(exception) {
		if name, _, ok := strings.Cut(line, ": "); ok && !strings.Contains(name, " ") && strings.HasSuffix(name, "Error") {
			best = line
		} else if root, ok := strings.CutPrefix(strings.TrimSpace(line), "(0) "); ok { // after "2 root error(s) found."
			best = root
		}
	}
	return shorten(strings.TrimRight(best, ". \r\n"))
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// shorten leaves room in a reason for the fix that follows a quotation.
func shorten(line string) string {
	const most = 300
	if runes := []rune(line); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return line
}
