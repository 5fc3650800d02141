package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

// mapsItself makes a stand-in look as TensorFlow does in /proc. In the command it then lasts as an import does.
const mapsItself = `import mmap, time; part = open(os.path.dirname(__file__) + "/python/_pywrap_tensorflow_internal.so"); ` +
	`mapped = mmap.mmap(part.fileno(), 0, prot=mmap.PROT_READ); "tfmesos_driver" in sys.modules or time.sleep(1.5)`

// venv returns a virtual environment whose TensorFlow lists these devices, or that has none.
func venv(t *testing.T, version string, devices ...fixture.Device) string {
	dir := t.TempDir()
	require.NoError(t, exec.Command(fixture.Python3(t), "-m", "venv", "--without-pip", dir).Run())
	if version != "" {
		modules := fixture.TensorFlow{Version: version, Devices: devices, OnImport: mapsItself}.Install(t)
		fixture.WriteFile(t, modules+"/tensorflow/python/_pywrap_tensorflow_internal.so", "compiled")
		site, _ := filepath.Glob(dir + "/lib/*/site-packages")
		fixture.WriteFile(t, site[0]+"/tensorflow.pth", modules)
	}
	fixture.WriteFile(t, dir+"/bin/torchrun", "#!"+dir+"/bin/python\nprint('trained')\n")
	return dir
}

// withPythons returns a launch of a command line, in which @good, @blind and @empty stand for environments
// whose TensorFlow lists the task's GPU, does not, and is missing.
func withPythons(t *testing.T) func(line, onPath string) *pb.Launch {
	paths := strings.NewReplacer(
		"@good", venv(t, "2.1.0", fixture.CPU, fixture.GPU(0, "<undefined>")), "@blind", venv(t, "2.2.0", fixture.CPU), "@empty", venv(t, ""))
	return func(line, onPath string) *pb.Launch {
		launch := checked(t, fixture.TensorFlow{})
		launch.Cmd, launch.Python, launch.Env = paths.Replace(line), nil, map[string]string{"PATH": paths.Replace(onPath + "/bin:/usr/bin:/bin")}
		return launch
	}
}

func TestTheCheckUsesTheCommandsOwnInterpreter(t *testing.T) {
	launchOf := withPythons(t)
	const fit = `-c 'print("trained")'`
	for _, c := range []struct {
		line, onPath, version string
		state                 driver.State
	}{
		{"@blind/bin/python " + fit, "@empty", "2.2.0", driver.Failed},
		{"@blind/bin/python " + fit, "@good", "2.2.0", driver.Failed},
		{"cd @blind && . bin/activate && python " + fit, "@good", "2.2.0", driver.Failed},
		{"@blind/bin/torchrun", "@good", "2.2.0", driver.Failed},
		{"python -c pass && @blind/bin/python " + fit, "@good", "2.2.0", driver.Failed},
		{"@good/bin/python " + fit, "@blind", "2.1.0", driver.Finished},
		{"@blind/bin/torchrun >/dev/null; python " + fit, "@good", "2.1.0", driver.Finished},
		{"@empty/bin/torchrun", "@good", "2.1.0", driver.Finished},
		{"@empty/bin/python " + fit, "@good", "", driver.Finished},
	} {
		t.Run(c.line+" with "+c.onPath, func(t *testing.T) {
			e := start(t, nil)
			e.launch(launchOf(c.line, c.onPath))
			assert.Equal(t, c.version, e.expect(driver.Starting).Listing.Version)
			if c.state == driver.Finished {
				e.expect(driver.Running)
				e.expect(driver.Finished)
				assert.Equal(t, "trained", e.line())
				return
			}
			outcome := e.expect(driver.Failed).Outcome
			assert.Equal(t, "missing-gpu", outcome.Cause)
			assert.Contains(t, outcome.Reason, "/bin/python, which the command runs")
			assert.Empty(t, e.line())
		})
	}
}

func TestArgsAndACheckAloneUseThatInterpreterToo(t *testing.T) {
	launchOf := withPythons(t)
	for _, checkOnly := range []bool{false, true} {
		launch := launchOf("@blind/bin/python", "@good")
		e := start(t, nil, "--", launch.Cmd, "fit.py")
		launch.Cmd, launch.CheckOnly = "", checkOnly
		e.launch(launch)
		e.expect(driver.Starting)
		assert.Equal(t, "missing-gpu", e.expect(driver.Failed).Outcome.Cause)
	}
}

func TestALibraryThatCouldNotBeForeseenIsCheckedAfterTheCommand(t *testing.T) {
	t.Parallel()
	launchOf := withPythons(t)
	hidden := func(env string) string {
		return fmt.Sprintf(`"$(echo %s | cat)/bin/python" -c 'import tensorflow'; `, env)
	}
	for _, c := range []struct{ name, line, onPath, version, cause, warning string }{
		{"blind", hidden("@blind"), "@good", "2.2.0", "gpu-unused", ""},
		{"good", hidden("@good"), "@empty", "2.1.0", "", ""},
		{"both", hidden("@blind") + hidden("@good"), "@good", "2.1.0", "", "A part of the command ran without its simulated GPU"},
		{"hidden", "CUDA_VISIBLE_DEVICES=-1 python -c 'import tensorflow'", "@good", "2.1.0", "gpu-unused", ""},
		{"hidden from one step", "CUDA_VISIBLE_DEVICES= python -c 'import tensorflow'; python -c 'import tensorflow'", "@good", "2.1.0", "", ""},
		{"removed", `cp -a @blind copy; ` + hidden("copy") + "rm -r copy", "@empty", "", "", "may have run on the CPU"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e := start(t, nil)
			e.launch(launchOf(c.line, c.onPath))
			e.expect(driver.Starting)
			e.expect(driver.Running)
			state := driver.Finished
			if c.cause != "" {
				state = driver.Failed
			}
			last := e.expect(state)
			assert.Equal(t, c.cause, last.Outcome.Cause)
			assert.Equal(t, c.version, last.Listing.Version)
			if warnings := strings.Join(last.Usage.Warnings, " "); c.warning == "" {
				assert.Empty(t, warnings)
			} else {
				assert.Contains(t, warnings, c.warning)
			}
		})
	}
}
