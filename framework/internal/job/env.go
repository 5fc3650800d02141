package job

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Marathon leaves out a label whose variable's name or value reaches this length.
const maxLabelVariable = 512

var notInName = regexp.MustCompile(`[^A-Z0-9_]+`)

// MaxWordLength is the most that Linux passes to a program in one argument or variable.
const MaxWordLength = 128<<10 - 1

// Environment returns the variables of an attempt, but for those that name its
// GPUs, which the executor sets. The job's own env overrides the others, and
// an experiment's parameters override that.
func Environment(run *Run, task *Task, attempt *Attempt) map[string]string {
	role := run.Spec.Role(task.Role)
	env := make(map[string]string, 24+len(role.Env))
	env["TFMESOS_JOB_NAME"] = task.Role
	env["TFMESOS_TASK_INDEX"] = strconv.Itoa(task.Index)
	env["TFMESOS_ATTEMPT"] = strconv.Itoa(attempt.Number)
	env["TFMESOS_RUN_ID"] = run.ID
	env["TFMESOS_RUN_OUTPUT_DIR"] = run.OutputDir
	env["TFMESOS_OUTPUT_DIR"] = path.Join(run.OutputDir, run.ResultsOf(task).InstanceDir)

	env["HOST"] = attempt.Host
	env["MESOS_TASK_ID"] = attempt.ID
	env["MARATHON_APP_ID"] = run.Spec.ID
	env["MARATHON_APP_VERSION"] = run.SubmittedAt.UTC().Format("2006-01-02T15:04:05.000Z")
	env["MARATHON_APP_RESOURCE_CPUS"] = decimal(role.CPUs)
	env["MARATHON_APP_RESOURCE_MEM"] = decimal(role.Mem)
	env["MARATHON_APP_RESOURCE_DISK"] = decimal(role.Disk)
	env["MARATHON_APP_RESOURCE_GPUS"] = strconv.Itoa(role.GPUs)
	if image := role.Image(); image != "" {
		env["MARATHON_APP_DOCKER_IMAGE"] = image
	}
	addLabels(env, run.Spec.Labels)
	addPorts(env, role.Endpoints(attempt.Ports))
	if run.Spec.Gang {
		addGang(env, run, task, attempt)
	} else if role.GPUs > 0 {
		// For torchrun. A RANK or WORLD_SIZE would put Hugging Face's Trainer on one GPU.
		env["PET_NPROC_PER_NODE"] = strconv.Itoa(role.GPUs)
	}
	if run.Spec.Sweep != nil {
		env["TFMESOS_EXPERIMENT"] = strconv.Itoa(run.Experiment)
	}
	if run.Spec.BatchVariables {
		addBatch(env, run, task, attempt)
	}
	maps.Copy(env, role.Env)
	for _, param := range run.Params {
		env[param.Name] = param.Value
	}
	return env
}

// Command returns a task's cmd and args with their placeholders filled in. A
// parameter is the user's text, so it goes into args only, where no shell reads it.
func Command(run *Run, task *Task) (cmd string, args []string) {
	role := run.Spec.Role(task.Role)
	var pairs []string
	if run.Spec.Gang {
		addresses := run.addresses()
		pairs = []string{
			"{ps_hosts}", strings.Join(addresses[PSRole], ","), "{worker_hosts}", strings.Join(addresses[DefaultRole], ","),
			"{job_name}", task.Role, "{task_index}", strconv.Itoa(task.Index),
		}
	}
	cmd = fill(pairs, role.Cmd)[0]
	for _, param := range run.Params {
		pairs = append(pairs, "{"+param.Name+"}", param.Value)
	}
	return cmd, fill(pairs, role.Args...)
}

// fill leaves ${NAME} alone, which is for a shell that the job starts itself.
func fill(pairs []string, texts ...string) []string {
	if len(pairs) == 0 {
		return texts
	}
	replacer := strings.NewReplacer(append([]string{"${", "${"}, pairs...)...)
	var filled []string
	for _, text := range texts {
		filled = append(filled, replacer.Replace(text))
	}
	return filled
}

// decimal prints a number as Marathon does, with at least one decimal place.
func decimal(value float64) string {
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func addLabels(env, labels map[string]string) {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		name := notInName.ReplaceAllString(strings.ToUpper(key), "_")
		variable := "MARATHON_APP_LABEL_" + name
		if len(variable) < maxLabelVariable && len(labels[key]) < maxLabelVariable {
			env[variable] = labels[key]
			names = append(names, name)
		}
	}
	env["MARATHON_APP_LABELS"] = strings.Join(names, " ")
}

// addPorts gives each variable the host port, or the container's where a mapping has none.
func addPorts(env map[string]string, endpoints []Endpoint) {
	var published []string
	for i, e := range endpoints {
		number := cmp.Or(e.HostPort, e.ContainerPort)
		port := strconv.Itoa(number)
		env["PORT"+strconv.Itoa(i)] = port
		env["PORT_"+strconv.Itoa(cmp.Or(e.Declared, number))] = port
		if e.Name != "" {
			env["PORT_"+strings.ToUpper(e.Name)] = port
		}
		if e.HostPort != 0 {
			published = append(published, port)
		}
	}
	if len(endpoints) > 0 {
		env["PORT"], env["PORTS"] = env["PORT0"], strings.Join(published, ",")
	}
	if len(published) > 0 {
		env["PORT"] = published[0]
	}
}
