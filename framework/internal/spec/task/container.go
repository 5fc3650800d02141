package task

import (
	"cmp"
	_ "crypto/sha256" // reference accepts only the digests that are linked in
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	dockerExample    = `{"image": "` + pb.TensorFlowGPUImage + `"}`
	containerExample = `{"docker": ` + dockerExample + `}`
	noImage          = "a container needs an image"
	noImageFix       = `name one, or remove "container" to run the command directly on a machine`
	noPrivileges     = `ignored, since a privileged container could use every GPU of its machine; the task runs unprivileged, with the GPUs that "gpus" asks for`
)

// container is what the rest of an app needs to know of its container key.
type container struct {
	// docker is nil for a task that runs on the host.
	docker *job.Container
	// wantsImage is set even if the image was refused, so that one mistake gets one message.
	wantsImage bool
	// mayHaveCommand is false for a cluster's default image: a job without a command is unlikely to want that image's.
	mayHaveCommand bool
	// parameters are the job's own.
	parameters []parameter
	// network and portMappings are left for readNetwork. Marathon 1.4 kept the mappings under docker.
	network, portMappings, oldPortMappings doc.Value
}

func readContainer(v doc.Value, settings Settings) container {
	f, ok := v.Fields(containerExample, keys.ContainerHints)
	docker, dockerOK := f.Get("docker").Fields(dockerExample, keys.DockerHints)
	kind, image := f.Get("type"), docker.Get("image")
	mesos := kind.Choice("DOCKER", "DOCKER", "MESOS") == "MESOS"
	onHost := mesos && docker.Len() == 0
	name := settings.Image
	if name == "" && image.Given() { // what is replaced may be a placeholder
		name = readOwnImage(image)
	}
	mayHaveCommand := name != "" || image.Given()
	if !onHost {
		name = cmp.Or(name, settings.DefaultImage)
	}
	wantsImage := name != "" || (!v.Empty() || docker.Len() > 0) && !onHost
	c := container{
		wantsImage:      wantsImage,
		mayHaveCommand:  mayHaveCommand || wantsImage && name == "",
		parameters:      readParameters(docker.Get("parameters")),
		network:         docker.Get("network"),
		portMappings:    f.Get("portMappings"),
		oldPortMappings: docker.Get("portMappings"),
	}
	if appc := f.Get("appc"); !appc.Empty() {
		c.wantsImage, c.mayHaveCommand = true, true
		appc.Refuse("appc images are not supported", `name a Docker image: "container": `+containerExample)
	} else if c.wantsImage && ok && dockerOK && !image.Given() && name == "" {
		fix := f.FixMissing("docker.image", noImageFix)
		image.Refuse(noImage, docker.FixMissing("image", f.FixMissing("docker", fix)))
	}

	own := job.Container{
		Mesos:      mesos,
		Image:      name,
		ForcePull:  docker.Get("forcePullImage").Bool(false),
		Parameters: slices.Concat(withoutPlaces(c.parameters), readLinuxInfo(f.Get("linuxInfo"), c.wantsImage)),
		Volumes:    readVolumes(f.Get("volumes"), c.wantsImage, nil),
	}
	if name != "" {
		c.docker = &own
	}
	if privileged := docker.Get("privileged"); privileged.Bool(false) {
		if own.Privileged = settings.AllowPrivileged; own.Privileged {
			privileged.Warn(`the task can use every GPU of its machine, so the GPU check fails there unless tfmesos.check is "report" or "off"`)
		} else {
			privileged.Warn(noPrivileges)
		}
	}
	keys.IgnoredInDocker.Warn(docker)
	if required := docker.Peek("requirePorts"); required.Given() && c.network.Is("BRIDGE") { // as in Marathon's own examples
		docker.Skip("requirePorts")
		required.Warn("ignored; on the bridge, a mapping always gets the hostPort that it names")
	}
	for _, fields := range []*doc.Fields{f, docker} {
		keys.RefuseMisplaced(fields, keys.App, `move it out of "container", to sit beside "id"`)
		fields.Close()
	}
	return c
}

// ImageFix is the advice for any ImageProblem.
const ImageFix = `give the name as docker pull takes it, such as "` + pb.TensorFlowGPUImage + `"`

// ImageProblem says what is wrong with an image's name, in words that follow it, or returns "".
func ImageProblem(image string) string {
	valid := func(name string) bool {
		_, err := reference.ParseAnyReference(name)
		return err == nil
	}
	switch {
	case valid(image):
		return ""
	case strings.HasPrefix(image, "-"):
		return "starts with a hyphen, so Docker would take it for an option"
	case strings.ContainsAny(image, "<{$"):
		return "is not the name of an image, but contains a template's placeholder"
	case strings.Contains(image, " "):
		return "contains a space"
	case valid(strings.ToLower(image)):
		return "has capitals, which Docker allows only in a tag"
	}
	return "is not the name of an image"
}

// ReadImage returns the name of an image that stands outside a job, or "" for an empty value.
func ReadImage(v doc.Value) string {
	if v.Empty() {
		return ""
	}
	image, ok := v.Text()
	if problem := ImageProblem(image); ok && problem != "" {
		v.Refuse(v.Describe()+" "+problem, ImageFix)
	}
	return image
}

// imageCharacters admits the made-up names in Marathon's own examples, which Marathon accepts.
var imageCharacters = regexp.MustCompile(`^[A-Za-z0-9\[][\w.:/@\[\]-]*$`)

func readOwnImage(v doc.Value) string {
	image, ok := v.Text()
	CheckLength(v, "MARATHON_APP_DOCKER_IMAGE="+image)
	switch problem := ImageProblem(image); {
	case !ok, problem == "":
	case strings.TrimSpace(image) == "":
		v.Refuse(noImage, noImageFix)
	case imageCharacters.MatchString(image) && !strings.Contains(image, "://"):
		v.Warn(v.Describe() + " " + problem + ", so the job will fail at its pull; " + ImageFix)
	default:
		v.Refuse(v.Describe()+" "+problem, ImageFix+", here or with --image")
	}
	return image
}
