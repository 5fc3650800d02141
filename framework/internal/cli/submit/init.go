package submit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	pb "github.com/tfmesos/tfmesos/proto"
)

const starterCmd = `python -c 'import tensorflow as tf; print(tf.config.list_logical_devices())'`

func initCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a job file to start from",
		Long:  "Write a job file that runs as it is, by default job.json; - is standard output.\nIt never replaces a file.",
		Example: `  tfmesos init
  tfmesos init mnist.json --gpus 2 --cmd 'python train.py'
  tfmesos init --no-image`,
		Args: cobra.MaximumNArgs(1),
	}
	job := madeJob{CPUs: 1, Mem: 2048}
	cmd.Flags().StringVar(&job.ID, "id", "", "the job's `ID` (default the file's name, or its folder's for job.json)")
	cmd.Flags().StringVar(&job.Cmd, "cmd", "", "the shell `COMMAND` to run (default one that lists TensorFlow's devices)")
	cmd.Flags().IntVar(&job.GPUs, "gpus", 1, "`N` GPUs")
	image := cmd.Flags().String("image", "", "the Docker `IMAGE` (default "+pb.TensorFlowGPUImage+", or "+pb.TensorFlowImage+" for no GPU)")
	noImage := cmd.Flags().Bool("no-image", false, "run on the agent's host, with its own Python")
	cmd.MarkFlagsMutuallyExclusive("image", "no-image")

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		path := append(args, "job.json")[0]
		job.ID, job.Cmd = cmp.Or(job.ID, idForFile(path)), cmp.Or(job.Cmd, starterCmd)
		if err := spec.CheckImage(*image); err != nil && *image != "" {
			return fmt.Errorf("--image %w", err)
		}
		if job.GPUs != 0 {
			*image = cmp.Or(*image, pb.TensorFlowGPUImage)
		}
		if !*noImage {
			job.container().Docker.Image = cmp.Or(*image, pb.TensorFlowImage)
		}
		return writeStarter(term, job, path)
	}
	return cmd
}

func writeStarter(term *cmdutil.Terminal, job madeJob, path string) error {
	var text bytes.Buffer
	if err := cmdutil.WriteJSON(&text, job); err != nil {
		return err
	}
	read, err := spec.Submission{Name: "init", Data: text.Bytes()}.Parse()
	if invalid, ok := errors.AsType[*spec.Error](err); ok {
		problem := invalid.Problems[0]
		return fmt.Errorf("--%s: %s; %s", problem.Field[strings.LastIndex(problem.Field, ".")+1:], problem.Message, problem.Fix)
	} else if err != nil {
		return err
	}
	term.Warn(read.Warnings)
	if path == "-" {
		return term.PrintJSON(job)
	}

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; name another file, or remove that one", path)
	} else if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return term.Print(map[string]string{"file": path, "id": read.Jobs[0].ID}, func(w io.Writer) {
		fmt.Fprintf(w, "Wrote job %s. Run it with: tfmesos submit %s\n", read.Jobs[0].ID, cmdutil.Printable(shellWord(path)))
	})
}

func idForFile(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if absolute, err := filepath.Abs(path); err == nil && (name == "job" || name == "-") {
		name = filepath.Base(filepath.Dir(absolute))
	}
	return "/" + cmp.Or(strings.Trim(notInID.ReplaceAllString(strings.ToLower(name), "-"), "-"), "job")
}
