package jobfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

const (
	never              = "never"
	defaultRetries     = 3
	defaultLostRetries = 5
)

var (
	defaultBackoff = job.Backoff{Seconds: 1, Factor: 1.15, MaxSeconds: 300}

	retriesRange     = doc.Range{Min: job.Unlimited, Max: 1e6, Fix: `give the number of times to run again, such as 3, or "unlimited"`}
	lostRetriesRange = doc.Range{Max: 1000, Fix: "give the number of times to run a lost task again, or 0 for never"}
	delayRange       = doc.Range{Max: task.TimeoutRange.Max, Fix: "give the seconds to wait before a restart, such as 10"}
	factorRange      = doc.Range{Min: 1, Max: 1000, Fix: "give how many times longer each wait is than the last, such as 2"}
)

// readRestart reads when a job runs again, and when it is stopped.
func readRestart(app, extension *doc.Fields, spec *job.Spec) {
	saysNever, lostRetries := extension.Get("restart").Is(never), defaultLostRetries
	if saysNever { // a command that must not run twice must not after a loss either
		lostRetries = 0
	}
	spec.LostRetries = extension.Get("lostRetries").Int(lostRetries, lostRetriesRange)
	spec.AtMostOnce = saysNever && spec.LostRetries == 0
	spec.TimeoutSeconds = extension.Get("timeout").Seconds(0, task.TimeoutRange)
	idle := extension.Get("idleTimeout")
	spec.IdleTimeoutSeconds = idle.Seconds(0, task.TimeoutRange)
	if spec.IdleTimeoutSeconds > 0 && !task.HasGPUs(spec.Roles) {
		idle.Ignore(`ignored, since it watches the job's GPUs and the job has none; "timeout" limits any job`)
	}

	retries := extension.Get("retries")
	wantsRetries, policy := retries.Given() && !retries.Is("0"), never
	if wantsRetries {
		policy = string(job.RestartOnFailure)
	}
	policy = extension.Get("restart").Choice(policy, never, string(job.RestartOnFailure), string(job.RestartAlways))
	if policy == never {
		if wantsRetries {
			retries.Ignore(`ignored, since "restart" is "never"`)
		}
		if slices.ContainsFunc(spec.Roles, func(role job.Role) bool { return len(role.HealthChecks) > 0 }) {
			spec.Backoff = readBackoff(app) // for the replacement of an unhealthy task
		} else {
			readDelays(app) // a value of the wrong type is refused even so
			keys.IgnoredWithoutRestart.Warn(app)
		}
		return
	}

	spec.Restart, spec.Retries = job.Restart(policy), defaultRetries
	if spec.Restart == job.RestartAlways || retries.Is("unlimited") {
		spec.Retries = job.Unlimited
	}
	if !retries.Is("unlimited") {
		spec.Retries = retries.Int(spec.Retries, retriesRange)
	}
	spec.Backoff = readBackoff(app)
}

func readDelays(app *doc.Fields) job.Backoff {
	return job.Backoff{
		Seconds:    app.Get("backoffSeconds").Float(defaultBackoff.Seconds, delayRange),
		Factor:     app.Get("backoffFactor").Float(defaultBackoff.Factor, factorRange),
		MaxSeconds: app.Get("maxLaunchDelaySeconds").Float(defaultBackoff.MaxSeconds, delayRange),
	}
}

func readBackoff(app *doc.Fields) job.Backoff {
	backoff := readDelays(app)
	if first := app.Peek("backoffSeconds"); first.Given() && backoff.Seconds > backoff.MaxSeconds {
		first.Warn(`is more than "maxLaunchDelaySeconds", which caps every wait; raise that too`)
	}
	return backoff
}

const retryOnExample = `[75, "128-255"]`

// readAttempts reads what applies to each attempt. The spec's Restart must be set.
func readAttempts(extension *doc.Fields, spec *job.Spec) {
	spec.AttemptTimeoutSeconds = extension.Get("attemptTimeout").Seconds(0, task.TimeoutRange)
	spec.BatchVariables = extension.Get("batchVariables").Bool(false)
	retryOn := extension.Get("retryOn")
	if codes := readExitCodes(retryOn); spec.Restart != job.RestartNever {
		spec.RetryOn = codes
	} else if codes != nil {
		retryOn.Ignore(`ignored, since the job has no "retries"`)
	}
}

// readExitCodes returns the codes in a list of numbers and ranges, in order.
func readExitCodes(v doc.Value) []int {
	var listed [job.MaxExitCode + 1]bool
	for _, item := range v.Items(retryOnExample) {
		text, ok := item.Text()
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		code := func(text string) int {
			n, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), ".0")) // 0 is no failure's
			return n
		}
		if first, last := code(from), code(to); first >= 1 && first <= last && last <= job.MaxExitCode {
			copy(listed[first:], slices.Repeat([]bool{true}, last-first+1))
		} else if ok {
			item.Refuse(item.Describe()+" is not an exit code from 1 to 255, or a range of them", "write the list like "+retryOnExample)
		}
	}
	var codes []int
	for code, isListed := range listed {
		if isListed {
			codes = append(codes, code)
		}
	}
	return codes
}
