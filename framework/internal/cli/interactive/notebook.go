package interactive

import (
	"context"
	_ "embed" // for Jupyter's settings
	"errors"
	"net/url"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// NotebookPort is the name of a notebook job's only port.
const NotebookPort = "jupyter"

// runtimeDir is for the shell. It is short, since the paths of the kernels' sockets in it may have only 107 bytes.
const runtimeDir = `/tmp/jupyter-$TFMESOS_RUN_ID-$TFMESOS_ATTEMPT`

//go:embed jupyter.py
var jupyterSettings string

// NotebookCommand returns the cmd of a notebook job. Jupyter works in the output folder, which starts with a copy of any upload.
func NotebookCommand(withUpload bool) string {
	lines := []string{
		`command -v jupyter-lab >/dev/null || { echo 'The task has no jupyter-lab; try --image ` + pb.TensorFlowGPUImage + `-jupyter' >&2; exit 127; }`,
		`export JUPYTER_RUNTIME_DIR="` + runtimeDir + `"`,
		`mkdir -m 700 "$JUPYTER_RUNTIME_DIR" || exit`,
		`cat >"$JUPYTER_RUNTIME_DIR/settings.py" <<'END'` + "\n" + jupyterSettings + "END",
	}
	if withUpload {
		// A restarted task keeps what was edited.
		lines = append(lines, `for name in * .[!.]*; do [ ! -e "$name" ] || [ -e "$TFMESOS_OUTPUT_DIR/$name" ] || cp -R "./$name" "$TFMESOS_OUTPUT_DIR" || exit; done`)
	}
	return strings.Join(append(lines, `exec jupyter-lab --config "$JUPYTER_RUNTIME_DIR/settings.py"`), "\n")
}

// Notebook gives the user the URL of a notebook job, and forwards it until a signal or the job's end. It kills nothing.
func Notebook(ctx context.Context, term *cmdutil.Terminal, c *client.Client, job *client.Job, localPort int) error {
	ctx, stop := untilEnd(ctx)
	defer stop()
	f := Forward{Terminal: term, Port: NotebookPort, Local: localPort, Page: func(ctx context.Context, through *client.Tunnel) (string, error) {
		var token strings.Builder
		exit, err := through.Exec(ctx, tunnel.Command{Args: []string{"/bin/sh", "-c", `cat "` + runtimeDir + `/token"`}, Stdout: &token})
		if err == nil && exit.Code != 0 {
			err = errors.New("the task's port answers, but it has no notebook's token; if tfmesos notebook did not start the job, use tfmesos forward, or else see in its log whether another program has the port")
		}
		return "/lab?token=" + url.QueryEscape(token.String()), err
	}}
	return f.run(ctx, &link{Terminal: term, client: c, job: job})
}
