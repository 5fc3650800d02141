package aws

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	ruleExample = `{"onExitCode": "137", "action": "RETRY"}`
	maxRules    = 5
)

var attemptsRange = doc.Range{Min: 1, Max: 1000, Fix: "give the number of attempts in all, such as 3"}

// ending is how Batch reports the end of an attempt, or a rule's patterns for that.
type ending struct{ exitCode, reason, statusReason string }

var hostLost = ending{statusReason: "Host EC2 (instance i-0) terminated."}

// exited takes 137, which is SIGKILL, for a lack of memory.
func exited(code int) ending {
	e := ending{exitCode: strconv.Itoa(code), statusReason: "Essential container in task exited"}
	if code == 137 {
		e.reason = "OutOfMemoryError: Container killed due to memory usage"
	}
	return e
}

type rule struct {
	at doc.Value
	ending
	retry, applies bool
}

func matches(pattern, value string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == "" || pattern == value || open && strings.HasPrefix(value, prefix)
}

// retries follows the first rule that matches. With none, Batch tries again.
func retries(rules []*rule, e ending) bool {
	for _, r := range rules {
		if matches(r.exitCode, e.exitCode) && matches(r.reason, e.reason) && matches(r.statusReason, e.statusReason) {
			r.applies = true
			return r.retry
		}
	}
	return true
}

// readRetries evaluates the rules for a lost machine and for each exit code, and writes the results as tfmesos's retry keys.
// It reports whether a job can have a second attempt.
func readRetries(v doc.Value, extension *doc.Node) bool {
	f, _ := v.Fields(`{"attempts": 3}`, nil)
	defer f.Close()
	attempts, list := f.Get("attempts"), f.Get("evaluateOnExit")
	var rules []*rule
	each(list, ruleExample, func(f *doc.Fields) {
		r := &rule{at: f.Value, ending: ending{text(f, "onExitCode"), text(f, "onReason"), text(f, "onStatusReason")}}
		r.retry = required(f, "action", "give RETRY or EXIT") && f.Peek("action").Choice("EXIT", "RETRY", "EXIT") == "RETRY"
		rules = append(rules, r)
	})
	if len(rules) > maxRules {
		list.Refuse(fmt.Sprintf("there are %d rules, and Batch takes %d", len(rules), maxRules), "remove some")
		return false
	}
	if !attempts.Given() {
		warnIgnored(f, []ignored{{"evaluateOnExit", "without attempts, a program that fails does not run again", nil}})
		return false
	}
	again, lost := attempts.Int(1, attemptsRange)-1, 0
	if retries(rules, hostLost) {
		lost = again
	}
	codes := retriedCodes(list, rules)
	afterExit := again > 0 && len(codes) > 0
	if afterExit || lost > 0 {
		extension.Add("lostRetries", attempts.NewNumber(float64(lost)))
	}
	if afterExit {
		extension.Add("retries", attempts.NewNumber(float64(again)))
		if codes[0].Text != fmt.Sprintf("1-%d", job.MaxExitCode) {
			extension.Add("retryOn", list.NewList(codes...))
		}
	}
	for _, r := range rules {
		if !r.applies {
			r.at.Warn("ignored; the rules are asked only about an exit code, a lack of memory and a lost machine, and this one decides none of those")
		}
	}
	return afterExit || lost > 0
}

// retriedCodes returns numbers, and ranges such as "2-9".
func retriedCodes(at doc.Value, rules []*rule) []*doc.Node {
	var codes []*doc.Node
	for code := 1; code <= job.MaxExitCode; code++ {
		first := code
		for code <= job.MaxExitCode && retries(rules, exited(code)) {
			code++
		}
		if code == first+1 {
			codes = append(codes, at.NewNumber(float64(first)))
		} else if code > first {
			codes = append(codes, at.NewText(fmt.Sprintf("%d-%d", first, code-1)))
		}
	}
	return codes
}
