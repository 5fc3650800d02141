package app

import (
	"crypto/tls"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/registry"
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/webhook"
)

// Config describes a framework.
type Config struct {
	// Transient marks a framework that ends with this process, and takes its tasks along.
	Transient  bool
	DataDir    string
	OutputRoot string
	// DefaultOutputRoot says that the user gave no OutputRoot, so a Mesos cluster's agents do not share it.
	DefaultOutputRoot bool
	// CopyOutputs has outputs copied from sandboxes in any case. CopyEvery is the longest time between copies, or 0 for its default.
	CopyOutputs bool
	CopyEvery   time.Duration

	// Masters are the URLs of a Mesos cluster. With none, Embedded describes the cluster to start.
	Masters         []string
	ZooKeeperDigest string
	MesosTLS        *tls.Config
	// TakeOver lets a server take its framework id from another scheduler.
	TakeOver bool
	Embedded Embedded

	Name, User        string
	Roles             []string
	Principal, Secret string
	GPUResource       string

	Executor, Advertise string
	UnreachableTimeout  time.Duration

	// Logins are for pulling images, and Prepull lists those that every agent should have.
	Logins  *registry.Logins
	Prepull []string
	Sharing sharing.Config
	// Jobs contains what the config file adds to every job.
	Jobs spec.Settings
	// Retention says which finished jobs a server keeps.
	Retention job.Retention
	// Audit bounds a server's audit log, and Description is what that says of its start.
	Audit       audit.Retention
	Description string
	// Webhooks are a server's receivers, with their keys.
	Webhooks []webhook.Receiver
	// Artifacts, if set, is the absolute path of the folder that a server keeps its uploads in, and Results limits what it keeps.
	Artifacts string
	Results   results.Limits
	// Keyring contains the API's tokens, if it has any.
	Keyring *auth.Keyring
	Policy  policy.Policy
	Secrets secret.Store
	// Namespaces gives each user the ids under their own name.
	Namespaces bool
	// MaxQueuedTasks and MaxRequestRate are 0 for the API's defaults.
	MaxQueuedTasks, MaxRequestRate int

	Log *logrus.Logger
	// Drops are the counters that a server's metrics show beside the framework's own.
	Drops metrics.Drops
}

func (c Config) rules(outputRoot string) control.Rules {
	return control.Rules{
		Policy: c.fullPolicy(outputRoot), Secrets: c.Secrets, Sharing: c.Sharing, Namespaces: c.Namespaces,
		Jobs: c.Jobs, MaxQueuedTasks: c.MaxQueuedTasks, MaxRequestRate: c.MaxRequestRate,
	}
}
