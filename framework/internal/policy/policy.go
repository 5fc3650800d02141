// Package policy decides what a job may reach on the agents. It does no I/O.
package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Policy is the operator's. The zero Policy keeps an admin from the direct ways to another task's GPUs,
// and any other user from all of an agent's files but their own.
type Policy struct {
	// Privileged allows privileged containers.
	Privileged bool
	// RequireImage refuses tasks without a container, which nothing keeps from any GPU.
	RequireImage bool
	// Parameters are allowed beside the harmless ones, each as KEY or KEY=VALUE.
	Parameters []string
	// HostPaths, unless nil, are all that a job may mount or fetch from an agent's file system.
	HostPaths []PathRule
	// FetchFrom, unless nil, are the starts of all the URLs that a job may fetch.
	FetchFrom []string
	// OpenOutputs opens each output folder to every account, for a file system on which it cannot be opened to some.
	OpenOutputs bool

	// OwnVolumes and OwnParameters are what the operator adds to every job.
	OwnVolumes    []job.Volume
	OwnParameters []job.Parameter
	// Private lists the server's own files and folders, and OutputRoot contains every user's output.
	Private    []string
	OutputRoot string
	// NeedsNames is set on Mesos, which takes no ids for a task outside Docker.
	NeedsNames bool
	// OnlyUID is set where tasks outside a container can run as no other, and NoContainers where all are outside one.
	OnlyUID      string
	NoContainers bool
	// ClosedTo, if set, returns a folder that a task outside a container has to pass, and that a uid may not. Or else it returns "".
	ClosedTo func(uid string) string
}

// Subject is whom a job runs for.
type Subject struct {
	// User is the job's owner, or "".
	User string
	// Admin may reach the server's files, and every user's output.
	Admin bool
	RunAs *job.Account
	// OwnsOutput, if set, reports whether a folder directly under the output root is that of one of the user's runs.
	OwnsOutput func(folder string) bool
}

// Check returns all that is wrong with a job, each with its field and its fix.
func (p *Policy) Check(spec *job.Spec, who Subject) error {
	const most = 20
	var problems []error
	for i := range spec.Roles {
		role := &spec.Roles[i]
		where := "job " + spec.ID
		if spec.Gang {
			where += ", role " + role.Name
		}
		c := checker{Policy: p, who: who, role: role, unpacks: slices.ContainsFunc(role.Fetch, func(f job.Fetch) bool { return f.Extract })}
		c.check(func(field string, err error) {
			if err != nil && len(problems) < most {
				problems = append(problems, fmt.Errorf("%s: %s: %w", where, field, err))
			}
		})
	}
	return errors.Join(problems...)
}

// checker checks one role.
type checker struct {
	*Policy
	who  Subject
	role *job.Role
	// unpacks is set if an archive can put links in the sandbox before Docker mounts from it. An upload's stay inside.
	unpacks bool
}

// limited reports whether only listed host paths may be reached. Nothing less stops an attacker: Docker
// follows links, and passes closed folders, as root.
func (c checker) limited() bool { return c.HostPaths != nil || !c.who.Admin }

func (c checker) check(report func(field string, err error)) {
	for _, fetch := range c.role.Fetch {
		report("fetch", c.checkFetch(fetch.URI))
	}
	report("user", c.checkUser())
	report("container", c.checkAccount())
	container := c.role.Container
	if container == nil {
		if c.RequireImage {
			report("container", errors.New("this cluster runs no task outside a container; name an image in container.docker.image"))
		}
		return
	}
	if container.Privileged && (!c.Privileged || c.who.RunAs != nil) {
		report("container.docker.privileged", errors.New("a privileged container is not allowed here, since it could use every GPU of its machine; remove it"))
	}
	for _, volume := range container.Volumes {
		if !slices.Contains(c.OwnVolumes, volume) {
			report("container.volumes", c.checkVolume(volume))
		}
	}
	for _, parameter := range container.Parameters {
		if !slices.Contains(c.OwnParameters, parameter) {
			report("container.docker.parameters", c.checkParameter(parameter))
		}
	}
}
