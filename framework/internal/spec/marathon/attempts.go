package marathon

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
)

const retryOnExample = `[75, "128-255"]`

// readAttempts reads what holds for each attempt. The spec's Restart must be set.
func readAttempts(extension *doc.Fields, spec *job.Spec) {
	spec.AttemptTimeoutSeconds = extension.Get("attemptTimeout").Seconds(0, timeoutRange)
	spec.BatchVariables = extension.Get("batchVariables").Bool(false)
	retryOn := extension.Get("retryOn")
	if codes := readExitCodes(retryOn); spec.Restart != job.RestartNever {
		spec.RetryOn = codes
	} else if codes != nil {
		retryOn.Warn(`ignored, since the job has no "retries"`)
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
