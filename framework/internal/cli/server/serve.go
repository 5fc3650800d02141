// Package server has the commands that run a server, and look after its tokens and records.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// Commands returns the commands of this group.
func Commands(term *cmdutil.Terminal) []*cobra.Command {
	return []*cobra.Command{serveCommand(term), tokenCommand(term), backupCommand(term)}
}

func serveCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the long-lived scheduler, its API and its web page",
		Long: `Run the long-lived scheduler, its API and its web page.

Stopping it stops no job on Mesos: start it again on the same --data within a
week. Jobs on the embedded cluster stop with it, and run again when it is back,
at no cost to their lostRetries.
If tfmesos token has made a token, or if $` + cmdutil.TokenEnv + ` or the config file's
tokenFile holds one, every request must bear a token. Without tokens it answers
only your account and root.`,
		Example: `  tfmesos serve --simulate-gpus 4
  tfmesos serve --master m1:5050,m2:5050,m3:5050 --data /var/lib/tfmesos --output-root /shared/runs`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().String("listen", cmdutil.DefaultListen, "`HOST:PORT` of the API; any but loopback needs a token")
	cmd.Flags().String("tls-cert", "", "`FILE` of the API's certificate and its chain, in PEM")
	cmd.Flags().String("tls-key", "", "`FILE` of that certificate's key")
	cmd.Flags().String("data", "tfmesos-data", "`DIR` that holds the scheduler's state")
	cmd.Flags().String("artifacts", "", "`DIR` that holds uploads, and by default output folders and logs (default --data)")
	keepFor := cmd.Flags().String("keep-for", "90d", "how long a finished job's records are kept, such as 30d or 12h; 0 for ever")
	keepRuns := cmd.Flags().Int("keep-runs", 100_000, "keep at most `N` finished runs; 0 for any number")
	openLog := addLogFlags(cmd, term)
	takeOver := cmd.Flags().Bool("take-over", false, "take the framework from another scheduler that has it; give this once, never in a service's unit")
	framework := target.AddFrameworkFlags(cmd, term, "output in --artifacts")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := openLog()
		if err != nil {
			return err
		}
		defer log.buffer.flush()
		outliveTerminal()
		file, err := term.ConfigFile()
		if err != nil {
			return err
		}
		own, err := framework.Resolve(file)
		if err != nil {
			return err
		}
		if own.Retention, err = retention(cmd, file, *keepFor, *keepRuns); err != nil {
			return err
		}
		own.DataDir, own.Log, own.TakeOver = cmdutil.FlagOr(cmd, "data", file.Data), log.Logger, *takeOver
		own.Drops.LogLines = log.buffer.dropped.Load
		if err := placeArtifacts(&own, cmdutil.FlagOr(cmd, "artifacts", file.Artifacts.Dir)); err != nil {
			return err
		}
		own.Results = file.Artifacts.Limits

		address, err := secureAPI(cmd, file, &own)
		if err != nil {
			return err
		}
		if file.Path != "" {
			log.Infof("settings from %s", file.Path)
		}
		return serve(cmd.Context(), own, address, log.Logger)
	}
	return cmd
}

// placeArtifacts checks --artifacts, which may be "", and puts the default output root there.
func placeArtifacts(own *app.Config, dir string) (err error) {
	if config.IsAddress(dir) {
		return fmt.Errorf("--artifacts is an address; %s", config.ArtifactsFix)
	}
	own.OutputRoot = cmp.Or(own.OutputRoot, filepath.Join(cmp.Or(dir, own.DataDir), "output"))
	if dir != "" {
		own.Artifacts, err = filepath.Abs(dir)
		own.Policy.Private = append(own.Policy.Private, filepath.Join(own.Artifacts, "uploads"), filepath.Join(own.Artifacts, "output"))
	}
	return err
}

// outliveTerminal has the process go on after a hang-up, and with its standard error closed.
// It catches the signals, since tasks would inherit their being ignored.
func outliveTerminal() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE) }

// retention checks --keep-for and --keep-runs. A flag that was given beats the config file.
func retention(cmd *cobra.Command, file *config.File, keepFor string, keepRuns int) (job.Retention, error) {
	age, ok := config.ParseAge(keepFor)
	switch {
	case !ok:
		return job.Retention{}, fmt.Errorf("--keep-for is %q; %s", keepFor, config.AgeFix)
	case keepRuns < 0:
		return job.Retention{}, fmt.Errorf("--keep-runs is %d; give a number such as 10000, or 0 for no limit", keepRuns)
	}
	return job.Retention{For: cmdutil.ValueOr(cmd, "keep-for", age, file.KeepFor), Runs: cmdutil.ValueOr(cmd, "keep-runs", keepRuns, file.KeepRuns)}, nil
}

func serve(ctx context.Context, config app.Config, address apiAddress, log *logrus.Logger) error {
	ctx, stop := cmdutil.UntilSignal(ctx)
	defer stop()
	go limitGarbage(ctx)
	go returnMemory(ctx, stall.Dropped)
	config.Drops.Clients = stall.Dropped
	listener, url, err := address.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	framework, err := app.Start(ctx, config)
	if err != nil {
		return err
	}

	log.Infof("running on %s", framework.Cluster)
	for _, note := range framework.Notes {
		log.Warn(note)
	}
	// A master that is there answers at once, and then the first request already sees its agents.
	// One that is away must not keep users from their jobs' records.
	ready, cancel := context.WithTimeout(ctx, time.Second)
	_ = framework.Ready(ready)
	cancel()

	server := stall.NewServer(framework.Handler)
	server.ErrorLog = stdlog.New(lineLogger{log, logrus.ErrorLevel}, "", 0)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	log.Infof("listening on %s", url)

	select {
	case <-ctx.Done():
		log.Info("stopping")
	case <-framework.Done():
		err = framework.Err()
	case err = <-served:
	}
	stop() // a second signal ends the process at once
	err = errors.Join(err, framework.Close())
	// Let the answers that are on their way get out: a submission may have been stored.
	drain, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(drain) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}
