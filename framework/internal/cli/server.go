package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

// Where a command finds its server, if no flag says.
const (
	defaultListen = "127.0.0.1:8080"
	serverEnv     = "TFMESOS_SERVER"
	serverCAEnv   = "TFMESOS_SERVER_CA"
	tokenEnv      = "TFMESOS_TOKEN"
)

// onServer makes a command talk to a server. A subcommand shares the flags of a parent that does.
func (t *terminal) onServer(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	if cmd.Flag("server") == nil {
		addServerFlags(cmd.PersistentFlags(), "the server", "http://"+defaultListen)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := t.serverClient(cmd)
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}

// addServerFlags adds the flags that serverClient reads. Which and fallback are words of their help.
func addServerFlags(flags *pflag.FlagSet, which, fallback string) {
	flags.String("server", "", "`URL` of "+which+" (default $"+serverEnv+", the config file's, or "+fallback+"); its token is $"+tokenEnv)
	flags.String("server-ca", "", "`FILE` of the certificates to trust for the server (default $"+serverCAEnv+", the config file's, or the system's)")
}

// serverClient returns a client for the server that a flag, a variable or the config file names.
func (t *terminal) serverClient(cmd *cobra.Command) (*client.Client, error) {
	file, err := t.configFile()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(cmd.Flag("server").Value.String(), os.Getenv(serverEnv), file.Server)
	ca := cmp.Or(cmd.Flag("server-ca").Value.String(), os.Getenv(serverCAEnv), file.ServerCA)
	if address == "" { // this machine's own server
		address, ca = cmp.Or(localAddress(file.Listen), defaultListen), cmp.Or(ca, file.TLSCert)
	}
	c, err := newClient(address, ca)
	if err != nil {
		return nil, err
	}
	c.Token, err = readToken(file)
	return c, err
}

// newClient takes a file of certificates to mean TLS, where the address has no scheme.
func newClient(address, caFile string) (*client.Client, error) {
	if caFile == "" {
		return client.New(address)
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	c, err := client.New(address)
	if err != nil {
		return nil, err
	}
	const most = 4 << 20
	certificates, err := readPath(caFile, most)
	if err == nil {
		err = c.Trust(certificates)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check --server-ca, %s and the config file's serverCa", caFile, err, serverCAEnv)
	}
	return c, nil
}

// localAddress returns where this machine reaches a server of its own that listens on an address.
func localAddress(listen string) string {
	if host, port, err := net.SplitHostPort(listen); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return listen
}

// readToken returns the API's token, or "".
func readToken(file *config.File) (string, error) {
	token := strings.TrimSpace(os.Getenv(tokenEnv))
	if token != "" || file.TokenFile == "" {
		return token, nil
	}
	token, err := secret.Read(file.TokenFile)
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		err = fmt.Errorf("%s has more than one line; keep only the token in it", file.TokenFile)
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

// valueOr is flagOr for a flag whose value is not text. inFile is nil if the file does not set it.
func valueOr[T any](cmd *cobra.Command, name string, value T, inFile *T) T {
	if inFile == nil || cmd.Flag(name).Changed {
		return value
	}
	return *inFile
}

// readPath stops one byte past limit, which is enough for a parser to refuse the file. Its errors leave out the path.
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
