package jobfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// EnvUsage describes the flag whose values Variables reads.
const EnvUsage = "set `NAME=VALUE`, or pass on your own NAME; may be repeated"

// AddOverrideFlags adds the flags whose values ReadAll puts in place of the files' own.
func AddOverrideFlags(cmd *cobra.Command) {
	cmd.Flags().String("id", "", "give the file's one job this `ID`, in place of its own")
	cmd.Flags().String("prefix", "", "put the jobs under this `GROUP`, with their dependencies on one another")
	cmd.Flags().Int("gpus", 0, "`N` GPUs for each task but a ps, in place of the file's")
	cmd.Flags().StringArrayP("env", "e", nil, EnvUsage)
}

func (r *Reader) readOverrides(flags *pflag.FlagSet, files int) (err error) {
	o := &r.overrides
	switch o.ID, _ = flags.GetString("id"); {
	case flags.Changed("id") && o.ID == "":
		return errors.New("--id is empty; give one such as train")
	case o.ID != "" && files > 1:
		return errors.New("--id names one job; give one file, or leave it out")
	}
	if o.Prefix, _ = flags.GetString("prefix"); flags.Changed("prefix") {
		if err := spec.CheckPrefix(o.Prefix); err != nil {
			return fmt.Errorf("--prefix %w", err)
		}
	}
	if extend, _ := flags.GetBool("extend"); extend { // only the server knows which sweeps there are
		r.extends = func(string) bool { return false }
	}
	if gpus, _ := flags.GetInt("gpus"); gpus < 0 {
		return fmt.Errorf("--gpus is %d; give the number of GPUs for each task", gpus)
	} else if flags.Changed("gpus") {
		o.GPUs = &gpus
	}
	if flags.Changed("env") {
		o.Env, err = Variables(flags.Lookup("env").Value.(pflag.SliceValue).GetSlice())
	}
	r.Options.ID, r.Options.Prefix, r.Options.GPUs, r.Options.Env = o.ID, o.Prefix, o.GPUs, o.Env
	return err
}

// Variables reads the values of --env.
func Variables(given []string) (map[string]string, error) {
	env := map[string]string{}
	for _, text := range given {
		name, value, found := strings.Cut(text, "=")
		if !found {
			if value, found = os.LookupEnv(name); !found {
				return nil, fmt.Errorf("--env %q: you have no such variable to pass on; give NAME=VALUE", name)
			}
		}
		if env[name] = value; !utf8.ValidString(name + "=" + value) {
			return nil, errors.New("--env has bytes that are not UTF-8; put them in a file, and ship it with --upload")
		}
	}
	return env, nil
}

// prefixAcross reads again each file that depends on a job of another by its full id, so that the prefix moves that dependency too.
func (r *Reader) prefixAcross(files []File) (err error) {
	prefix, moved := path.Join("/", r.overrides.Prefix), map[string]bool{}
	for _, file := range files {
		for _, job := range file.Jobs {
			moved[strings.TrimPrefix(job.ID, prefix)] = true
		}
	}
	for i := 0; i < len(files) && prefix != "/" && err == nil; i++ {
		ids := map[string]bool{}
		for _, job := range files[i].Jobs {
			for _, id := range job.Dependencies {
				if moved[id] {
					ids[id] = true
				}
			}
		}
		if again := *r; len(ids) > 0 {
			again.overrides.Prefixed = slices.Sorted(maps.Keys(ids))
			again.Options.Prefixed = again.overrides.Prefixed
			files[i], err = again.Parse(files[i].Name, files[i].Data, files[i].dir)
		}
	}
	return err
}
