// Package server has the commands that run a server, and look after its tokens and records.
package server

import (
	"context"
	"errors"
	stdlog "log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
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
only your account and root.
SIGHUP reads the config file and the certificates again.`,
		Example: `  tfmesos serve --simulate-gpus 4
  tfmesos serve --master m1:5050,m2:5050,m3:5050 --data /var/lib/tfmesos --output-root /shared/runs`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().String("listen", cmdutil.DefaultListen, "`HOST:PORT` of the API; any but loopback needs a token")
	cmd.Flags().String("tls-cert", "", "`FILE` of the API's certificate and its chain, in PEM")
	cmd.Flags().String("tls-key", "", "`FILE` of that certificate's key")
	cmd.Flags().String("data", "tfmesos-data", "`DIR` that holds the scheduler's state")
	cmd.Flags().String("artifacts", "", "`DIR` that holds uploads, and by default output folders and logs (default --data)")
	flags := &serveFlags{cmd: cmd}
	cmd.Flags().StringVar(&flags.keepFor, "keep-for", "90d", "how long a finished job's records are kept, such as 30d or 12h; 0 for ever")
	cmd.Flags().IntVar(&flags.keepRuns, "keep-runs", 100_000, "keep at most `N` finished runs; 0 for any number")
	openLog := addLogFlags(cmd, term)
	cmd.Flags().BoolVar(&flags.takeOver, "take-over", false, "take the framework from another scheduler that has it; give this once, never in a service's unit")
	flags.framework = target.AddFrameworkFlags(cmd, term, "output in --artifacts")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		hangUps := catchHangUps()
		if flags.log, err = openLog(); err != nil {
			return err
		}
		defer flags.log.buffer.flush()
		flags.envToken = strings.TrimSpace(os.Getenv(cmdutil.TokenEnv))
		if err := os.Unsetenv(cmdutil.TokenEnv); err != nil {
			return err
		}
		file, err := term.ConfigFile()
		if err != nil {
			return err
		}
		start, err := flags.resolve(file)
		if err != nil {
			return err
		}
		for _, warning := range start.warnings {
			flags.log.Warn(warning)
		}
		address, err := secureAPI(&start)
		if err != nil {
			return err
		}
		start.framework.Description = "version " + cmd.Root().Version
		if file.Path != "" {
			flags.log.Infof("settings from %s", file.Path)
			start.framework.Description += ", settings from " + file.Path
		}
		return serve(cmd.Context(), start.framework, address, flags.log, &reloader{flags: flags, address: address, hangUps: hangUps, inForce: start})
	}
	return cmd
}

// catchHangUps has the process go on after a hang-up, and with its standard error closed. The channel keeps one
// SIGHUP until it is read. The signals are caught, since tasks would inherit their being ignored.
func catchHangUps() <-chan os.Signal {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return hangUps
}

func serve(ctx context.Context, config app.Config, address *apiAddress, log serverLog, reloads *reloader) error {
	ctx, stop := cmdutil.UntilSignal(ctx)
	defer stop()
	go limitGarbage(ctx)
	go returnMemory(ctx, stall.Dropped)
	config.Drops = metrics.Drops{LogLines: log.buffer.dropped.Load, Clients: stall.Dropped}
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
	server.ErrorLog = stdlog.New(lineLogger{log.Logger, logrus.ErrorLevel}, "", 0)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	log.Infof("listening on %s", url)
	go reloads.run(ctx, framework)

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
