package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/marathon"
)

var yamlStart = regexp.MustCompile(`^(---|%YAML|- |[A-Za-z_][\w.-]*:(\s|$))`)

// refuseYAML reports whether text opens as YAML does, and refuses it if so.
func refuseYAML(text string, report *diag.Report) bool {
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if !yamlStart.MatchString(line) {
			return false
		}
		report.Refuse(diag.Pos{Line: number}, "", "this looks like YAML, not a Marathon file",
			"write the job as JSON, such as "+marathon.Example)
		return true
	}
	return false
}

// foreignFormats are other schedulers' files, each with top-level keys that give it away.
var foreignFormats = []struct {
	name string
	keys []string
}{
	{"an AWS Batch job definition", []string{
		"jobDefinitionName", "jobDefinitions", "jobDefinition", "containerProperties", "nodeProperties",
		"ecsProperties", "eksProperties", "JobDefinitionName", "ContainerProperties",
	}},
	{"an AWS ECS task definition", []string{"containerDefinitions", "taskDefinition", "ContainerDefinitions"}},
	{"an AWS CloudFormation template", []string{"AWSTemplateFormatVersion", "Resources"}},
	{"a Kubernetes manifest", []string{"apiVersion"}},
}

// refuseForeign reports whether root is another scheduler's file, and refuses it if so.
func refuseForeign(root doc.Value) bool {
	if root.Kind() == doc.List {
		return slices.ContainsFunc(root.Items(""), refuseForeign)
	}
	if root.Has("id") {
		return false
	}
	for _, format := range foreignFormats {
		for _, key := range format.keys {
			if root.Has(key) {
				root.Refuse("this is "+format.name+", not a Marathon file", "write the job as "+marathon.Example)
				return true
			}
		}
	}
	return false
}
