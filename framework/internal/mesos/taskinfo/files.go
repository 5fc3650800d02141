package taskinfo

import (
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// addFiles has Mesos fetch the job's files and its upload.
func (b *Builder) addFiles(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, launch msg.Launch) {
	command := executor.Command
	for _, fetch := range launch.Role.Fetch {
		uri := mesos.CommandInfo_URI{Value: fetch.URI, Extract: &fetch.Extract, Executable: &fetch.Executable, Cache: &fetch.Cache}
		if fetch.DestPath != "" {
			uri.OutputFile = &fetch.DestPath
		}
		command.URIs = append(command.URIs, uri)
	}
	if launch.Upload != "" {
		message.WorkDir = tfmesospb.UploadFolder
		command.URIs = append(command.URIs, mesos.CommandInfo_URI{Value: b.UploadURL(launch.Upload), Extract: new(true), Cache: new(true)})
	}
}
