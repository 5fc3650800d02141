// Package task reads the keys of a job file that describe one kind of task: an app's, or those of one of its roles.
package task

import (
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	day              = 24 * 60 * 60
	defaultKillGrace = 10
)

var killGraceRange = doc.Range{Max: day, Fix: "give the seconds that a task gets to stop, such as 30"}

// A Reader reads those of one file.
type Reader struct {
	Settings Settings
	// patternBytes counts the bytes of the file's regular expressions.
	patternBytes int
}

// Read reads one kind of task. What Marathon lacks is in extension, which for a gang's role is the same object as fields.
func (r *Reader) Read(name string, fields, extension *doc.Fields) job.Role {
	container := readContainer(fields.Get("container"), r.Settings)
	role := job.Role{
		Name:             name,
		Container:        container.docker,
		Env:              readEnv(fields.Get("env")),
		Secrets:          readSecrets(fields, container.wantsImage),
		User:             readUser(fields.Get("user"), container),
		Fetch:            readFetch(fields),
		Constraints:      r.readConstraints(fields.Get("constraints")),
		ResourceRoles:    readResourceRoles(fields.Get("acceptedResourceRoles")),
		KillGraceSeconds: fields.Get("taskKillGracePeriodSeconds").Int(defaultKillGrace, killGraceRange),
	}
	role.Cmd, role.Args = readCommand(fields, container)
	readNetwork(fields, container, fields == extension, &role)
	readChecks(fields, &role)
	readResources(fields, &role)
	limits, ngc := readExtension(extension, &role, container.wantsImage)
	if role.Container != nil {
		checkOverlaps(fields, extension, container, &role)
		completeContainer(&role, limits, r.Settings, ngc)
		applyParameters(fields, &role)
	}
	checkGPUVariables(fields, &role)
	checkShellUse(fields, &role)
	return role
}
