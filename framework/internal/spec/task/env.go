package task

import (
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

func readEnv(v doc.Value) map[string]string {
	env := map[string]string{}
	for _, variable := range v.Members(`{"EPOCHS": "10"}`) {
		switch name := variable.Key(); {
		case name == "", strings.ContainsAny(name, "=\x00"):
			variable.Refuse(`a variable's name cannot be empty, or contain "=" or a NUL byte`, `write it like "EPOCHS": "10"`)
		case dropsGPUVariable(variable, name):
		case variable.Has("secret"): // for readSecrets
		default:
			env[name], _ = variable.Text()
			CheckLength(variable, name+"="+env[name])
			if !strings.HasPrefix(name, "TFRUN_") { // tfrun keeps lines of shell in these
				warnIfUnexpanded(variable, env[name])
			}
		}
	}
	return nilIfEmpty(env)
}

// ReadLabels reads a job's labels, which its tasks get as variables.
func ReadLabels(v doc.Value) map[string]string {
	labels := map[string]string{}
	for _, label := range v.Members(`{"team": "vision"}`) {
		if name := label.Key(); name == "" || strings.ContainsRune(name, 0) {
			label.Refuse("a label's name cannot be empty or contain a NUL byte", `write it like "team": "vision"`)
		}
		labels[label.Key()], _ = label.Text()
	}
	return nilIfEmpty(labels)
}

// nilIfEmpty keeps a spec equal to itself after a trip through the store.
func nilIfEmpty(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}
