package cmdutil

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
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
	DefaultListen = "127.0.0.1:8080"
	ServerEnv     = "TFMESOS_SERVER"
	serverCAEnv   = "TFMESOS_SERVER_CA"
	TokenEnv      = "TFMESOS_TOKEN"
)

// OnServer makes a command talk to a server. A subcommand shares the flags of a parent that does.
func (t *Terminal) OnServer(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	if cmd.Flag("server") == nil {
		AddServerFlags(cmd.PersistentFlags(), "the server", "http://"+DefaultListen)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := t.ServerClient(cmd)
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}

// AddServerFlags adds the flags that ServerClient reads. In their help, which names the server, and fallback its last default.
func AddServerFlags(flags *pflag.FlagSet, which, fallback string) {
	flags.String("server", "", "`URL` of "+which+" (default $"+ServerEnv+", the config file's, or "+fallback+"); its token is $"+TokenEnv)
	flags.String("server-ca", "", "`FILE` of the certificates to trust for the server (default $"+serverCAEnv+", the config file's, or the system's)")
}

// ServerClient returns a client for the server that a flag, a variable or the config file names.
func (t *Terminal) ServerClient(cmd *cobra.Command) (*client.Client, error) {
	file, err := t.ConfigFile()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(cmd.Flag("server").Value.String(), os.Getenv(ServerEnv), file.Server)
	ca := cmp.Or(cmd.Flag("server-ca").Value.String(), os.Getenv(serverCAEnv), file.ServerCA)
	if address == "" { // this machine's own server
		address, ca = cmp.Or(localAddress(file.Listen), DefaultListen), cmp.Or(ca, file.TLSCert)
	}
	c, err := newClient(address, ca)
	if err != nil {
		return nil, err
	}
	c.Notify = func(text string) { t.Say("%s", text) }
	if own, ok := tokensServer(file, c.URL()); !ok && strings.TrimSpace(os.Getenv(TokenEnv)) == "" {
		t.Say("warning: %s is for %s, so no token is sent to %s; set %s to that server's", file.Where("tokenFile"), own, c.URL(), TokenEnv)
		return c, nil
	}
	c.Token, err = ReadToken(file)
	return c, err
}

// tokensServer returns the server that the file's token is for, and whether it may be sent to an address. The token
// of a file that names no server is for any.
func tokensServer(file *config.File, address string) (own string, ok bool) {
	own = cmp.Or(file.Server, localAddress(file.Listen))
	if own == "" || file.TokenFile == "" {
		return own, true
	}
	to, err := url.Parse(address)
	if err != nil {
		return own, false
	}
	matches := func(named, certificates string) bool {
		if !strings.Contains(named, "://") {
			if named = "//" + named; certificates != "" {
				named = "https:" + named
			}
		}
		u, err := url.Parse(named)
		return err == nil && (u.Scheme != "https" || to.Scheme == "https") && endpoint(u, cmp.Or(u.Scheme, to.Scheme)) == endpoint(to, to.Scheme)
	}
	return own, file.Server != "" && matches(file.Server, file.ServerCA) || file.Listen != "" && matches(localAddress(file.Listen), file.TLSCert)
}

// endpoint spells a server's address in one way.
func endpoint(u *url.URL, scheme string) string {
	host, port := strings.ToLower(u.Hostname()), "80"
	if host == "localhost" || host == "" {
		host = "127.0.0.1"
	}
	if scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(host, cmp.Or(u.Port(), port)) + strings.TrimRight(u.Path, "/")
}

// newClient takes a file of certificates to mean TLS, where the address has no scheme.
func newClient(address, caFile string) (*client.Client, error) {
	if caFile != "" && !strings.Contains(address, "://") {
		address = "https://" + address
	}
	c, err := client.New(address)
	if err != nil || caFile == "" {
		return c, err
	}
	const most = 4 << 20
	certificates, err := ReadPath(caFile, most)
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

// ReadToken returns the API's token, or "".
func ReadToken(file *config.File) (string, error) {
	token := strings.TrimSpace(os.Getenv(TokenEnv))
	if token != "" || file.TokenFile == "" {
		return token, nil
	}
	token, err := secret.Read(file.TokenFile)
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		err = fmt.Errorf("%s has more than one line; keep only the token in it", file.TokenFile)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w (%s takes its place, if set)", file.Where("tokenFile"), err, TokenEnv)
	}
	return token, nil
}
