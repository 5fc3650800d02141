package tfmesospb

import (
	_ "crypto/sha256" // for digests in references
	"strings"

	"github.com/distribution/reference"
)

// The images that help texts, advice and new job files name. A test in ./docs checks that
// the manual and the examples agree with them.
//
// Later official GPU images contain cuDNN 8 while their TensorFlow loads cuDNN 9, so they
// see no GPU. Read docs/images.md before changing the version.
const (
	// TensorFlowImage is for jobs without a real GPU.
	TensorFlowImage = "tensorflow/tensorflow:2.17.0"
	// TensorFlowGPUImage has the same TensorFlow, with the CUDA libraries that it loads.
	TensorFlowGPUImage = TensorFlowImage + "-gpu"
)

// ImageDigestVariable has the image's Digest, in the environment of an executor in a container. Only whoever calls Docker can know it.
const ImageDigestVariable = "TFMESOS_IMAGE_DIGEST"

// InspectedImage is what Docker says of an image.
type InspectedImage struct {
	ID          string
	RepoDigests []string
	Config      struct{ StopSignal, User string }
}

// Digest returns a name for the image that cannot come to mean another. That is REPOSITORY@DIGEST, with the
// repository of the name that was asked for if it can be, or else the id of an image that no registry is known to have.
func (i InspectedImage) Digest(asked string) string {
	if named, err := reference.ParseNormalizedNamed(asked); err == nil {
		for _, digest := range i.RepoDigests {
			if strings.HasPrefix(digest, reference.FamiliarName(named)+"@") {
				return digest
			}
		}
	}
	if len(i.RepoDigests) > 0 {
		return i.RepoDigests[0]
	}
	return i.ID
}

// Options returns those of docker run that tell an executor of its image.
func (i InspectedImage) Options(asked string) []string {
	options := []string{"--env=" + ImageDigestVariable + "=" + i.Digest(asked)}
	if signal := i.Config.StopSignal; signal != "" {
		options = append(options, "--env="+ImageSignalVariable+"="+signal)
	}
	return options
}

// WhyNotPulled returns "" unless the name is an image's id, which docker pull would take for a tag of a repository "sha256".
func WhyNotPulled(name string) string {
	if !strings.HasPrefix(name, "sha256:") {
		return ""
	}
	return "this host has no such image, and an id cannot be pulled; name the image by its tag or digest, in a rerun with --image"
}
