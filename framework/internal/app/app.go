// Package app puts a running framework together: the store, the engine, the
// connection to Mesos or to an embedded cluster, and the API's routes.
package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/artifact"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/copier"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/registry"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/store"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

const (
	// A server's tasks outlive it for a week, and those of a killed submit for a minute.
	serverFailover    = 7 * 24 * time.Hour
	transientFailover = time.Minute
	// firstContact is how long a framework that has never subscribed tries to.
	firstContact    = 3 * time.Second
	teardownTimeout = 5 * time.Second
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

// App is a running framework.
type App struct {
	// Handler serves the API.
	Handler http.Handler
	// Cluster says what cluster the framework runs on, and Notes what its user should know about it.
	Cluster string
	Notes   []string

	config     Config
	outputRoot string
	engine     *engine.Engine
	control    *control.Control
	store      *store.Store // nil if Transient
	mesos      *mesos.Client
	artifacts  *artifact.Server
	copier     *copier.Copier
	embedded   *embeddedCluster // nil on Mesos
	keeper     *keeper          // nil if Transient
	closers    []func() error

	done chan struct{}
	err  error
}

// Start starts the framework, which may not have subscribed yet.
func Start(ctx context.Context, config Config) (*App, error) {
	a := &App{config: config, done: make(chan struct{})}
	if err := a.start(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) start(ctx context.Context) error {
	config := a.config
	outputRoot, err := absoluteMountable("--output-root", config.OutputRoot)
	if err != nil {
		return err
	}
	db, stored, err := a.openStore()
	if err != nil {
		return err
	}

	if err := config.checkSuperseded(); err != nil {
		return err
	}
	connection := mesosConfig(config)
	a.Cluster = "Mesos at " + strings.Join(config.Masters, ", ")
	if len(config.Masters) == 0 {
		if a.embedded, err = startEmbedded(ctx, config); err != nil {
			return err
		}
		a.closers = append(a.closers, a.embedded.Close)
		a.Cluster, a.Notes = a.embedded.description, a.embedded.notes
		connection.Masters, connection.Principal, connection.Secret = []string{a.embedded.URL()}, embeddedPrincipal, a.embedded.secret
		connection.Unavailable = a.embedded.unavailable
	}

	uploads, err := a.openUploads()
	if err != nil {
		return err
	}
	var catalog *results.Catalog
	if !config.Transient {
		if catalog, err = results.Open(filepath.Join(config.DataDir, results.FileName), config.Results); err != nil {
			return err
		}
		catalog.UploadSize = uploads.Size
	}
	listener, advertised, err := artifact.Listen(config.Advertise, mesos.Routes(ctx, connection))
	if errors.Is(err, artifact.ErrNoRoute) {
		return &mesos.UnreachableError{Err: err}
	}
	if err != nil {
		return err
	}
	artifacts, err := artifact.Serve(listener, advertised, cmp.Or(config.Executor, artifact.DefaultPath()), uploads)
	if err != nil {
		return err
	}
	a.artifacts, a.closers = artifacts, append(a.closers, artifacts.Close)
	connection.Server, connection.AddressFor = artifacts.Self, artifacts.AddressFor
	connection.RestoreToken = func(attemptID string) string { return hex.EncodeToString(uploads.Derive("restore", attemptID)) }
	connection.CopyEvery, connection.OutputsChanged = cmp.Or(config.CopyEvery, defaultCopyEvery), func(id string) { a.copier.Changed(id) }
	connection.Executor, connection.UploadURL, connection.UploadKey = artifacts.Executor, artifacts.UploadURL, uploads.Key

	a.mesos, a.outputRoot = mesos.NewClient(connection), outputRoot
	a.engine = a.newEngine(db, stored)
	a.control = control.New(control.Config{
		Rules: config.rules(outputRoot), Keyring: config.Keyring, Fit: a.Fit, CanKeep: a.canKeep, Uploads: uploads, Results: catalog,
		Outputs: a.outputs(outputRoot, stored),
	}, a.engine, stored)
	tunnels := &relay.Relay{AddressFor: artifacts.AddressFor, Ask: a.mesos.AskForTunnel}
	artifacts.Handle("GET "+tunnel.Route, tunnels)
	a.Handler = a.contain(a.routes(stored, uploads, tunnels))
	if !config.Transient {
		a.keeper = a.newKeeper(stored.Runs)
	}
	a.startCopier(stored.Runs, connection.RestoreToken)
	a.run()
	a.startUpkeep(uploads)
	if a.config.Transient {
		a.closers = append(a.closers, a.teardown)
	} else if a.embedded != nil {
		a.closers = append(a.closers, a.interrupt)
	}
	return nil
}

func (c Config) rules(outputRoot string) control.Rules {
	return control.Rules{
		Policy: c.fullPolicy(outputRoot), Secrets: c.Secrets, Sharing: c.Sharing, Namespaces: c.Namespaces,
		Jobs: c.Jobs, MaxQueuedTasks: c.MaxQueuedTasks, MaxRequestRate: c.MaxRequestRate,
	}
}

func (a *App) newEngine(db engine.Store, stored msg.Snapshot) *engine.Engine {
	config := scheduler.Config{
		UnreachableTimeout: a.config.UnreachableTimeout, Sharing: a.config.Sharing,
		Fleet: fleet.Config{
			Server: !a.config.Transient, InstallExecutor: true,
			NoContainers: a.embedded != nil && (a.embedded.hostOnly || a.embedded.noDocker != nil),
		},
	}
	if a.config.Transient { // it may end before any pulls would, and has nothing to go back to
		return engine.New(scheduler.New(config, stored), db, a.mesos, a.config.Log)
	}
	config.Fleet.Prepull = a.config.Prepull
	e := engine.New(scheduler.New(config, stored), db, a.mesos, a.config.Log)
	e.RecoverWith(engine.Recovery{Probe: a.store.Probe, Restore: func() (*scheduler.Scheduler, error) {
		stored, err := a.store.Load()
		if err != nil {
			return nil, err
		}
		return scheduler.New(config, stored), nil
	}})
	return e
}

func (a *App) run() {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer close(a.done)
		a.err = a.config.markIfSuperseded(a.engine.Run(ctx))
	}()
	a.closers = append(a.closers, func() error {
		stop()
		<-a.done
		return nil
	})
}

// noStore stands in for the store of a transient framework, which never restarts.
type noStore struct{}

func (noStore) Save(msg.Changes) error { return nil }

func (a *App) openStore() (engine.Store, msg.Snapshot, error) {
	if a.config.Transient {
		return noStore{}, msg.Snapshot{}, nil
	}
	if err := checkUploads(filepath.Join(a.config.DataDir, "uploads"), a.config.Artifacts); err != nil { // a backup is unpacked there
		return nil, msg.Snapshot{}, err
	}
	db, stored, err := store.Open(a.config.DataDir)
	if err != nil {
		return nil, stored, err
	}
	a.store, a.closers = db, append(a.closers, db.Close)
	for _, note := range db.Notes {
		a.config.Log.Warn(note)
	}
	kind := "Mesos"
	if len(a.config.Masters) == 0 {
		kind = "embedded"
	}
	return db, stored, db.Bind(kind, stored)
}

// openUploads keeps a server's uploads with its data, and a transient framework's until it closes.
func (a *App) openUploads() (*upload.Store, error) {
	dir := filepath.Join(a.config.DataDir, "uploads")
	if a.config.Transient {
		dir = filepath.Join(cmp.Or(a.config.DataDir, os.TempDir()), "tfmesos-uploads-"+rand.Text())
		a.closers = append(a.closers, func() error { return os.RemoveAll(dir) })
	} else if a.config.Artifacts != "" {
		if err := moveUploads(dir, a.config.Artifacts); err != nil {
			return nil, fmt.Errorf("--artifacts: %w; name a folder that this account can write to", err)
		}
	}
	uploads, err := upload.Open(dir)
	if err == nil && !a.config.Transient {
		if err := uploads.SaveKey(); err != nil {
			a.config.Log.Warnf("cannot save the server's key, so after a restart its running tasks will not know it: %v", err)
		}
	}
	return uploads, err
}

// teardown ends what a transient framework still runs, without the grace period where it can.
func (a *App) teardown() error {
	if a.embedded != nil {
		a.embedded.Destroy()
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), teardownTimeout)
	defer cancel()
	return a.mesos.Teardown(ctx)
}

