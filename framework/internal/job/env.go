package job

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Marathon leaves out a label whose variable's name or value reaches this length.
const maxLabelVariable = 512

var notInName = regexp.MustCompile(`[^A-Z0-9_]+`)

// Environment returns the variables of an attempt, but for those that name its
// GPUs, which the executor sets. The job's own env overrides the others, and
// an experiment's parameters override that.
func Environment(run *Run, task *Task, attempt *Attempt) map[string]string {
	role := run.Spec.Role(task.Role)
	env := map[string]string{
		"TFMESOS_JOB_NAME":   task.Role,
		"TFMESOS_TASK_INDEX": strconv.Itoa(task.Index),
		"TFMESOS_ATTEMPT":    strconv.Itoa(attempt.Number),
		"TFMESOS_RUN_ID":     run.ID,
		"TFMESOS_OUTPUT_DIR": run.OutputDir,

		"HOST":                       attempt.Host,
		"MESOS_TASK_ID":              attempt.ID,
		"MARATHON_APP_ID":            run.Spec.ID,
		"MARATHON_APP_VERSION":       run.SubmittedAt.UTC().Format("2006-01-02T15:04:05.000Z"),
		"MARATHON_APP_RESOURCE_CPUS": decimal(role.CPUs),
		"MARATHON_APP_RESOURCE_MEM":  decimal(role.Mem),
		"MARATHON_APP_RESOURCE_DISK": decimal(role.Disk),
		"MARATHON_APP_RESOURCE_GPUS": strconv.Itoa(role.GPUs),
	}
	if image := role.Image(); image != "" {
		env["MARATHON_APP_DOCKER_IMAGE"] = image
	}
	addLabels(env, run.Spec.Labels)
	own := attempt.Ports
	if i := slices.IndexFunc(role.Ports, func(port Port) bool { return port.Name == PeerPort }); i >= 0 && run.Spec.Gang {
		own = own[:i]
	}
	addPorts(env, role.Ports, own)
	if run.Spec.Gang {
		addGang(env, run, task, attempt)
	}
	if run.Spec.Sweep != nil {
		env["TFMESOS_EXPERIMENT"] = strconv.Itoa(run.Experiment)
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

func addPorts(env map[string]string, declared []Port, assigned []int) {
	if len(assigned) == 0 {
		return
	}
	all := make([]string, len(assigned))
	for i, number := range assigned {
		port := strconv.Itoa(number)
		all[i] = port
		env["PORT"+strconv.Itoa(i)] = port
		if declared[i].Number != 0 {
			number = declared[i].Number
		}
		env["PORT_"+strconv.Itoa(number)] = port
		if declared[i].Name != "" {
			env["PORT_"+strings.ToUpper(declared[i].Name)] = port
		}
	}
	env["PORT"] = all[0]
	env["PORTS"] = strings.Join(all, ",")
}
