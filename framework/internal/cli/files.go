package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// jobFile is a file that was read and found valid.
type jobFile struct {
	name string
	data []byte
	spec.Result
	// options carry to the API the settings that the file was read with.
	options client.SubmitOptions
	upload  *upload.Archive // nil without --upload
}

func addImageFlag(cmd *cobra.Command) {
	cmd.Flags().String("image", "", "run every job in this `IMAGE`, in place of its own or of none")
}

// jobSettings returns what the config file and --image add to every job.
func jobSettings(cmd *cobra.Command) (spec.Settings, error) {
	file, err := configFile(cmd)
	if err != nil {
		return spec.Settings{}, err
	}
	settings := file.Jobs
	if image := cmd.Flag("image"); image.Changed {
		settings.Image = image.Value.String()
		if err := spec.CheckImage(settings.Image); err != nil {
			return settings, fmt.Errorf("--image %w", err)
		}
	}
	return settings, nil
}

func submitOptions(settings spec.Settings) client.SubmitOptions {
	options := client.SubmitOptions{Image: settings.Image, DefaultImage: settings.DefaultImage}
	for _, volume := range settings.Volumes {
		text := volume.HostPath + ":" + volume.ContainerPath
		if volume.ReadOnly {
			text += ":RO"
		}
		options.Volumes = append(options.Volumes, text)
	}
	for _, p := range settings.Parameters {
		options.DockerParameters = append(options.DockerParameters, p.Key+"="+p.Value)
	}
	return options
}

// readJobFiles reads every file, so that one run shows all that is wrong with them.
// A server may have a default image, so files that are bound for one need not name any.
func readJobFiles(term *terminal, paths []string, settings spec.Settings, forServer bool) ([]jobFile, error) {
	options := submitOptions(settings)
	if forServer {
		settings.DefaultImage = cmp.Or(settings.DefaultImage, "unknown")
	}
	var files []jobFile
	var problems []spec.Problem
	definedIn := map[string]string{}
	for _, path := range paths {
		file, err := readJobFile(path, term.In, settings)
		if invalid := (*spec.Error)(nil); errors.As(err, &invalid) {
			term.warn(file.Warnings) // a misspelt key is often why another is missing
			problems = append(problems, invalid.Problems...)
			continue
		}
		if err != nil {
			if withPath := (*fs.PathError)(nil); errors.As(err, &withPath) {
				err = withPath.Err
			}
			problems = append(problems, spec.Problem{
				File: file.name, Message: err.Error(), Fix: "name a job file, or - for standard input",
			})
			continue
		}
		for _, job := range file.Jobs {
			if other, taken := definedIn[job.ID]; taken {
				problems = append(problems, spec.Problem{
					File: file.name, Field: "id", Message: fmt.Sprintf("%s is also a job in %s", job.ID, other),
					Fix: "give each job its own id",
				})
			}
			definedIn[job.ID] = file.name
		}
		file.options = options
		files = append(files, file)
	}
	if len(problems) > 0 {
		return nil, &spec.Error{Problems: problems}
	}
	return files, nil
}

func readJobFile(path string, stdin io.Reader, settings spec.Settings) (jobFile, error) {
	file, source := jobFile{name: "standard input"}, stdin
	if path != "-" {
		file.name = path
		opened, err := os.Open(path)
		if err != nil {
			return file, err
		}
		defer opened.Close()
		source = opened
	}
	var err error
	// One byte past the limit is enough for Parse to refuse the file.
	if file.data, err = io.ReadAll(io.LimitReader(source, spec.MaxFileSize+1)); err != nil {
		return file, err
	}
	file.Result, err = spec.ParseWith(file.name, file.data, settings)
	return file, err
}
