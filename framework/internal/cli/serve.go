package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/app"
)

func serveCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the long-lived scheduler, its API and its web page",
		Long: `Run the long-lived scheduler, its API and its web page.

Stopping it stops no job on Mesos: start it again on the same --data within a
week. Jobs on the embedded cluster stop with it, and run again when it is back.
If tfmesos token has made a token, or if $` + tokenEnv + ` or the config file's
tokenFile holds one, every request must bear a token.`,
		Example: `  tfmesos serve --simulate-gpus 4
  tfmesos serve --master m1:5050,m2:5050,m3:5050 --data /var/lib/tfmesos --output-root /shared/runs`,
		Args: cobra.NoArgs,
	}
	addListenFlags(cmd)
	cmd.Flags().String("data", "tfmesos-data", "`DIR` that holds the scheduler's state")
	retention := addRetentionFlags(cmd)
	openLog := addLogFlags(cmd, term)
	takeOver := cmd.Flags().Bool("take-over", false, "take the framework from another scheduler that has it; give this once, never in a service's unit")
	framework := addFrameworkFlags(cmd, term, "output in --data")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := openLog()
		if err != nil {
			return err
		}
		config, err := framework.resolve()
		if err != nil {
			return err
		}
		file, err := term.configFile()
		if err != nil {
			return err
		}
		data := flagOr(cmd, "data", file.Data)
		if config.Retention, err = retention(file); err != nil {
			return err
		}
		config.DataDir, config.Log = data, log
		config.TakeOver = *takeOver
		config.OutputRoot = cmp.Or(config.OutputRoot, filepath.Join(data, "output"))

		listen, err := secureAPI(cmd, file, &config)
		if err != nil {
			return err
		}
		if file.Path != "" {
			config.Log.Infof("settings from %s", file.Path)
		}
		return serve(cmd.Context(), config, listen)
	}
	return cmd
}

func serve(ctx context.Context, config app.Config, listen apiAddress) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	listener, err := listen.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	framework, err := app.Start(ctx, config)
	if err != nil {
		return err
	}

	config.Log.Infof("running on %s", framework.Cluster)
	for _, note := range framework.Notes {
		config.Log.Warn(note)
	}
	// A master that is there answers at once, and then the first request already sees its agents.
	// One that is away must not keep users from their jobs' records.
	ready, cancel := context.WithTimeout(ctx, time.Second)
	_ = framework.Ready(ready)
	cancel()

	server := newAPIServer(framework.Handler, config.Log)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	config.Log.Infof("listening on %s", listen.url(listener))

	select {
	case <-ctx.Done():
		config.Log.Info("stopping")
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
