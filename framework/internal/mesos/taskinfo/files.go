package taskinfo

import (
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/fetch"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// addFiles has Mesos fetch the job's files and its upload.
func (b *Builder) addFiles(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, launch msg.Launch) {
	command := executor.Command
	for _, wanted := range launch.Role.Fetch {
		file := fetch.ForMesos(wanted)
		uri := mesos.CommandInfo_URI{Value: file.URI, Extract: &file.Extract, Executable: &file.Executable, Cache: &file.Cache}
		if file.DestPath != "" {
			uri.OutputFile = &file.DestPath
		}
		command.URIs = append(command.URIs, uri)
	}
	if launch.Upload == "" {
		return
	}
	// The executor unpacks it, since only the task's data can bring its key and digest unseen.
	command.URIs = append(command.URIs, mesos.CommandInfo_URI{Value: b.UploadURL(launch.Upload), Extract: new(false), Cache: new(true)})
	message.Upload, message.WorkDir = &tfmesospb.Upload{Digest: launch.Upload, Key: b.UploadKey(launch.Upload)}, tfmesospb.UploadFolder
	b.addRequirements(executor, message, launch)
	if docker := executor.GetContainer().GetDocker(); docker != nil {
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: "tmpfs", Value: tfmesospb.UploadTmpfs + ":exec,mode=1777"})
	}
}
