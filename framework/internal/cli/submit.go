package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	pb "github.com/tfmesos/tfmesos/proto"
)

func submitCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit FILE...",
		Short: "Run the jobs in Marathon-style files",
		Long: `Run the jobs in Marathon-style files, AWS Batch job definitions or ECS task
definitions, in JSON or YAML; - is standard input.

With a server, the jobs go to it, and Ctrl-C only detaches from them.
Without one, submit is its own framework, on --master or on a cluster that it
starts on this machine. It then always waits, and Ctrl-C kills the jobs.`,
		Example: `  tfmesos submit job.json
  tfmesos submit --simulate-gpus 4 job.json
  tfmesos submit --dry-run job.json
  tfmesos submit --sweep rates.csv --array 3 --max-parallel 4 job.json
  tfmesos submit --array 8 --set input=tiles.csv batch-definition.json
  tfmesos submit --master mesos-1:5050 job.json
  tfmesos submit --config cluster.json --image ` + pb.TensorFlowGPUImage + ` job.json
  tfmesos submit --server http://127.0.0.1:8080 --wait job.json`,
		Args: needs("one or more job files", -1),
	}
	wait := cmd.Flags().Bool("wait", false, "follow the jobs to their end, with their logs")
	dry := cmd.Flags().Bool("dry-run", false, "run nothing, and show what Mesos and Docker would be given")
	cmd.Flags().Bool("replace", false, "update the live services that have these ids, in a rolling way")
	addSweepFlags(cmd)
	addImageFlag(cmd)
	addSortFlag(cmd, term)
	addUploadFlag(cmd)
	cluster := addClusterFlags(cmd, term)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		where, err := cluster.choose()
		if err != nil {
			return err
		}
		settings, err := jobSettings(cmd, term)
		if err != nil {
			return err
		}
		files, err := readJobFiles(cmd, term, paths, settings, where.server != nil)
		if err != nil {
			return err
		}
		if err := applyUpload(cmd, term, files); err != nil {
			return err
		}
		if *dry {
			return showDryRun(cmd.Context(), term, where, files)
		}
		if err := applyReplace(cmd, files, where.server != nil); err != nil {
			return err
		}
		if where.server == nil {
			return runOwnFramework(cmd.Context(), term, where.own, files)
		}
		return submitToServer(cmd.Context(), term, where.server, files, *wait)
	}
	return cmd
}

// submitFiles returns the jobs that were accepted, even if a later file was not.
func submitFiles(ctx context.Context, term *terminal, c *client.Client, files []jobFile) (client.JobList, error) {
	all := client.JobList{Jobs: []client.Job{}}
	if err := sendUpload(ctx, c, files); err != nil {
		return all, err
	}
	for _, file := range files {
		list, err := c.SubmitWith(ctx, file.name, file.data, file.options)
		if err != nil {
			return all, fromServer(err)
		}
		term.warn(list.Warnings)
		all.Jobs, all.Warnings = append(all.Jobs, list.Jobs...), append(all.Warnings, list.Warnings...)
	}
	return all, nil
}

func submitToServer(ctx context.Context, term *terminal, c *client.Client, files []jobFile, wait bool) error {
	term.say("submitting to the server at %s", c.URL())
	list, err := submitFiles(ctx, term, c, files)
	switch {
	case err != nil && len(list.Jobs) == 0:
		return err
	case err != nil || !wait:
		return errors.Join(err, term.print(list, func(w io.Writer) {
			for _, job := range list.Jobs {
				fmt.Fprintf(w, "%s submitted\n", printable(job.ID))
			}
		}))
	}
	logs := &logPrinter{term: term, client: c, prefix: prefixes(list.Jobs), tail: -1}
	return awaitResults(ctx, &follower{term: term, client: c, logs: logs, progress: true, reconnect: true}, list)
}

// followOrDetach follows a server's jobs, and reports whether Ctrl-C cut that short.
func followOrDetach(ctx context.Context, f *follower, jobs []client.Job) (detached bool, err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	err = f.follow(ctx, jobs)
	if f.logs != nil {
		f.logs.flush()
	}
	if ctx.Err() != nil {
		return true, nil
	}
	return false, err
}

// awaitResults follows a server's jobs and prints how they ended.
func awaitResults(ctx context.Context, f *follower, list client.JobList) error {
	detached, err := followOrDetach(ctx, f, list.Jobs)
	if err == nil {
		err = f.term.printResults(list, f.logs != nil)
	}
	switch {
	case err != nil:
		return err
	case detached:
		f.term.say("detached; the jobs go on: see tfmesos wait, logs and kill")
		return exitError{code: exitDetached}
	}
	return verdict(list.Jobs)
}
