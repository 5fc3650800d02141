package task

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Settings are what a cluster or a command line adds to every job in a file.
type Settings struct {
	// Image replaces each job's image, and gives one to a job that has none.
	Image string
	// DefaultImage is for jobs that name none, unless their container is of type MESOS with nothing under docker.
	DefaultImage string
	// Volumes and Parameters are for each job that has an image.
	Volumes    []job.Volume
	Parameters []job.Parameter
	// AllowPrivileged is the operator's permission for container.docker.privileged, which is otherwise dropped.
	AllowPrivileged bool
}

// ReadSettings reads volumes and parameters that stand outside a job, with the
// checks that a job's get. If hostPath is not nil, it completes each host path first.
func ReadSettings(volumes, parameters doc.Value, hostPath func(doc.Value) string) Settings {
	if volumes.Kind() == doc.List {
		for _, volume := range volumes.Items("") {
			if isSecretVolume(volume) {
				volume.Refuse("only a job can ask for a secret", "move this volume to the job files")
			}
		}
	}
	return Settings{Volumes: readVolumes(volumes, true, hostPath), Parameters: withoutPlaces(readParameters(parameters))}
}

// Over returns s together with whatever in base it does not contradict.
func (s Settings) Over(base Settings) Settings {
	taken := map[string]bool{}
	for _, volume := range s.Volumes {
		taken[mountSubject(volume.ContainerPath)] = true
	}
	for _, p := range s.Parameters {
		taken[subject(p)] = true
	}
	// Each of these three decides what /dev/shm is.
	if shm := mountSubject("/dev/shm"); taken[shmOption] || taken["ipc"] || taken[shm] {
		taken[shmOption], taken["ipc"], taken[shm] = true, true, true
	}
	volumes := slices.DeleteFunc(slices.Clone(base.Volumes), func(v job.Volume) bool { return taken[mountSubject(v.ContainerPath)] })
	parameters := slices.DeleteFunc(slices.Clone(base.Parameters), func(p job.Parameter) bool { return taken[subject(p)] })
	return Settings{
		Image: cmp.Or(s.Image, base.Image), DefaultImage: cmp.Or(s.DefaultImage, base.DefaultImage),
		Volumes: slices.Concat(volumes, s.Volumes), Parameters: slices.Concat(parameters, s.Parameters),
		AllowPrivileged: s.AllowPrivileged || base.AllowPrivileged,
	}
}

// subject names what a parameter decides. Options that Docker takes several times decide one thing for each name or value.
func subject(p job.Parameter) string {
	if target := mountTarget(p); target != "" {
		return mountSubject(target)
	}
	switch p.Key {
	case "env", "label", "annotation", ulimitOption, "sysctl", "log-opt", "storage-opt", "security-opt", "add-host":
		name, _, _ := strings.Cut(strings.Replace(p.Value, ":", "=", 1), "=")
		return p.Key + " " + name
	case "device", "device-cgroup-rule", "cap-add", "cap-drop", "group-add", "env-file", "label-file", "volumes-from",
		"dns", "dns-search", "dns-option":
		return p.Key + " " + p.Value
	}
	return p.Key
}

func mountSubject(target string) string { return "mount " + inContainer(target) }

// completeContainer gives a role's container its limits, the settings and the
// defaults, in that order of precedence. The role must be otherwise complete.
func completeContainer(role *job.Role, limits []job.Parameter, settings Settings, ngc bool) {
	c := role.Container
	if role.User != "" {
		settings.Parameters = slices.DeleteFunc(slices.Clone(settings.Parameters), func(p job.Parameter) bool { return p.Key == "user" })
	}
	all := Settings{Volumes: c.Volumes, Parameters: slices.Concat(c.Parameters, limits)}.
		Over(settings).Over(Settings{Parameters: defaultLimits(role, ngc)})
	c.Volumes, c.Parameters = all.Volumes, all.Parameters
	foldLimits(c)
}
