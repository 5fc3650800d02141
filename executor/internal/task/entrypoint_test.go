package task

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

// The stand-in entrypoint adds a "+" to $PASSES, and is the only way to Python.
func TestProbeAndCommandPassTheEntrypointAlike(t *testing.T) {
	dir := t.TempDir()
	tf := fixture.TensorFlow{OnImport: "open('probe', 'w').write('passes' + os.environ.get('PASSES', '') + '\\n')"}
	python := fixture.WriteFile(t, dir+"/inner/python3", fmt.Sprintf("#!/bin/sh\nPYTHONPATH='%s' exec %s -S \"$@\"", tf.Install(t), fixture.Python3(t)))
	entrypoint := fixture.WriteFile(t, filepath.Join(dir, nvidiaEntrypoint),
		fmt.Sprintf("#!/bin/sh\necho banner\nexport PASSES=\"$PASSES+\" PATH='%s'\nexec \"$@\"\n", filepath.Dir(python)))
	say := fixture.WriteFile(t, dir+"/say", "#!/bin/sh\necho passes$PASSES\n")

	for name, c := range map[string]struct {
		launch        *pb.Launch
		argv          []string
		probe, output string
	}{
		"cmd":                  {&pb.Launch{Container: true, Cmd: say}, []string{shell, "-c", "placeholder"}, "passes+", "banner\npasses+\n"},
		"cmd that calls it":    {&pb.Launch{Container: true, Cmd: "cd . && A=b exec " + entrypoint + " " + say}, nil, "passes+", "banner\npasses+\n"},
		"cmd that names it":    {&pb.Launch{Container: true, Cmd: "test -x " + entrypoint + " && " + say}, nil, "passes+", "banner\npasses+\n"},
		"the image's":          {&pb.Launch{Container: true}, []string{entrypoint, say}, "passes+", "banner\npasses+\n"},
		"behind a shell":       {&pb.Launch{Container: true}, []string{shell, entrypoint, say}, "passes+", "banner\npasses+\n"},
		"args without Docker":  {&pb.Launch{Container: true, Args: []string{say}}, nil, "passes+", "banner\npasses+\n"},
		"python that calls it": {&pb.Launch{Container: true, Cmd: say, Python: []string{entrypoint, "python3"}}, nil, "passes+", "banner\npasses+\n"},
		"check only":           {&pb.Launch{Container: true, CheckOnly: true}, []string{say}, "passes+", ""},
		"another ENTRYPOINT":   {&pb.Launch{Container: true, Python: []string{python}}, []string{say}, "passes", "passes\n"},
		"no container":         {&pb.Launch{Cmd: say, Python: []string{python}}, nil, "passes", "passes\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			stdout, err := os.Create("stdout")
			require.NoError(t, err)
			defer stdout.Close()
			c.launch.Simulation = &pb.Simulation{DevDir: fixture.Dev(t), DriverDir: t.TempDir()}
			data, err := proto.Marshal(c.launch)
			require.NoError(t, err)

			status := New(Host{
				Argv: c.argv, Entrypoints: []string{dir + "/absent", entrypoint}, Environ: []string{"PATH=" + t.TempDir()},
				Stdout: stdout, Stderr: os.Stderr, Log: log.New(io.Discard, "", 0),
			}, data).Run(func(driver.Status) {})
			require.Equal(t, driver.Finished, status.State, status.Message)
			for file, want := range map[string]string{"probe": c.probe + "\n", "stdout": c.output} {
				text, err := os.ReadFile(file)
				require.NoError(t, err)
				assert.Equal(t, want, string(text), file)
			}
		})
	}
}
