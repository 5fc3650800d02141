package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

// configFlag is --config. Its file is read once, and only by a command that has a use for it.
type configFlag struct {
	term *terminal
	path string
	file *config.File
}

func (f *configFlag) String() string { return f.path }
func (f *configFlag) Type() string   { return "string" }

func (f *configFlag) Set(path string) error {
	if f.path = path; path == "" {
		return fmt.Errorf("name a file, or %s for none", os.DevNull)
	}
	return nil
}

func addConfigFlag(root *cobra.Command, term *terminal) {
	root.PersistentFlags().Var(&configFlag{term: term}, "config",
		"`FILE` of the cluster's settings (default $"+config.Env+", ~/.config/tfmesos/config.json or /etc/tfmesos/config.json)")
}

// configFile returns the config file, which is empty if there is none.
func configFile(cmd *cobra.Command) (*config.File, error) {
	f := cmd.Flag("config").Value.(*configFlag)
	if f.file == nil {
		file, err := config.Load(f.path)
		f.term.warn(file.Warnings)
		if err != nil {
			return nil, err
		}
		f.file = &file
	}
	return f.file, nil
}

// readToken returns the API's token, or "".
func readToken(file *config.File) (string, error) {
	token := strings.TrimSpace(os.Getenv(tokenEnv))
	if token != "" || file.TokenFile == "" {
		return token, nil
	}
	token, err := secret.Read(file.TokenFile)
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		err = fmt.Errorf("%s holds more than one line; leave the token alone in it", file.TokenFile)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w (%s takes its place, if set)", file.Where("tokenFile"), err, tokenEnv)
	}
	return token, nil
}

// flagOr returns the value of a flag that was given, or else the file's, or else the flag's default.
func flagOr(cmd *cobra.Command, name, inFile string) string {
	flag := cmd.Flag(name)
	if flag.Changed {
		return flag.Value.String()
	}
	return cmp.Or(inFile, flag.DefValue)
}
