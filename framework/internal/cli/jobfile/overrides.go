package jobfile

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// EnvUsage describes the flag whose values Variables reads.
const EnvUsage = "set `NAME=VALUE`, or pass on your own NAME; may be repeated"

// AddOverrideFlags adds the flags whose values ReadAll puts in place of the files' own.
func AddOverrideFlags(cmd *cobra.Command) {
	cmd.Flags().String("id", "", "give the file's one job this `ID`, in place of its own")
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
	if gpus, _ := flags.GetInt("gpus"); gpus < 0 {
		return fmt.Errorf("--gpus is %d; give the number of GPUs for each task", gpus)
	} else if flags.Changed("gpus") {
		o.GPUs = &gpus
	}
	if flags.Changed("env") {
		o.Env, err = Variables(flags.Lookup("env").Value.(pflag.SliceValue).GetSlice())
	}
	r.Options.ID, r.Options.GPUs, r.Options.Env = o.ID, o.GPUs, o.Env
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
