package jobfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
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
	}
)

func readParameters(v doc.Value) []job.Parameter {
	var parameters []job.Parameter
	for _, item := range v.Items("[" + parameterExample + "]") {
		if p, ok := readParameter(item); ok && admitParameter(item, p) {
			parameters = append(parameters, p)
		}
	}
	return parameters
}

func readParameter(v doc.Value) (job.Parameter, bool) {
	f, ok := v.Fields(parameterExample, doc.Hints{"name": "key"})
	if !ok || v.Empty() {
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
	if reason, ok := breaksLaunch[p.Key]; ok {
		v.Refuse(fmt.Sprintf("Docker's --%s cannot be set: %s", p.Key, reason), "remove this parameter")
		return false
	}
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
	case p.Key == "env":
		name, _, _ := strings.Cut(p.Value, "=")
		return !dropsGPUVariable(v, name)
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
