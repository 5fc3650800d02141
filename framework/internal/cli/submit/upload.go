package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// namesPerReason is how many of the names that one ignore file leaves out are shown, but for a dry run.
const namesPerReason = 20

// credentialVariables each name files that hold credentials.
var credentialVariables = []string{
	"GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_FEDERATED_TOKEN_FILE",
	"KUBECONFIG", "REGISTRY_AUTH_FILE", "HF_TOKEN_PATH", "NETRC", "PGPASSFILE",
}

// secretKeys spares the parsing of a JSON file that cannot be a config file with secrets.
var secretKeys = regexp.MustCompile(`(?i)secrets.?dir|(token|secret|password).?file|(tls|mesos).?key|docker.?config|zk://`)

// packUpload packs the folder that --upload names, if any, and says what it leaves out.
func (s *submission) packUpload() error {
	flag := s.cmd.Flag("upload")
	if !flag.Changed {
		return nil
	}
	dir := flag.Value.String()
	if dir == "" {
		return errors.New("--upload is empty; name a folder, or . for this one")
	}
	options := upload.Options{
		Output:       s.flagOr("output-root", s.where.Config.OutputRoot),
		Secrets:      append(secretsIn(s.where.Config), s.flagOr("secret-file", "")),
		SecretValues: []string{os.Getenv(cmdutil.TokenEnv), os.Getenv("MESOS_SECRET")},
		SecretsOf:    secretsOf,
	}
	for _, variable := range credentialVariables {
		options.Secrets = append(options.Secrets, filepath.SplitList(os.Getenv(variable))...)
	}
	archive, err := options.Pack(dir)
	if err != nil {
		return fmt.Errorf("--upload %s: %w", dir, err)
	}
	for _, warning := range archive.Warnings {
		s.Say("warning: --upload %s: %s", dir, warning)
	}
	s.Say("uploading %s: %s, %s", dir, cmdutil.Counted(archive.Files, "file"), units.BytesSize(float64(archive.Size)))
	for _, line := range omissions(archive.LeftOut, s.flagOr("dry-run", "") == "true") {
		s.Say("%s", line)
	}
	s.upload = archive
	return nil
}

// flagOr is cmdutil.FlagOr for a flag that rerun and retry lack.
func (s *submission) flagOr(name, inFile string) string {
	if s.cmd.Flag(name) == nil {
		return inFile
	}
	return cmdutil.FlagOr(s.cmd, name, inFile)
}

// sendUpload sends what packUpload has packed, if anything, and returns how to name it.
func (s *submission) sendUpload(ctx context.Context, c *client.Client) (id string, git *client.Git, err error) {
	if s.upload == nil {
		return "", nil, nil
	}
	if s.upload.Commit != "" {
		git = &client.Git{Commit: s.upload.Commit, Dirty: s.upload.Dirty}
	}
	stored, err := c.Upload(ctx, s.upload.Data)
	return stored.ID, git, cmdutil.FromServer(err)
}

// uploadTo packs and sends the folder of a command that has no target to choose.
func (s *submission) uploadTo(ctx context.Context, c *client.Client) (id string, git *client.Git, err error) {
	if s.where.Config, err = s.ConfigFile(); err == nil {
		err = s.packUpload()
	}
	if err != nil {
		return "", nil, err
	}
	return s.sendUpload(ctx, c)
}

// secretsIn returns the paths of credentials that a config file names.
func secretsIn(f *config.File) []string {
	paths := []string{f.TokenFile, f.SecretFile, f.SecretsDir, f.TLSKey, f.MesosTLS.Key, f.DockerConfig}
	for _, source := range f.Registries {
		paths = append(paths, source.PasswordFile)
	}
	if strings.Contains(f.Master, "@") { // ZooKeeper's login
		paths = append(paths, f.Path)
	}
	return paths
}

// secretsOf reads a file in the folder as a config file, since the server's need not be this command's.
func secretsOf(file string, data []byte) []string {
	if !secretKeys.Match(data) {
		return nil
	}
	parsed, err := config.Parse(file, data)
	if err != nil {
		return nil
	}
	return secretsIn(&parsed)
}

// omissions returns a line for each reason why something is left out.
func omissions(leftOut []upload.Omission, all bool) []string {
	var reasons []string
	names := map[string][]string{}
	for _, o := range leftOut {
		if names[o.Reason] == nil {
			reasons = append(reasons, o.Reason)
		}
		names[o.Reason] = append(names[o.Reason], o.Name)
	}
	var lines []string
	for _, reason := range reasons {
		list := names[reason]
		// Those at the top are the likeliest to be missed.
		slices.SortStableFunc(list, func(a, b string) int { return depth(a) - depth(b) })
		switch {
		case reason == upload.Credentials:
			lines = append(lines, fmt.Sprintf(`left out as credentials: %s; give the job "secrets", or send one with a line such as !%s in %s`,
				strings.Join(list, ", "), list[0], upload.OwnIgnore))
		case reason == upload.OwnFiles:
			lines = append(lines, fmt.Sprintf("left out as %s: %s", reason, strings.Join(list, ", ")))
		case len(list) > namesPerReason && !all:
			lines = append(lines, fmt.Sprintf("left out by %s: %s, and %d more, which submit --dry-run lists",
				reason, strings.Join(list[:namesPerReason], ", "), len(list)-namesPerReason))
		default:
			lines = append(lines, fmt.Sprintf("left out by %s: %s", reason, strings.Join(list, ", ")))
		}
	}
	return lines
}

func depth(name string) int { return strings.Count(strings.TrimSuffix(name, "/"), "/") }
