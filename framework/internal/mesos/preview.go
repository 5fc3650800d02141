package mesos

import (
	"context"
	"net/url"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/resources"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// hidden stands for a value that may be a secret.
const hidden = "HIDDEN"

// Preview builds a task as a launch does, from unreserved resources. It returns its data apart, and hides what may be secret.
func (c *Client) Preview(ctx context.Context, launch msg.Launch) (*mesos.TaskInfo, *tfmesospb.Launch, error) {
	task, err := c.taskInfo(ctx, launch, "FRAMEWORK-ID", newPool(c.offerOf(launch.Used), c.config.GPUResource))
	if err != nil {
		return nil, nil, err
	}
	message := &tfmesospb.Launch{}
	if err := proto.Unmarshal(task.Data, message); err != nil {
		return nil, nil, err
	}
	task.Data = nil

	for _, secret := range message.Secrets {
		secret.Value = nil
	}
	for name, value := range message.Env {
		if _, own := launch.Role.Env[name]; own || value != launch.Env[name] {
			message.Env[name] = hidden
		}
	}
	for i, uri := range task.Executor.Command.URIs {
		task.Executor.Command.URIs[i].Value = hideCredentials(uri.Value)
		if launch.Upload != "" && uri.Value == c.config.UploadURL(launch.Upload) { // whoever knows it can fetch the upload
			task.Executor.Command.URIs[i].Value = hidden
		}
	}
	parameters := task.Executor.Container.GetDocker().GetParameters()
	for i, p := range parameters {
		if name, _, hasValue := strings.Cut(p.Value, "="); hasValue && (p.Key == "env" || p.Key == "log-opt") {
			parameters[i].Value = name + "=" + hidden
		}
	}
	return &task, message, nil
}

// hideCredentials also hides a query, where a signed URL has its signature.
func hideCredentials(uri string) string {
	u, err := url.Parse(uri)
	if err != nil {
		return hidden
	}
	if u.User == nil && u.RawQuery == "" {
		return uri
	}
	if u.User != nil {
		u.User = url.User(hidden)
	}
	if u.RawQuery != "" {
		u.RawQuery = hidden
	}
	return u.String()
}

// offerOf returns an offer of just these resources.
func (c *Client) offerOf(used placement.Resources) []mesos.Resource {
	ports := resources.BuildRanges()
	for _, span := range used.Ports {
		ports = ports.Span(uint64(span.Begin), uint64(span.End))
	}
	return []mesos.Resource{
		resources.NewCPUs(used.CPUs.Float()).Resource,
		resources.NewMemory(used.Mem.Float()).Resource,
		resources.NewDisk(used.Disk.Float()).Resource,
		resources.NewGPUs(uint(used.GPUCount)).Resource,
		resources.Build().Name(resources.Name(c.config.GPUResource)).Set(used.GPUItems...).Resource,
		resources.Build().Name(resources.NamePorts).Ranges(ports.Ranges).Resource,
	}
}
