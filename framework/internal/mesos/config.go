package mesos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/leader"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	defaultMasterPort = "5050"
	filePrefix        = "file://"
)

// Config describes the framework and its cluster.
type Config struct {
	// Masters and ZooKeeperDigest are as ReadMasters returns them.
	Masters           []string
	ZooKeeperDigest   string
	Principal, Secret string
	// TLS is for the masters and the agents; nil if it was not asked for.
	TLS *tls.Config

	// Holder tells this scheduler from any other that has its framework id; "" turns that check off.
	Holder string
	// TakeOver lets the first subscription take the id from one that Mesos lists as connected.
	TakeOver bool

	Name  string
	User  string
	Roles []string
	// FailoverTimeout is how long tasks outlive the scheduler.
	FailoverTimeout time.Duration
	// GiveUpAfter ends Run after so long without a subscription, and
	// GiveUpAtFirst does so if the framework has never had one. Zero means never.
	GiveUpAfter, GiveUpAtFirst time.Duration

	// GPUResource names the set resource that contains GPU ids, beside "gpus".
	GPUResource string
	// SandboxGroup is the gid of User, whose group owns each sandbox; "" if unknown.
	SandboxGroup string
	// Executor returns where an agent with these attributes fetches the executor, and its SHA-256 in hex.
	Executor func(attributes map[string]string) (url, digest string)
	// UploadURL returns where agents fetch an upload.
	UploadURL func(id string) string
	// UploadKey returns the key with which that file is encrypted.
	UploadKey func(id string) []byte
	// Server is how executors reach the scheduler. AddressFor gives its address for a container's own network, from the agent's.
	Server     *tfmesospb.Server
	AddressFor func(ip string) (string, error)
	// RestoreToken returns the token with which an attempt downloads its earlier outputs and its inputs.
	RestoreToken func(attemptID string) string
	// OutputsChanged hears that an attempt has outputs to copy, as it says at least every CopyEvery. It must not block.
	OutputsChanged func(attemptID string)
	CopyEvery      time.Duration
	// Unavailable, if set, says why no agent should be given a task for now, or returns "".
	Unavailable func() string

	// Login returns the login for an image's registry, or nil if there is none.
	Login func(ctx context.Context, image string) (*tfmesospb.Login, error)
	// SecretValue returns the value of a secret that a role names, as secret.Store.Value does.
	SecretValue func(file string, forVariable bool) ([]byte, error)

	Log logrus.FieldLogger
}

// Masters says where a cluster's masters are.
type Masters struct {
	// URLs are the masters' base URLs, or else the one zk:// URL under which they register. None has a credential.
	URLs []string
	// Digest is "user:password" for ZooKeeper, or "".
	Digest string
	// File is the one that they were read from, if any.
	File string
}

var lineBreaks = regexp.MustCompile(`\s*[\r\n]\s*`)

// ErrInlineDigest refuses a password where others could read it.
var ErrInlineDigest = errors.New("ZooKeeper's password would show here; " +
	"put the whole zk:// URL in a file that only you can read and give file:///PATH, or put it in MESOS_MASTER")

// CheckMasters reports whether ReadMasters would take a value that anyone can see. It opens no file.
func CheckMasters(value string) error {
	if strings.HasPrefix(strings.TrimSpace(value), filePrefix) {
		return nil
	}
	masters, err := ReadMasters(value, false)
	if masters.Digest != "" {
		return ErrInlineDigest
	}
	return err
}

// ReadMasters reads Mesos's own notations: masters with commas between them, each HOST, HOST:PORT or a URL;
// zk://[USER:PASSWORD@]HOST[:PORT],…/PATH; or file://PATH, which contains either. With secure, they speak TLS.
// No error quotes the value.
func ReadMasters(value string, secure bool) (Masters, error) {
	path, inFile := strings.CutPrefix(strings.TrimSpace(value), filePrefix)
	if !inFile {
		return parseMasters(value, secure)
	}
	text, err := secret.Read(path)
	if err != nil {
		return Masters{}, err
	}
	masters, err := parseMasters(lineBreaks.ReplaceAllString(strings.TrimSpace(text), ","), secure)
	if err != nil {
		return Masters{}, fmt.Errorf("%s: %w", path, err)
	}
	masters.File = path
	return masters, nil
}

func parseMasters(value string, secure bool) (Masters, error) {
	if value = strings.TrimSpace(value); strings.HasPrefix(value, leader.ZKPrefix) {
		address, digest, err := leader.ParseZooKeeper(value)
		return Masters{URLs: []string{address.String()}, Digest: digest}, err
	}
	var masters Masters
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimPrefix(strings.TrimSpace(item), "master@")
		bare := !strings.Contains(item, "://")
		if bare {
			item = transport.Scheme(secure) + item
		}
		u, err := url.Parse(item)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
			return Masters{}, errors.New("each master must be HOST, HOST:PORT or an http(s) URL; or give zk://HOST:PORT/PATH or file:///PATH")
		case u.User != nil:
			return Masters{}, errors.New("give the credential with --principal and --secret-file, not in the URL")
		case secure && u.Scheme == "http":
			return Masters{}, errors.New("an http:// master would not use the TLS settings; write https://, or leave them out")
		case bare && u.Port() == "":
			u.Host = net.JoinHostPort(u.Hostname(), defaultMasterPort)
		}
		masters.URLs = append(masters.URLs, u.Scheme+"://"+u.Host+strings.TrimRight(u.EscapedPath(), "/"))
	}
	return masters, nil
}

func (c Config) locator(ctx context.Context) *leader.Locator {
	return leader.NewLocator(ctx, c.Masters, c.ZooKeeperDigest, c.TLS != nil)
}

// Routes returns URLs on the network that the agents are on, the best first.
// ZooKeeper's own come last, since it often listens on loopback.
func Routes(ctx context.Context, config Config) []string {
	address, _, err := leader.ParseZooKeeper(config.Masters[0])
	if err != nil {
		return config.Masters
	}
	ctx, cancel := context.WithTimeout(ctx, 2*transport.DialTimeout)
	defer cancel()
	found, _ := config.locator(ctx).Locate(ctx) // Run will tell of a failure
	var near, far []string
	for _, server := range address.Servers {
		if host, _, _ := net.SplitHostPort(server); host == "localhost" || net.ParseIP(host).IsLoopback() {
			near = append(near, leader.ZKPrefix+server)
		} else {
			far = append(far, leader.ZKPrefix+server)
		}
	}
	if self, err := os.Hostname(); err == nil {
		far = append(far, leader.ZKPrefix+self) // what a master beside that ZooKeeper would advertise
	}
	return slices.Concat(found.URLs, far, near)
}
