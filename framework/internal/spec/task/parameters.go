package task

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	pb "github.com/tfmesos/tfmesos/proto"
)

const parameterExample = `{"key": "shm-size", "value": "1g"}`

var (
	optionName = regexp.MustCompile(`^[a-z][a-z0-9-]{1,63}$`)
	// longOptions spells out Docker's short options: Mesos writes every key after two hyphens.
	longOptions = map[string]string{
		"a": "attach", "c": "cpu-shares", "d": "detach", "e": "env", "h": "hostname", "i": "interactive", "l": "label",
		"m": "memory", "p": "publish", "P": "publish-all", "t": "tty", "u": "user", "v": "volume", "w": "workdir",
	}
	// breaksLaunch gives the reason why no task can start with an option.
	breaksLaunch = map[string]string{
		"name":    "Mesos names each container itself, and finds it again by that name",
		"init":    "tfmesos uses it to start its own supervisor in the container, which also reaps orphans",
		"pid":     "the task needs its own process namespace for tfmesos's supervisor to start in it",
		"detach":  "Mesos would take the detached container for one that has ended",
		"restart": "a container that Docker restarts would keep GPUs that have gone to another task",
		"net":     chooseNetworkInstead,
		"network": chooseNetworkInstead,
	}
	// alreadySo contains the value with which an option asks for what happens anyway.
	alreadySo = map[string]string{
		"net": "host", "network": "host", "restart": "no", "detach": "false", "privileged": "false", "publish-all": "false",
		"tty": "false", "interactive": "false", "pull": "missing",
	}
	// dropped says what happens in place of an option that would do nothing, or harm.
	dropped = map[string]string{
		"tty":         "the task has no terminal, and its output goes to its logs",
		"interactive": "the task has no input",
		"attach":      "both of the task's streams go to its logs",
	}
)

// parameter is one that reaches Docker, and where it was written.
type parameter struct {
	job.Parameter
	at doc.Value
}

func readParameters(v doc.Value) []parameter {
	var parameters []parameter
	for _, item := range v.Items("[" + parameterExample + "]") {
		if p, ok := readParameter(item); ok && admitParameter(item, p) {
			parameters = append(parameters, parameter{p, item})
		}
	}
	return parameters
}

func withoutPlaces(parameters []parameter) []job.Parameter {
	var plain []job.Parameter
	for _, p := range parameters {
		plain = append(plain, p.Parameter)
	}
	return plain
}

func readParameter(v doc.Value) (job.Parameter, bool) {
	f, ok := v.Fields(parameterExample, doc.Hints{"name": "key"})
	if !ok {
		return job.Parameter{}, false
	}
	defer f.Close()
	keyValue, key, ok := f.Require("key", "the name of a docker run option is required", "write it like "+parameterExample)
	value, _ := f.Get("value").Text()
	if long, short := longOptions[key]; short {
		key = long
	}
	if ok && !optionName.MatchString(key) {
		keyValue.Refuse(keyValue.Describe()+" is not the plain name of a docker run option",
			"give the long name without leading hyphens, and its value apart, as in "+parameterExample)
		return job.Parameter{}, false
	}
	return job.Parameter{Key: key, Value: value}, ok
}

// admitParameter reports whether p should reach Docker, and says at v why not.
func admitParameter(v doc.Value, p job.Parameter) bool {
	if usual, ok := alreadySo[p.Key]; ok && strings.EqualFold(p.Value, usual) {
		return false
	}
	if instead, ok := dropped[p.Key]; ok {
		v.Warn(fmt.Sprintf("Docker's --%s is ignored; %s", p.Key, instead))
		return false
	}
	if reason, ok := breaksLaunch[p.Key]; ok {
		v.Refuse(fmt.Sprintf("Docker's --%s cannot be set: %s", p.Key, reason), "remove this parameter")
		return false
	}
	CheckLength(v, "--"+p.Key+"="+p.Value)
	nvidia := strings.Contains(strings.ToLower(p.Value), "nvidia")
	switch {
	case p.Key == "privileged":
		v.Warn("Docker's --privileged is " + noPrivileges)
		return false
	case p.Key == "gpus", p.Key == "runtime" && nvidia:
		v.Warn(fmt.Sprintf(`Docker's --%s is ignored; tfmesos chooses the task's GPUs and hands them to Docker, and the job's "gpus" says how many`, p.Key))
		return false
	case p.Key == "publish", p.Key == "publish-all":
		v.Warn(fmt.Sprintf("Docker's --%s is ignored, since Mesos would not know that the port is taken; use container.portMappings", p.Key))
		return false
	case p.Key == "rm": // Mesos removes the container, once it has read how that ended
		return false
	case p.Value == "" && p.Key != "entrypoint":
		v.Refuse(fmt.Sprintf("Docker's --%s has no value", p.Key), `give it one, which is "true" for a switch, or remove this parameter`)
		return false
	case p.Key == "env":
		name, value, _ := strings.Cut(p.Value, "=")
		if name == "" {
			v.Refuse("a variable's name cannot be empty", `write it like "EPOCHS=10"`)
		}
		warnIfUnexpanded(v, value)
		return !dropsGPUVariable(v, strings.TrimSpace(name))
	case p.Key == "workdir" && !path.IsAbs(p.Value):
		v.Refuse(diag.Quote(p.Value)+" is not a full path, and Docker takes no other", `write it like "/src", or start "cmd" with cd`)
	case p.Key == "stop-timeout":
		if seconds, err := strconv.Atoi(p.Value); err != nil || seconds < 0 || seconds > day {
			v.Refuse(diag.Quote(p.Value)+" is not a number of seconds, up to a day's", killGraceRange.Fix)
		}
	case p.Key == "stop-signal" && pb.LinuxSignal(p.Value) == 0:
		v.Refuse(diag.Quote(p.Value)+" is not a signal", `write it like "SIGINT"`)
	case p.Key == "pull" && p.Value != "always":
		v.Warn("Docker's --pull is ignored; the image is pulled if its machine lacks it")
		return false
	case p.Key == "memory":
		v.Warn(`only the job's "mem" is set aside for the task, and Mesos may put the limit back to that; give the amount there`)
	case p.Key == "cpu-shares":
		v.Warn(`Mesos puts the container's share back to that of the job's "cpus"; give the amount there`)
	case strings.HasPrefix(p.Key, "health-"):
		v.Warn(`Docker runs this check, but nothing acts on its result; use "healthChecks"`)
	case p.Key == "device" && nvidia:
		v.Warn(`this NVIDIA device is not reserved, so a GPU's node may be another task's and is refused unless the operator allows it; remove it and use "gpus"`)
	}
	checkLimit(v, p)
	if target := mountTarget(p); target != "" {
		checkMountTarget(v, target)
	}
	return true
}

// mountTarget returns the path in the container that p mounts something on, or "".
func mountTarget(p job.Parameter) string {
	switch parts := strings.Split(p.Value, ":"); p.Key {
	case "tmpfs":
		return parts[0]
	case "volume":
		return parts[min(1, len(parts)-1)]
	case "mount":
		for option := range strings.SplitSeq(p.Value, ",") {
			if unquoted, err := strconv.Unquote(option); err == nil {
				option = unquoted
			}
			switch name, value, _ := strings.Cut(option, "="); strings.ToLower(name) {
			case "target", "dst", "destination":
				return value
			}
		}
	}
	return ""
}
