package taskinfo

import (
	"path"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const cacheMount = "/.tfmesos-requirements"

// cacheDir is the host's folder for the installed requirements of a role's owner. It is not in the agent's
// work_dir, where the framework's user may be unable to write, and which a submit that is its own cluster removes.
func (b *Builder) cacheDir(role *job.Role) string {
	return path.Join("/var/tmp/tfmesos-requirements-"+b.User, role.RequirementsCache)
}

// addRequirements names the file in the upload, and gives the task its owner's cache.
func (b *Builder) addRequirements(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, launch msg.Launch) {
	role := launch.Role
	if role.Requirements == "" {
		return
	}
	message.Requirements = &tfmesospb.Requirements{File: role.Requirements, Image: role.Image()}
	switch {
	case !launch.HasCache:
	case role.Container == nil:
		message.Requirements.CacheDir = b.cacheDir(role)
	default:
		message.Requirements.CacheDir = cacheMount
		executor.Container.Volumes = append(executor.Container.Volumes, volume(job.Volume{HostPath: b.cacheDir(role), ContainerPath: cacheMount}))
	}
}
