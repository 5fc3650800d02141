package discovery

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

const cdiKind = "nvidia.com/gpu"

// cdiSpec is a file of the Container Device Interface that describes NVIDIA's GPUs.
type cdiSpec struct {
	cdi.Spec
	file string
	// flaw says why an engine would leave the whole file out, with the fix.
	flaw string
}

func (s cdiSpec) regenerate() string {
	return fmt.Sprintf("generate it again with `sudo nvidia-ctk cdi generate --output=%s`", s.file)
}

// cdiView is what an engine makes of the host's specs. One that lists its devices has the last
// word. For an older one, the rules of the CDI library that it uses are applied to the files.
type cdiView struct {
	engine docker.Info
	specs  []cdiSpec // in the order of their folders
}

func readCDI(engine docker.Info) cdiView {
	v := cdiView{engine: engine}
	for _, dir := range engine.CDISpecDirs {
		entries, _ := os.ReadDir(dir) // the engine lists folders that do not exist
		for _, entry := range entries {
			if suffix := filepath.Ext(entry.Name()); suffix != ".json" && suffix != ".yaml" {
				continue
			}
			spec := cdiSpec{file: filepath.Join(dir, entry.Name())}
			text, _ := os.ReadFile(spec.file) // one that cannot be read has no kind
			decoder := yaml.NewDecoder(bytes.NewReader(text))
			decoder.KnownFields(true)
			if err := decoder.Decode(&spec.Spec); spec.Kind == cdiKind {
				spec.flaw = v.flawOf(spec, err)
				v.specs = append(v.specs, spec)
			}
		}
	}
	return v
}

func (v cdiView) flawOf(spec cdiSpec, decodeErr error) string {
	if wrong, ok := errors.AsType[*yaml.TypeError](decodeErr); ok {
		what, _, _ := strings.Cut(wrong.Errors[0], " in type ")
		return fmt.Sprintf("cannot be read (%.*s); upgrade Docker, or %s", smi.MaxQuoted, what, spec.regenerate())
	}
	seen := map[string]bool{}
	for _, d := range spec.Devices {
		if seen[d.Name] {
			return fmt.Sprintf("defines %.*s twice; %s", smi.MaxQuoted, d.Name, spec.regenerate())
		}
		seen[d.Name] = true
	}
	version := docker.Version(spec.Version)
	if engine := v.engine.ServerVersion; version.AtLeast(0, 7) && !engine.AtLeast(26, 1) || version.AtLeast(1, 1) && !engine.AtLeast(29, 0) {
		return fmt.Sprintf("has a cdiVersion that is too new for Docker %s; upgrade Docker", engine)
	}
	if err := cdi.ValidateVersion(&spec.Spec); err != nil && version != "" {
		return fmt.Sprintf("has the wrong cdiVersion (%.*s); %s", smi.MaxQuoted, err, spec.regenerate())
	}
	return ""
}

// naming returns the specs that have a device of that name.
func (v cdiView) naming(device string) []cdiSpec {
	return slices.DeleteFunc(slices.Clone(v.specs), func(s cdiSpec) bool {
		return !slices.ContainsFunc(s.Devices, func(d cdi.Device) bool { return d.Name == device })
	})
}

// resolve returns the spec from which the engine takes a device, or else why it drops the device. Both are empty if no spec names it.
func (v cdiView) resolve(device string) (inForce cdiSpec, dropped string) {
	all := v.naming(device)
	sound := slices.DeleteFunc(slices.Clone(all), func(s cdiSpec) bool { return s.flaw != "" })
	// A later folder wins, but two files in one cancel each other.
	for i := 1; i < len(sound); i++ {
		if a, b := sound[i-1].file, sound[i].file; filepath.Dir(a) == filepath.Dir(b) {
			dropped = fmt.Sprintf("both %s and %s define it; remove the older of them", a, b)
		}
	}
	switch {
	case len(all) == 0:
		return cdiSpec{}, ""
	case v.lists(device):
		return last(sound, last(all, cdiSpec{})), ""
	case len(sound) == 0:
		return cdiSpec{}, "the spec " + all[0].file + " " + all[0].flaw
	case v.engine.ListsDevices || dropped != "":
		return cdiSpec{}, cmp.Or(dropped, "it has refused the spec "+sound[0].file+"; `docker info` says why")
	}
	return last(sound, cdiSpec{}), ""
}

func last(specs []cdiSpec, otherwise cdiSpec) cdiSpec {
	if len(specs) == 0 {
		return otherwise
	}
	return specs[len(specs)-1]
}

func (v cdiView) lists(device string) bool {
	return slices.Contains(v.engine.DiscoveredDevices, docker.Device{Source: "cdi", ID: cdiKind + "=" + device})
}

// hasAll reports whether the engine has a device for each GPU that works.
func (v cdiView) hasAll(gpus []*pb.FoundGPU) bool {
	has := func(g *pb.FoundGPU) bool {
		spec, _ := v.resolve(g.Uuid)
		return spec.file != "" || v.lists(g.Uuid)
	}
	return slices.ContainsFunc(gpus, has) && !slices.ContainsFunc(gpus, func(g *pb.FoundGPU) bool { return g.Fault == "" && !has(g) })
}

// problem says why a GPU that a spec names cannot enter a container through it, or returns "".
func (v cdiView) problem(gpus []*pb.FoundGPU) string {
	for _, g := range gpus {
		spec, dropped := v.resolve(g.Uuid)
		if dropped != "" {
			return fmt.Sprintf("Docker has no CDI device for %s, because %s", g.Uuid, dropped)
		}
		// The driver's libraries have its version in their names.
		for _, mount := range spec.ContainerEdits.Mounts {
			if mount == nil || !filepath.IsAbs(mount.HostPath) {
				continue
			}
			if _, err := os.Stat(mount.HostPath); os.IsNotExist(err) {
				return fmt.Sprintf("the CDI spec %s is out of date, for it mounts %s, which has gone; %s", spec.file, mount.HostPath, spec.regenerate())
			}
		}
	}
	return ""
}
