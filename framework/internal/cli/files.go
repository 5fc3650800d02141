package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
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
func jobSettings(cmd *cobra.Command, term *terminal) (spec.Settings, error) {
	file, err := term.configFile()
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

// jobReader reads job files with what the config file and the flags add to them.
type jobReader struct {
	term     *terminal
	settings spec.Settings
	flags    sweep.Flags
	options  client.SubmitOptions
}

// A server may have a default image, so files that are bound for one need not name any.
func newJobReader(cmd *cobra.Command, term *terminal, settings spec.Settings, forServer bool) (*jobReader, error) {
	flags, err := sweepFlags(cmd, term.In)
	options := submitOptions(settings)
	options.Sweep, options.Set, options.Array, options.MaxParallel = (*client.File)(flags.File), flags.Set, flags.Array, flags.MaxParallel
	if forServer {
		settings.DefaultImage = cmp.Or(settings.DefaultImage, "unknown")
	}
	return &jobReader{term, settings, flags, options}, err
}

// readJobFiles reads every file, so that one run shows all that is wrong with them.
// It returns them in the order in which to submit them.
func readJobFiles(cmd *cobra.Command, term *terminal, paths []string, settings spec.Settings, forServer bool) ([]jobFile, error) {
	if flag := cmd.Flag("sweep"); flag != nil && flag.Value.String() == "-" && slices.Contains(paths, "-") {
		return nil, errors.New("standard input cannot be both a job file and --sweep; name a file for one of them")
	}
	reader, err := newJobReader(cmd, term, settings, forServer)
	if err != nil {
		return nil, err
	}
	var files []jobFile
	var problems []spec.Problem
	for _, path := range paths {
		name, data, err := readInput(path, term.In, spec.MaxFileSize)
		if err != nil {
			problems = append(problems, spec.Problem{File: name, Message: err.Error(), Fix: "name a job file, or - for standard input"})
			continue
		}
		file, err := reader.parse(name, data, filepath.Dir(path))
		if invalid := (*spec.Error)(nil); errors.As(err, &invalid) {
			// Each file finds the same fault in a flag.
			problems = append(problems, slices.DeleteFunc(invalid.Problems, func(p spec.Problem) bool { return slices.Contains(problems, p) })...)
			continue
		}
		files = append(files, file)
	}
	files, together := orderFiles(files)
	if problems = append(problems, together...); len(problems) > 0 {
		return nil, &spec.Error{Problems: problems}
	}
	return files, nil
}

// readMadeFile is readJobFiles for one file that a command has built, which messages call name.
func readMadeFile(cmd *cobra.Command, term *terminal, name string, data []byte, settings spec.Settings, forServer bool) ([]jobFile, error) {
	reader, err := newJobReader(cmd, term, settings, forServer)
	if err != nil {
		return nil, err
	}
	file, err := reader.parse(name, data, ".")
	if err != nil {
		return nil, err
	}
	return []jobFile{file}, nil
}

// parse reads a job file, and the sweep files that it names, from dir.
func (r *jobReader) parse(name string, data []byte, dir string) (file jobFile, err error) {
	file = jobFile{name: name, data: data, options: r.options}
	file.options.Files = map[string][]byte{}
	open := sweepOpener(dir, file.options.Files)
	file.Result, err = spec.Submission{Name: name, Data: data, Settings: r.settings, Flags: r.flags, Open: open}.Parse()
	if err != nil {
		r.term.warn(file.Warnings) // a misspelt key is often why another is missing
	}
	return file, err
}

// sweepOpener opens the sweep files that a job names, from dir, and keeps each in opened.
func sweepOpener(dir string, opened map[string][]byte) func(string) (sweep.File, error) {
	return func(named string) (sweep.File, error) {
		path := named
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, named)
		}
		contents, err := readPath(path, sweep.MaxFileSize)
		if err != nil {
			return sweep.File{}, fmt.Errorf("%s: %w; give its path from the job file's folder", diag.Quote(path), err)
		}
		opened[named] = contents
		return sweep.File{Name: path, Data: contents}, nil
	}
}

// readInput reads a file or, for -, standard input. It stops one byte past limit, which is enough for a parser to refuse it.
func readInput(path string, stdin io.Reader, limit int64) (name string, data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(io.LimitReader(stdin, limit+1))
		return "standard input", data, err
	}
	data, err = readPath(path, limit)
	return path, data, err
}

// readPath returns errors that leave out the path.
func readPath(path string, limit int64) (data []byte, err error) {
	opened, err := os.Open(path)
	if err == nil {
		defer opened.Close()
		data, err = io.ReadAll(io.LimitReader(opened, limit+1))
	}
	if withPath := (*fs.PathError)(nil); errors.As(err, &withPath) {
		err = withPath.Err
	}
	return data, err
}
