package task

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Some Docker parameters say what another key of the job says too, or depend on one.

// applyParameters gives effect to the parameters whose work tfmesos does, and not Docker. The role's container must be complete.
func applyParameters(fields *doc.Fields, role *job.Role) {
	c, variables, hasGrace := role.Container, map[string]string{}, fields.Has("taskKillGracePeriodSeconds")
	c.Parameters = slices.DeleteFunc(c.Parameters, func(p job.Parameter) bool {
		switch name, value, hasValue := strings.Cut(p.Value, "="); p.Key {
		case "env": // it stays a parameter too, for the policy and for whatever starts before the command
			if hasValue {
				variables[name] = value
			}
		case "pull":
			c.ForcePull = true
			return true
		case "stop-timeout":
			if !hasGrace {
				role.KillGraceSeconds, _ = strconv.Atoi(p.Value)
			}
			return true
		}
		return false
	})
	if len(c.Parameters) == 0 {
		c.Parameters = nil // as after a trip through the store
	}
	for _, secret := range role.Secrets {
		delete(variables, secret.Variable)
	}
	maps.Copy(variables, role.Env)
	role.Env = nilIfEmpty(variables)
}

// checkOverlaps tells of each of a role's own parameters that loses against another key, or that Docker would refuse beside it.
func checkOverlaps(fields, extension *doc.Fields, c container, role *job.Role) {
	mounts, env, ulimits := map[string]bool{}, fields.Peek("env").ByKey(), extension.Peek("ulimits").ByKey()
	for _, volume := range c.docker.Volumes {
		mounts[inContainer(volume.ContainerPath)] = true
	}
	var sizes []doc.Value // of shared memory; the last wins
	sharesIPC, grace, user := false, fields.Peek("taskKillGracePeriodSeconds"), fields.Peek("user")
	for _, p := range c.parameters {
		name, value, _ := strings.Cut(p.Value, "=")
		loses := func(to string) { p.at.Warn(fmt.Sprintf("Docker's --%s is ignored, since %s", p.Key, to)) }
		switch p.Key {
		case "env":
			if variable, both := env[name]; both && (variable.Kind() == doc.Object || role.Env[name] != value) {
				loses(`"env" gives ` + diag.Quote(name) + " another value")
			}
		case "stop-timeout":
			if grace.Given() && !grace.Is(p.Value) {
				loses("taskKillGracePeriodSeconds is given too")
			}
		case "entrypoint":
			if role.Cmd != "" {
				loses(`"cmd" takes the entry point's place; use "args"`)
			}
		case "user":
			if role.User != "" && role.User != p.Value {
				user.Warn("ignored, since the Docker parameter of this name gives another")
			}
		case ulimitOption:
			if _, both := ulimits[name]; both {
				loses("tfmesos.ulimits gives that limit too")
			}
		case shmOption:
			sizes = append(sizes, p.at)
		case "ipc":
			sharesIPC = p.Value != "private" && p.Value != "shareable"
		}
		checkNetworkParameter(p, role.Network)
		if target := mountTarget(p.Parameter); target != "" {
			if mounts[inContainer(target)] {
				p.at.Refuse("something else is already mounted on "+diag.Quote(target), "give each its own path")
			}
			mounts[inContainer(target)] = true
		}
	}

	sizes = append(sizes, fields.Peek("container").Peek("linuxInfo").Peek("ipcInfo").Peek("shmSize"), extension.Peek("shmSize"))
	sizes = slices.DeleteFunc(sizes, func(v doc.Value) bool { return !v.Given() })
	for i, size := range sizes {
		if sharesIPC || mounts["/dev/shm"] {
			size.Warn(`ignored, since /dev/shm comes from a mount or from the parameter "ipc"`)
		} else if last := sizes[len(sizes)-1]; i < len(sizes)-1 {
			size.Warn(fmt.Sprintf("ignored, since line %d gives the size of shared memory too", last.Line()))
		}
	}
}

// checkNetworkParameter refuses an option that the role's network cannot have.
func checkNetworkParameter(p parameter, network *job.Network) {
	switch {
	case network != nil && network.Name != job.BridgeNetwork:
	case slices.Contains([]string{"ip", "ip6", "network-alias", "net-alias"}, p.Key):
		p.at.Refuse(fmt.Sprintf("Docker's --%s works only on a named network", p.Key), "add "+namedExample+", or remove this parameter")
	case network == nil && (slices.Contains([]string{"link", "link-local-ip", "mac-address"}, p.Key) || p.Key == "sysctl" && strings.HasPrefix(p.Value, "net.")):
		p.at.Refuse(fmt.Sprintf("Docker's --%s cannot be set so on the host's network", p.Key), `add "networks": [`+networkExample+"], or remove this parameter")
	}
}

// warnOfHostParameter is for a container on a network of its own.
func warnOfHostParameter(parameters doc.Value) {
	for _, p := range parameters.OneOrMany() {
		if key := p.Peek("key"); (key.Is("net") || key.Is("network")) && p.Peek("value").Is("host") {
			p.Warn("ignored, since the job asks for a network of the container's own")
		}
	}
}
