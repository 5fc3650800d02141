package target

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

const secretEnv = "MESOS_SECRET"

// mesosFlags say how to find a Mesos cluster, and how to get in.
type mesosFlags struct {
	master, principal, secretFile string
	tls                           mesos.TLSFiles
	// takenSecret has been taken out of the environment.
	takenSecret string
}

func (m *mesosFlags) register(set *pflag.FlagSet) {
	set.StringVar(&m.master, "master", "", "Mesos master as `HOST:PORT` or URL, several with commas, zk://HOST:PORT/PATH or file:///PATH "+
		"(default $"+masterEnv+", the config file's, or the embedded cluster)")
	set.StringVar(&m.principal, "principal", "", "`NAME` to authenticate with, to the master and agents")
	set.StringVar(&m.secretFile, "secret-file", "", "`FILE` that holds the principal's secret (default $"+secretEnv+" itself)")
	set.StringVar(&m.tls.CA, "mesos-ca", "", "use TLS to the master and agents, and trust the authorities in `FILE`, or with \""+
		mesos.SystemCA+"\" this machine's")
	set.StringVar(&m.tls.Cert, "mesos-cert", "", "`FILE` of a client certificate to show the master and agents")
	set.StringVar(&m.tls.Key, "mesos-key", "", "`FILE` of that certificate's key")
}

// resolveMesos fills in the masters and the credentials.
func (f *Flags) resolveMesos(c *app.Config, file *config.File, master string) (err error) {
	if c.Principal, c.Secret, err = f.credential(file); err != nil {
		return err
	}
	if c.MesosTLS, err = f.loadTLS(file); err != nil {
		return err
	}
	if f.master != "" {
		if err := mesos.CheckMasters(f.master); errors.Is(err, mesos.ErrInlineDigest) {
			return fmt.Errorf("--master: %w", err)
		}
	}
	masters, err := mesos.ReadMasters(master, c.MesosTLS != nil)
	if err != nil {
		return fmt.Errorf("--master or %s: %w", masterEnv, err)
	}
	if c.Masters, c.ZooKeeperDigest = masters.URLs, masters.Digest; masters.File != "" { // it may hold ZooKeeper's password
		c.Policy.Private = append(c.Policy.Private, masters.File)
	}
	return nil
}

// loadTLS names the line of the config file that a failure is due to, if it is due to one.
func (f *Flags) loadTLS(file *config.File) (*tls.Config, error) {
	files := mesos.TLSFiles{
		CA:   cmdutil.FlagOr(f.cmd, "mesos-ca", file.MesosTLS.CA),
		Cert: cmdutil.FlagOr(f.cmd, "mesos-cert", file.MesosTLS.Cert),
		Key:  cmdutil.FlagOr(f.cmd, "mesos-key", file.MesosTLS.Key),
	}
	security, err := files.Load()
	if err == nil {
		return security, nil
	}
	switch _, ofCA := (mesos.TLSFiles{CA: files.CA}).Load(); {
	case ofCA != nil && f.tls.CA == "":
		err = fmt.Errorf("%s: %w", file.Where("mesosCa"), err)
	case ofCA == nil && f.tls.Cert == "" && files.Cert != "":
		err = fmt.Errorf("%s: %w", file.Where("mesosCert"), err)
	}
	return nil, err
}

func (f *Flags) credential(file *config.File) (principal, password string, err error) {
	principal, path, source := cmdutil.FlagOr(f.cmd, "principal", file.Principal), f.secretFile, "--secret-file"
	if password = cmp.Or(os.Getenv(secretEnv), f.takenSecret); path == "" && password != "" && principal != "" {
		return principal, password, nil
	}
	if path == "" {
		source = file.Where("secretFile")
	}
	switch path = cmp.Or(path, file.SecretFile); {
	case (principal == "") != (path == ""):
		return "", "", errors.New("--principal and --secret-file (principal and secretFile in the config file) go together; " +
			"the secret may also be in " + secretEnv)
	case path == "":
		return "", "", nil
	}
	if password, err = secret.Read(path); err != nil {
		return "", "", fmt.Errorf("%s: %w", source, err)
	}
	return principal, password, nil
}

// withoutMesos refuses the flags that the embedded cluster has no use for, and
// takes Mesos's secrets out of the environment, which its tasks inherit.
func (m *mesosFlags) withoutMesos() error {
	m.takenSecret = cmp.Or(os.Getenv(secretEnv), m.takenSecret)
	switch {
	case m.principal != "" || m.secretFile != "":
		return errors.New("--principal and --secret-file are for a Mesos cluster; name it with --master")
	case m.tls != mesos.TLSFiles{}:
		return errors.New("--mesos-ca, --mesos-cert and --mesos-key are for a Mesos cluster; name it with --master")
	case errors.Is(mesos.CheckMasters(os.Getenv(masterEnv)), mesos.ErrInlineDigest):
		return errors.Join(os.Unsetenv(secretEnv), os.Unsetenv(masterEnv))
	}
	return os.Unsetenv(secretEnv)
}
