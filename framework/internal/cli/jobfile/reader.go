// Package jobfile reads the job files that a command is given.
package jobfile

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
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// File is a file that was read and found valid.
type File struct {
	Name string
	Data []byte
	spec.Result
	// Options carry to the API the settings that the file was read with.
	Options client.SubmitOptions
	dir     string
}

// AddSweepFlags adds the flags that make a sweep of each job that a Reader reads.
func AddSweepFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("sweep", "", "run an experiment for each parameter set in this `FILE`: CSV, JSON Lines, or a grid or list in JSON or YAML")
	flags.Int("array", 0, "run `N` experiments, with "+job.ArrayIndex+" from 0")
	flags.StringArray("set", nil, "set `NAME=VALUE` in every run; repeat a name with other values to sweep over them")
	flags.Int("max-parallel", 0, "run at most `N` experiments of a job at once")
}

// Reader reads job files with what the config file, --image and the flags of a sweep add to them.
type Reader struct {
	// Options carry the same additions to the API.
	Options   client.SubmitOptions
	term      *cmdutil.Terminal
	settings  spec.Settings
	flags     sweep.Flags
	overrides spec.Overrides
	extends   func(jobID string) bool
}

// NewReader returns a reader for a command's flags. A server may have a default image, so files for one need not name any.
func NewReader(cmd *cobra.Command, term *cmdutil.Terminal, forServer bool) (*Reader, error) {
	file, err := term.ConfigFile()
	if err != nil {
		return nil, err
	}
	r := &Reader{term: term, settings: file.Jobs}
	if image := cmd.Flag("image"); image.Changed {
		r.settings.Image = image.Value.String()
		if err := spec.CheckImage(r.settings.Image); err != nil {
			return nil, fmt.Errorf("--image %w", err)
		}
	}
	r.flags, err = sweepFlags(cmd, term.In)
	r.Options = submitOptions(r.settings, r.flags)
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
		name, data, err := ReadInput(path, stdin, sweep.MaxFileSize)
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

// ReadAll reads every file, so that one run shows all that is wrong with them.
// It returns them in the order in which to submit them.
func ReadAll(cmd *cobra.Command, term *cmdutil.Terminal, paths []string, forServer bool) ([]File, error) {
	if flag := cmd.Flag("sweep"); flag != nil && flag.Value.String() == "-" && slices.Contains(paths, "-") {
		return nil, errors.New("standard input cannot be both a job file and --sweep; name a file for one of them")
	}
	reader, err := NewReader(cmd, term, forServer)
	if err == nil {
		err = reader.readOverrides(cmd.Flags(), len(paths))
	}
	if err != nil {
		return nil, err
	}
	var files []File
	var problems []spec.Problem
	for _, path := range paths {
		name, data, err := ReadInput(path, term.In, spec.MaxFileSize)
		if err != nil {
			problems = append(problems, spec.Problem{File: name, Message: err.Error(), Fix: "name a job file, or - for standard input"})
			continue
		}
		file, err := reader.Parse(name, data, filepath.Dir(path))
		if invalid, ok := errors.AsType[*spec.Error](err); ok {
			// Each file finds the same fault in a flag.
			problems = append(problems, slices.DeleteFunc(invalid.Problems, func(p spec.Problem) bool { return slices.Contains(problems, p) })...)
			continue
		}
		files = append(files, file)
	}
	if err := reader.prefixAcross(files); err != nil {
		return nil, err
	}
	files, together := orderFiles(files)
	if problems = append(problems, together...); len(problems) > 0 {
		return nil, &spec.Error{Problems: problems}
	}
	return files, nil
}

// Parse reads a job file, and the sweep files that it names, from dir.
func (r *Reader) Parse(name string, data []byte, dir string) (file File, err error) {
	file = File{Name: name, Data: data, Options: r.Options, dir: dir}
	file.Options.Files = map[string][]byte{}
	open := SweepOpener(dir, file.Options.Files)
	file.Result, err = spec.Submission{Name: name, Data: data, Settings: r.settings, Flags: r.flags, Overrides: r.overrides, Open: open, Extends: r.extends}.Parse()
	if err != nil {
		r.term.Warn(file.Warnings) // a misspelt key is often why another is missing
	}
	return file, err
}

// SweepOpener opens the sweep files that a job names, from dir, and keeps each in opened.
func SweepOpener(dir string, opened map[string][]byte) func(string) (sweep.File, error) {
	return func(named string) (sweep.File, error) {
		path := named
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, named)
		}
		contents, err := cmdutil.ReadPath(path, sweep.MaxFileSize)
		if err != nil {
			return sweep.File{}, fmt.Errorf("%s: %w; give its path from the job file's folder", diag.Quote(path), err)
		}
		opened[named] = contents
		return sweep.File{Name: path, Data: contents}, nil
	}
}

// ReadInput reads a file or, for -, standard input, as far as ReadPath does.
func ReadInput(path string, stdin io.Reader, limit int64) (name string, data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(io.LimitReader(stdin, limit+1))
		return "standard input", data, err
	}
	data, err = cmdutil.ReadPath(path, limit)
	return path, data, err
}
