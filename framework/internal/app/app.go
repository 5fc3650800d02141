// Package app puts a running framework together: the store, the engine, the
// connection to Mesos or to an embedded cluster, and the API's routes.
package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfmesos/tfmesos/framework/internal/artifact"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/copier"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/framework/internal/store"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	"github.com/tfmesos/tfmesos/framework/internal/webhook"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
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

// App is a running framework.
type App struct {
	// Handler serves the API.
	Handler http.Handler
	// Cluster says what cluster the framework runs on, and Notes what its user should know about it.
	Cluster string
	Notes   []string

	// config is that of the start, and current the one that Reconfigure has last been given.
	config  Config
	current atomic.Pointer[Config]
	// reconfiguring guards closed.
	reconfiguring sync.Mutex
	closed        bool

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

	// Only a server has these.
	outbox     *webhook.Outbox
	tokenAudit *tokenAudit
	reloads    *metrics.Reloads
	collectors []prometheus.Collector
	due        pruningDue

	done chan struct{}
	err  error
}

// Start starts the framework, which may not have subscribed yet.
func Start(ctx context.Context, config Config) (*App, error) {
	a := &App{config: config, done: make(chan struct{})}
	a.current.Store(&config)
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

	if err := cmp.Or(config.checkSuperseded(), config.checkNamespaces()); err != nil {
		return err
	}
	connection := a.mesosConfig()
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
	controls := control.Config{
		Rules: config.rules(outputRoot), Keyring: config.Keyring, Fit: a.Fit, CanKeep: a.canKeep, Uploads: uploads, Results: catalog,
		Outputs: a.outputs(outputRoot, stored),
	}
	if !config.Transient {
		controls.ReadAudit = a.readAudit
	}
	a.control = control.New(controls, a.engine, stored)
	if !config.Transient {
		if err := a.prepareServer(stored); err != nil {
			return err
		}
	}
	tunnels := &relay.Relay{AddressFor: artifacts.AddressFor, Ask: a.mesos.AskForTunnel}
	artifacts.Handle("GET "+tunnel.Route, tunnels)
	a.Handler = a.contain(a.routes(stored, uploads, tunnels))
	a.startCopier(stored.Runs, connection.RestoreToken)
	a.run()
	if !config.Transient {
		a.auditStart()
	}
	a.startUpkeep(uploads)
	if a.config.Transient {
		a.closers = append(a.closers, a.teardown)
	} else if a.embedded != nil {
		a.closers = append(a.closers, a.interrupt)
	}
	return nil
}

// prepareServer adds what a transient framework goes without. The engine must not run yet.
func (a *App) prepareServer(stored msg.Snapshot) error {
	a.keeper = a.newKeeper(stored.Runs)
	a.tokenAudit = &tokenAudit{keyring: a.config.Keyring, search: a.store.Audit, add: a.control.Audit}
	a.reloads = metrics.NewReloads()
	a.collectors = []prometheus.Collector{a.reloads, metrics.Webhooks(a.outbox.Stats)}
	a.outbox.Records = a.control.Records
	a.closers = append(a.closers, func() error { a.outbox.Close(); return nil })
	return a.outbox.Configure(a.config.Webhooks)
}

func (a *App) newEngine(db engine.Store, stored msg.Snapshot) *engine.Engine {
	e := engine.New(a.newScheduler(stored, a.config.Sharing), db, a.mesos, a.config.Log)
	if a.config.Transient { // it has nothing to go back to
		return e
	}
	e.RecoverWith(engine.Recovery{Probe: a.store.Probe, Restore: func() (*scheduler.Scheduler, error) {
		stored, err := a.store.Load()
		if err != nil {
			return nil, err
		}
		return a.newScheduler(stored, a.control.Rules().Sharing), nil
	}})
	return e
}

// newScheduler returns one with the settings that are in force.
func (a *App) newScheduler(stored msg.Snapshot, shares sharing.Config) *scheduler.Scheduler {
	config := a.current.Load()
	s := scheduler.New(scheduler.Config{
		UnreachableTimeout: config.UnreachableTimeout, Sharing: shares,
		Fleet: fleet.Config{
			Server: !config.Transient, InstallExecutor: true,
			NoContainers: a.embedded != nil && (a.embedded.hostOnly || a.embedded.noDocker != nil),
		},
	}, stored)
	if !config.Transient { // which may end before any pulls would
		_ = s.Apply(time.Now(), config.fleetSettings()) // it refuses nothing
	}
	return s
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
	a.outbox = webhook.NewOutbox(db, a.config.Log)
	return a.outbox, stored, db.Bind(kind, stored)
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

func (a *App) mesosConfig() mesos.Config {
	config := a.config
	connection := mesos.Config{
		Masters: config.Masters, Principal: config.Principal, Secret: config.Secret,
		ZooKeeperDigest: config.ZooKeeperDigest, TLS: config.MesosTLS, Holder: config.holder(), TakeOver: config.TakeOver,
		Name: config.Name, User: config.User, Roles: config.Roles, GPUResource: config.GPUResource,
		FailoverTimeout: serverFailover, GiveUpAtFirst: firstContact,
		Login: func(ctx context.Context, image string) (*tfmesospb.Login, error) {
			return a.current.Load().Logins.For(ctx, image)
		},
		SecretValue: func(file string, forVariable bool) ([]byte, error) {
			return a.current.Load().Secrets.Value(file, forVariable)
		},
		Log: config.Log,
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
	a.reconfiguring.Lock()
	a.closed = true
	a.reconfiguring.Unlock()
	var errs []error
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	a.closers = nil
	return errors.Join(errs...)
}
