package taskinfo

import (
	"context"
	"maps"
	"net/url"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/resources"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/pool"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Hidden stands for a value that may be a secret.
const Hidden = "HIDDEN"

// Preview builds a task as a launch does, from unreserved resources. It returns its data apart, and hides what may be secret.
func (b *Builder) Preview(ctx context.Context, launch msg.Launch) (*mesos.TaskInfo, *tfmesospb.Launch) {
	task, message := b.build(ctx, launch, "FRAMEWORK-ID", pool.New(b.offerOf(launch.Used), b.GPUResource))
	for _, secret := range message.Secrets {
		secret.Value = nil
	}
	if message.Copy != nil {
		message.Copy.Token = Hidden
	}
	if message.Upload != nil {
		message.Upload = &tfmesospb.Upload{Digest: Hidden}
	}
	message.Env = maps.Clone(message.Env)
	for name := range message.Env {
		if _, own := launch.Role.Env[name]; own {
			message.Env[name] = Hidden
		}
	}
	for i, uri := range task.Executor.Command.URIs {
		task.Executor.Command.URIs[i].Value = hideCredentials(uri.Value)
	}
	parameters := task.Executor.Container.GetDocker().GetParameters()
	for i, p := range parameters {
		if name, _, hasValue := strings.Cut(p.Value, "="); hasValue && (p.Key == "env" || p.Key == "log-opt") {
			parameters[i].Value = name + "=" + Hidden
		}
	}
	return &task, message
}

// hideCredentials also hides a query, where a signed URL has its signature.
func hideCredentials(uri string) string {
	u, err := url.Parse(uri)
	if err != nil {
		return Hidden
	}
	if u.User == nil && u.RawQuery == "" {
		return uri
	}
	if u.User != nil {
		u.User = url.User(Hidden)
	}
	if u.RawQuery != "" {
		u.RawQuery = Hidden
	}
	return u.String()
}

// offerOf returns an offer of just these resources.
func (b *Builder) offerOf(used placement.Resources) []mesos.Resource {
	ports := resources.BuildRanges()
	for _, span := range used.Ports {
		ports = ports.Span(uint64(span.Begin), uint64(span.End))
	}
	return []mesos.Resource{
		resources.NewCPUs(used.CPUs.Float()).Resource,
		resources.NewMemory(used.Mem.Float()).Resource,
		resources.NewDisk(used.Disk.Float()).Resource,
		resources.NewGPUs(uint(used.GPUCount)).Resource,
		resources.Build().Name(resources.Name(b.GPUResource)).Set(used.GPUItems...).Resource,
		resources.Build().Name(resources.NamePorts).Ranges(ports.Ranges).Resource,
	}
}
