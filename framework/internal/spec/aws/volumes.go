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

// otherVolumes names the storage behind each kind of volume that only AWS can mount.
var otherVolumes = [][2]string{
	{"efsVolumeConfiguration", "an EFS file system"}, {"eFSVolumeConfiguration", "an EFS file system"},
	{"s3filesVolumeConfiguration", "an S3 file system"}, {"fsxWindowsFileServerVolumeConfiguration", "an FSx file system"},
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
		case v.hostPath == "" && v.mounted:
			f.Refuse("scratch space can be mounted on one path only", "give the volume a host.sourcePath, or give this path a volume of its own")
		default:
			if v.hostPath == "" && readOnly {
				f.Peek("readOnly").Warn("ignored; a volume with no host.sourcePath is the task's own scratch space")
			}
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

// readVolume takes a volume for scratch space only if nothing in it suggests that its files should last.
func readVolume(f *doc.Fields) *volume {
	const lost = " is not mounted, and the job would run without its data"
	host, _ := f.Get("host").Fields(`{"sourcePath": "/srv/data"}`, nil)
	defer host.Close()
	if source := host.Get("sourcePath"); source.Kind() == doc.String && source.Empty() {
		source.Refuse("is empty", "name a folder of the machine, or remove it for scratch space that ends with the task")
	}
	for _, other := range otherVolumes {
		if kind := f.Get(other[0]); kind.Given() {
			kind.Refuse(other[1]+lost, mountOnHosts)
		}
	}
	if late := f.Get("configuredAtLaunch"); late.Bool(false) {
		late.Refuse("an EBS volume is not attached, and the job would run without its data", mountOnHosts)
	}
	docker, _ := f.Get("dockerVolumeConfiguration").Fields(`{"scope": "task"}`, nil)
	defer docker.Close()
	docker.Skip("autoprovision", "labels")
	shared, driver := docker.Get("scope").Choice("task", "task", "shared") == "shared", text(docker, "driver")
	if !docker.Get("driverOpts").Empty() || shared || driver != "" && driver != "local" {
		docker.Refuse("a Docker volume that is shared or has a driver is not supported, and the job would run without its data", mountOnHosts)
	}
	for _, member := range f.Members("") {
		if key := member.Key(); strings.HasSuffix(key, "Configuration") && !f.Knows(key) {
			f.Get(key).Refuse("a volume of this kind"+lost, mountOnHosts)
			break // any more are unknown keys
		}
	}
	return &volume{at: f.Value, source: host.Peek("sourcePath"), hostPath: text(host, "sourcePath")}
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
