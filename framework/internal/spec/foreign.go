package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/aws"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
)

const rewrite = "write the job as " + jobfile.Example

// foreignFormats are files that cannot be read as jobs, each with top-level keys that give it away. "a+b" stands for both.
var foreignFormats = []struct {
	name, fix string
	keys      []string
}{
	{"an AWS CloudFormation template", "submit what aws batch describe-job-definitions or aws ecs describe-task-definition prints for the stack",
		[]string{"AWSTemplateFormatVersion", "Resources", "Properties"}},
	{"a Kubernetes manifest", rewrite + ", with a TFJob's replica types under tfmesos.roles", []string{"apiVersion"}},
	{"a Docker Compose file", rewrite + ", with one in a list for each service", []string{"services"}},
	{"a Ray cluster's configuration", rewrite, []string{"cluster_name", "available_node_types"}},
	{"a Ray job", rewrite, []string{"entrypoint+runtime_env"}},
	{"a job for Slurm's REST API", rewrite, []string{"script+job", "script+jobs"}},
	{"a Nomad job", rewrite + ", with its groups under tfmesos.roles", []string{"Job", "TaskGroups"}},
	{"a Determined experiment", rewrite + ", with slots_per_trial as gpus and the hyperparameters under tfmesos.sweep",
		[]string{"searcher", "entrypoint+hyperparameters", "entrypoint+resources"}},
	{"a Chronos job", rewrite + `, with its parents as "dependencies"`, []string{"command+schedule", "command+parents", "command+epsilon"}},
	{"a SkyPilot task", rewrite, []string{"run+resources", "run+setup", "run+num_nodes", "run+workdir", "run+envs", "file_mounts"}},
	{"a Google Cloud ML Engine job", rewrite + ", with its workers under tfmesos.roles", []string{"trainingInput"}},
	{"a Vertex AI job", rewrite + ", with its worker pools under tfmesos.roles", []string{"workerPoolSpecs", "jobSpec"}},
	{"a Google Cloud Batch job", rewrite, []string{"taskGroups"}},
	{"a SageMaker training job", rewrite, []string{"TrainingJobName", "AlgorithmSpecification"}},
	{"an Azure Machine Learning job", rewrite, []string{"command+compute", "trial+search_space"}},
	{"an Azure Batch task", rewrite, []string{"commandLine", "poolInfo"}},
	{"a Weights & Biases sweep", rewrite + ", with its parameters under tfmesos.sweep", []string{"method+parameters"}},
	{"an MLflow project", rewrite, []string{"entry_points"}},
	{"a Polyaxon file", rewrite, []string{"kind+run", "kind+component"}},
	{"a dstack task", rewrite, []string{"type+commands"}},
	{"a CWL document", rewrite, []string{"cwlVersion"}},
	{"a GitHub Actions workflow", rewrite, []string{"on+jobs"}},
}

// refuseForeign reports whether root is another scheduler's file, and refuses it if so.
func refuseForeign(root doc.Value) bool {
	if root.Kind() == doc.List {
		return slices.ContainsFunc(root.Items(""), refuseForeign)
	}
	if slices.ContainsFunc([]string{"cmd", "args", "apps", "groups"}, root.Has) || root.Has("id") && root.Has("container") {
		return false
	}
	if run := root.Peek("run"); run.Has("cpus") {
		run.Refuse("this is a Metronome job, not a job file", `move what is under "run" up beside "id", with "docker" under "container"`)
		return true
	}
	hasAll := func(keys string) bool {
		return !slices.ContainsFunc(strings.Split(keys, "+"), func(key string) bool { return !root.Has(key) })
	}
	for _, format := range foreignFormats {
		if slices.ContainsFunc(format.keys, hasAll) {
			root.Refuse("this is "+format.name+", not a job file", format.fix)
			return true
		}
	}
	return false
}

const asCommand = "put what it asks for in flags, as in: tfmesos run --gpus 1 --upload . -- bash SCRIPT"

// foreignTexts are formats that are neither JSON nor YAML, each with a line that gives it away.
var foreignTexts = []struct {
	name, fix string
	line      *regexp.Regexp
}{
	{"a Slurm batch script", asCommand, regexp.MustCompile(`^#SBATCH\s`)},
	{"a PBS script", asCommand, regexp.MustCompile(`^#PBS\s`)},
	{"an LSF script", asCommand, regexp.MustCompile(`^#BSUB\s`)},
	{"a Grid Engine script", asCommand, regexp.MustCompile(`^#\$ +-`)},
	{"a Nomad job", rewrite + ", with its groups under tfmesos.roles", regexp.MustCompile(`^job +"[^"]*" *\{`)},
	{"a Terraform file", "submit the JSON of its job definition", regexp.MustCompile(`^resource +"\w+" +"`)},
	{"an HTCondor submit file", rewrite, regexp.MustCompile(`^(?i:executable|universe)\s*=`)},
	{"an Aurora configuration", rewrite, regexp.MustCompile(`^jobs *= *\[`)},
	{"a Dockerfile", "build and push the image, and name it in container.docker.image", regexp.MustCompile(`^FROM +\S`)},
	{"a script", "run it with: tfmesos run --upload . -- ./SCRIPT", regexp.MustCompile(`^#!`)},
}

// foreignText returns the name of the format that text seems to be in, and the fix, or "".
func foreignText(text string) (name, fix string) {
	const linesRead = 200
	lines := strings.SplitN(text, "\n", linesRead+1)
	for _, format := range foreignTexts {
		if slices.ContainsFunc(lines[:min(len(lines), linesRead)], format.line.MatchString) {
			return format.name, format.fix
		}
	}
	return "", ""
}

// describesJobs tells a job file with a line such as #SBATCH among its comments from a script that happens to be YAML.
func describesJobs(root doc.Value) bool {
	return root.Kind() == doc.List || slices.ContainsFunc([]string{"id", "app", "apps", "groups"}, root.Has) || aws.Recognises(root)
}