// interrupt stops the embedded cluster's tasks while the scheduler can still hear of their ends, which then cost them nothing.
func (a *App) interrupt() error {
	if errors.Is(a.control.Interrupt(), context.DeadlineExceeded) {
		a.embedded.Destroy() // they have had their grace period
	}
	return nil // after any other failure, closing the cluster stops them
}

func mesosConfig(config Config) mesos.Config {
	connection := mesos.Config{
		Masters: config.Masters, Principal: config.Principal, Secret: config.Secret,
		ZooKeeperDigest: config.ZooKeeperDigest, TLS: config.MesosTLS, Holder: config.holder(), TakeOver: config.TakeOver,
		Name: config.Name, User: config.User, Roles: config.Roles, GPUResource: config.GPUResource,
		FailoverTimeout: serverFailover, GiveUpAtFirst: firstContact,
		Login: config.Logins.For, Secrets: config.Secrets, Log: config.Log,
	}
	if config.Transient {
		connection.FailoverTimeout, connection.GiveUpAfter = transientFailover, transientFailover
	}
	// A cluster's accounts have the same ids on every host, as a rule.
	if account, err := user.Lookup(config.User); err == nil {
		connection.SandboxGroup = account.Gid
	}
	return connection
}

// absoluteMountable returns the absolute form of a folder that Docker will be asked to mount.
func absoluteMountable(flag, dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil && strings.Contains(dir, ":") {
		err = fmt.Errorf("Docker cannot mount %q, which has a colon in its path; choose another %s", dir, flag) //nolint:staticcheck // a name
	}
	return dir, err
}

// Ready returns once the framework has subscribed and knows its agents.
func (a *App) Ready(ctx context.Context) error {
	err := a.control.Ready(ctx)
	if errors.Is(err, refusal.Stopped) {
		<-a.done
		return cmp.Or(a.err, err)
	}
	return err
}

// Done is closed when the framework has stopped. Err then says why, unless Close stopped it.
func (a *App) Done() <-chan struct{} { return a.done }

// Err returns what stopped the framework, or nil while it runs.
func (a *App) Err() error {
	select {
	case <-a.done:
		return a.err
	default:
		return nil
	}
}

// Close stops the framework. A server's tasks go on, unless their cluster is embedded.
func (a *App) Close() error {
	var errs []error
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	a.closers = nil
	return errors.Join(errs...)
}
