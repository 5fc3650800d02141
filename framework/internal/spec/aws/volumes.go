package aws

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

const (
	volumeExample = `{"name": "data", "host": {"sourcePath": "/srv/data"}}`
	mountExample  = `{"sourceVolume": "data", "containerPath": "/data"}`
	mountOnHosts  = "mount the storage on the machines, and name that folder in host.sourcePath"
)

var refusedInVolume = []refused{
	{"efsVolumeConfiguration", "an EFS file system is not mounted, and the job would run without its data", mountOnHosts},
	{"eFSVolumeConfiguration", "an EFS file system is not mounted, and the job would run without its data", mountOnHosts},
	{"fsxWindowsFileServerVolumeConfiguration", "an FSx file system is not mounted, and the job would run without its data", mountOnHosts},
}

// mount is a mount point joined with its volume.
type mount struct {
	at, source, target doc.Value
	// hostPath is "" for scratch space.
	hostPath string
	readOnly bool
}

type volume struct {
	at, source doc.Value
	hostPath   string
	mounted    bool
}

func readMounts(volumeList, mountPoints doc.Value) []mount {
	volumes := map[string]*volume{}
	each(volumeList, volumeExample, func(f *doc.Fields) {
		v, name := readVolume(f), text(f, "name")
		if volumes[name] != nil {
			f.Peek("name").Refuse(fmt.Sprintf("the volume on line %d already has this name", volumes[name].at.Line()), "give each its own")
		} else if required(f, "name", "write it like "+volumeExample) {
			volumes[name] = v
		}
	})
	var mounts []mount
	each(mountPoints, mountExample, func(f *doc.Fields) {
		name, readOnly := text(f, "sourceVolume"), f.Get("readOnly").Bool(false)
		switch v := volumes[name]; {
		case !required(f, "containerPath", "write it like "+mountExample), !required(f, "sourceVolume", "write it like "+mountExample):
		case v == nil:
			f.Peek("sourceVolume").Refuse("no volume is named "+f.Peek("sourceVolume").Describe(), volumeFix(name, volumes))
		default:
			v.mounted, mounts = true, append(mounts, mount{f.Value, v.source, f.Peek("containerPath"), v.hostPath, readOnly})
		}
	})
	for _, v := range volumes {
		if !v.mounted {
			v.at.Warn("ignored; no entry of mountPoints names this volume")
		}
	}
	return mounts
}

func volumeFix(name string, volumes map[string]*volume) string {
	const mostCompared, fix = 20, "add one to volumes, like " + volumeExample
	if len(volumes) > mostCompared {
		return fix
	}
	return doc.DidYouMean(name, slices.Sorted(maps.Keys(volumes)), fix)
}

func readVolume(f *doc.Fields) *volume {
	host, _ := f.Get("host").Fields(`{"sourcePath": "/srv/data"}`, nil)
	defer host.Close()
	refuseAny(f, refusedInVolume)
	if late := f.Get("configuredAtLaunch"); late.Bool(false) {
		late.Refuse("an EBS volume is not attached, and the job would run without its data", mountOnHosts)
	}
	// Any other Docker volume lasts only as long as its task.
	if docker := f.Get("dockerVolumeConfiguration"); docker.Peek("scope").Is("shared") || !docker.Peek("driverOpts").Empty() ||
		!docker.Peek("driver").Empty() && !docker.Peek("driver").Is("local") {
		docker.Refuse("a Docker volume that is shared or has a driver is not supported, and the job would run without its data", mountOnHosts)
	}
	return &volume{at: f.Value, source: host.Get("sourcePath"), hostPath: text(host, "sourcePath")}
}

// addMount makes scratch space a volume with no name, which starts with what the image has there, as on AWS.
func (c *container) addMount(m mount) {
	if m.hostPath == "" {
		target, _ := m.target.Text()
		if !strings.HasPrefix(target, "/") || strings.Contains(target, ":") {
			m.target.Refuse(m.target.Describe()+" is not a path in the container", `give a full one with no colon, such as "/scratch"`)
			return
		}
		c.addParameter(m.at, "volume", target)
		return
	}
	mode := "RW"
	if m.readOnly {
		mode = "RO"
	}
	c.volumes = append(c.volumes, m.at.NewObject().Add("hostPath", m.source.Node()).Add("containerPath", m.target.Node()).Add("mode", m.at.NewText(mode)))
}
