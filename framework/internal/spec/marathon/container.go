package marathon

import (
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
)

const (
	dockerExample    = `{"image": "tensorflow/tensorflow:2.19.0-gpu"}`
	containerExample = `{"docker": ` + dockerExample + `}`
	noPrivileges     = `ignored, since a privileged container could use every GPU of its machine; the task runs unprivileged, with the GPUs that "gpus" asks for`
)

var (
	containerHints = doc.Hints{
		"image": "docker.image", "forcepullimage": "docker.forcePullImage", "parameters": "docker.parameters",
		"privileged": "docker.privileged", "network": "docker.network",
	}
	dockerHints = doc.Hints{"forcepull": "forcePullImage", "volumes": "container.volumes", "params": "parameters"}
)

// container is what the rest of an app needs to know of its container key.
type container struct {
	// docker is nil for a task that runs on the host.
	docker *job.Container
	// wantsImage holds even if the image was refused, so that one mistake gets one message.
	wantsImage bool
	// network and portMappings are left for readNetwork. Marathon 1.4 kept the mappings under docker.
	network, portMappings, oldPortMappings doc.Value
}

func readContainer(v doc.Value) container {
	f, ok := v.Fields(containerExample, containerHints)
	docker, dockerOK := f.Get("docker").Fields(dockerExample, dockerHints)
	kind, image := f.Get("type"), docker.Get("image")
	mesos := kind.Choice("DOCKER", "DOCKER", "MESOS") == "MESOS"
	c := container{
		wantsImage:      !v.Empty() && (!mesos || !docker.Empty()),
		network:         docker.Get("network"),
		portMappings:    f.Get("portMappings"),
		oldPortMappings: docker.Get("portMappings"),
	}
	if appc := f.Get("appc"); !appc.Empty() {
		c.wantsImage = true
		appc.Refuse("appc images are not supported", `name a Docker image: "container": `+containerExample)
	} else if c.wantsImage && ok && dockerOK && image.Empty() {
		fix := f.FixMissing("docker.image", `name one, or remove "container" to run the command directly on a machine`)
		image.Refuse("a container needs an image", docker.FixMissing("image", f.FixMissing("docker", fix)))
	}

	settings := job.Container{
		ForcePull:  docker.Get("forcePullImage").Bool(false),
		Parameters: readParameters(docker.Get("parameters")),
		Volumes:    readVolumes(f.Get("volumes"), c.wantsImage),
	}
	if !image.Empty() {
		settings.Image = readImage(image)
		c.docker = &settings
		if mesos {
			kind.Warn("the image runs through Docker, not Mesos's own containerizer; the command starts in the image's WORKDIR, and fetched files are in $MESOS_SANDBOX")
		}
	}
	if privileged := docker.Get("privileged"); privileged.Bool(false) {
		privileged.Warn(noPrivileges)
	}
	warnIgnored(f, ignoredInContainer)
	warnIgnored(docker, ignoredInDocker)
	for _, fields := range []*doc.Fields{f, docker} {
		warnMisplaced(fields, "container")
		fields.Close()
	}
	return c
}
