package jobfile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Linux refuses to start a program whose arguments and variables take more than a quarter of its stack's limit.
const (
	usualStack = 8 << 20
	leastExec  = 128 << 10
	// execReserve is for the variables of the agent and the image, and those of tfmesos that are not counted.
	execReserve = 32 << 10
	// wordOverhead is a word's pointer and its closing NUL.
	wordOverhead = 9
	// addressLength is the most that one member adds to a list of a gang's IPv4 addresses.
	addressLength = len(`"255.255.255.255:65535",`)
	// inputLength is about what a dependency's output folder adds to its id.
	inputLength = 64
)

// checkExec refuses a job whose command Linux would not start, once all that tfmesos adds to it is there.
func checkExec(app doc.Value, spec *job.Spec) {
	longest := map[string]string{}
	if spec.Sweep != nil {
		for _, set := range spec.Sweep.Sets {
			for _, param := range set {
				if len(param.Value) >= len(longest[param.Name]) {
					longest[param.Name] = param.Value
				}
			}
		}
	}
	for i := range spec.Roles {
		role := &spec.Roles[i]
		total := execReserve
		count := func(what string, length int) {
			if total += length + wordOverhead; length > job.MaxWordLength {
				app.Refuse(fmt.Sprintf("%s would have %d bytes, which is more than Linux passes to a program in one piece (128 KiB)", what, length),
					"shorten what it is made of")
			}
		}
		env := sampleEnvironment(spec, role)
		maps.Copy(env, longest)
		for name, value := range env {
			if length := len(name) + len("=") + len(value); length > job.MaxWordLength {
				count("the variable "+diag.Quote(name), length)
			} else {
				count("", length)
			}
		}
		for _, id := range spec.Dependencies {
			total += len(id) + inputLength
		}

		lengths := map[string]int{}
		if spec.Gang {
			total += 2 * spec.TaskCount() * addressLength // in TF_CONFIG, and in the variable of their role
			for name, other := range map[string]string{"ps_hosts": job.PSRole, "worker_hosts": job.DefaultRole} {
				if members := spec.Role(other); members != nil {
					lengths[name] = members.Instances * (addressLength - len(`""`))
				}
			}
		}
		count("cmd", filledLength(role.Cmd, lengths))
		for name, value := range longest {
			lengths[name] = len(value)
		}
		for _, arg := range role.Args {
			count("an item of args", filledLength(arg, lengths))
		}
		for _, word := range slices.Concat(role.Python, []string{role.User}) {
			count("an item of python, or the user's name,", len(word))
		}
		if c := role.Container; c != nil { // these go to docker run, with the args
			for _, p := range c.Parameters {
				count("a Docker parameter", len("--=")+len(p.Key)+len(p.Value))
			}
			for _, volume := range c.Volumes {
				count("a volume", len(volume.HostPath)+len(volume.ContainerPath)+len("-v::ro"))
			}
		}
		if limit := execLimit(role); total > limit {
			app.Refuse(fmt.Sprintf("the command and variables of a task come to %d KiB, and Linux passes a program %d KiB", total>>10, limit>>10),
				`put what is long in a file, and bring that in with "fetch"`)
		}
	}
}

// sampleEnvironment returns the variables of one of the role's tasks, but for those of a gang and a sweep.
func sampleEnvironment(spec *job.Spec, role *job.Role) map[string]string {
	const highPort = 65535
	alone := job.Spec{ID: spec.ID, Labels: spec.Labels, Roles: []job.Role{*role}}
	attempt := &job.Attempt{Ports: make([]int, len(role.Ports))}
	for i := range attempt.Ports {
		attempt.Ports[i] = highPort - i
	}
	return job.Environment(&job.Run{Spec: alone}, &job.Task{Role: role.Name}, attempt)
}

// filledLength returns the length of text once its placeholders are replaced by values of these lengths.
func filledLength(text string, lengths map[string]int) int {
	length := len(text)
	if len(lengths) == 0 {
		return length
	}
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		if n, known := lengths[match[1]]; known && match[0][0] != '$' {
			length += n - len(match[0])
		}
	}
	return length
}

// execLimit takes no account of a larger stack, which docker run itself would not have.
func execLimit(role *job.Role) int {
	stack := int64(usualStack)
	if role.Container != nil {
		for _, limit := range role.Container.Ulimits {
			if limit.Name == "stack" && limit.Soft >= 0 {
				stack = min(stack, limit.Soft)
			}
		}
	}
	return max(int(stack/4), leastExec)
}
