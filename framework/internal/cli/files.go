package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// jobFile is a file that was read and found valid.
type jobFile struct {
	name string
	data []byte
	spec.Result
	// options carry to the API the settings that the file was read with.
	options client.SubmitOptions
}

// addSweepFlags adds the flags that make a sweep of each job that a jobReader reads.
func addSweepFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("sweep", "", "run an experiment for each parameter set in this `FILE`: CSV, JSON Lines, or a grid or list in JSON or YAML")
	flags.Int("array", 0, "run `N` experiments, with "+sweep.ArrayIndex+" from 0")
	flags.StringArray("set", nil, "set `NAME=VALUE` in every run; repeat a name with other values to sweep over them")
	flags.Int("max-parallel", 0, "run at most `N` experiments of a job at once")
}

// jobReader reads job files with what the config file, --image and the flags of a sweep add to them.
type jobReader struct {
	// options carry the same additions to the API.
	options  client.SubmitOptions
	term     *terminal
	settings spec.Settings
	flags    sweep.Flags
}

// newJobReader returns a reader for a command's flags. A server may have a default image, so files for one need not name any.
func newJobReader(cmd *cobra.Command, term *terminal, forServer bool) (*jobReader, error) {
	file, err := term.configFile()
	if err != nil {
		return nil, err
	}
	r := &jobReader{term: term, settings: file.Jobs}
	if image := cmd.Flag("image"); image.Changed {
		r.settings.Image = image.Value.String()
		if err := spec.CheckImage(r.settings.Image); err != nil {
			return nil, fmt.Errorf("--image %w", err)
		}
	}
	r.flags, err = sweepFlags(cmd, term.In)
	r.options = submitOptions(r.settings, r.flags)
	if forServer {
		r.settings.DefaultImage = cmp.Or(r.settings.DefaultImage, "unknown")
	}
	return r, err
}

// sweepFlags returns what a sweep's flags ask for, which is nothing for a command that lacks them.
func sweepFlags(cmd *cobra.Command, stdin io.Reader) (sweep.Flags, error) {
	var given sweep.Flags
	flags := cmd.Flags()
	for name, n := range map[string]*int{"array": &given.Array, "max-parallel": &given.MaxParallel} {
		if *n, _ = flags.GetInt(name); flags.Changed(name) && (*n < 1 || *n > sweep.MaxExperiments) {
			return given, fmt.Errorf("--%s is %d; give 1 to %d", name, *n, sweep.MaxExperiments)
		}
	}
	if flags.Changed("set") { // GetStringArray goes through CSV, which changes some values
		given.Set = flags.Lookup("set").Value.(pflag.SliceValue).GetSlice()
	}
	if flags.Changed("sweep") {
		path := flags.Lookup("sweep").Value.String()
		name, data, err := readInput(path, stdin, sweep.MaxFileSize)
		if err != nil {
			return given, fmt.Errorf("--sweep %q: %w; name a CSV, JSON Lines or JSON file, or give values with --set", path, err)
		}
		given.File = &sweep.File{Name: name, Data: data}
	}
	return given, nil
}

func submitOptions(settings spec.Settings, flags sweep.Flags) client.SubmitOptions {
	options := client.SubmitOptions{
		Image: settings.Image, DefaultImage: settings.DefaultImage,
		Sweep: (*client.File)(flags.File), Set: flags.Set, Array: flags.Array, MaxParallel: flags.MaxParallel,
	}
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
// It returns them in the order in which to submit them.
func readJobFiles(cmd *cobra.Command, term *terminal, paths []string, forServer bool) ([]jobFile, error) {
	if flag := cmd.Flag("sweep"); flag != nil && flag.Value.String() == "-" && slices.Contains(paths, "-") {
		return nil, errors.New("standard input cannot be both a job file and --sweep; name a file for one of them")
	}
	reader, err := newJobReader(cmd, term, forServer)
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
		if invalid, ok := errors.AsType[*spec.Error](err); ok {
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

// readInput reads a file or, for -, standard input, as far as readPath does.
func readInput(path string, stdin io.Reader, limit int64) (name string, data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(io.LimitReader(stdin, limit+1))
		return "standard input", data, err
	}
	data, err = readPath(path, limit)
	return path, data, err
}
