package fleet

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// This file has the decisions about hosts and GPUs that are stored.

func (f *Fleet) edit() *msg.Fleet {
	f.driver.WantOffers()
	return f.state.EditFleet()
}

// findGPU returns the agent and id of the GPU with that gpuName.
func (f *Fleet) findGPU(name string) (*Agent, string, error) {
	for _, a := range f.Agents() {
		for _, device := range a.Devices() {
			if gpuName(a.Hostname, device.ID) == name {
				return a, device.ID, nil
			}
		}
	}
	return nil, "", refusal.NotFound.Because("there is no GPU %q; give a UUID from tfmesos gpus, or its start. "+
		"HOST/INDEX takes a host as that command names it, and an index of nvidia-smi's, once the host is discovered and unless it has MIG slices", name)
}

// Quarantine takes the GPU of a failed check out of use until an operator enables it.
func (f *Fleet) Quarantine(check *SystemTask, reason string) {
	if name := gpuName(check.Host, check.GPU); f.state.Fleet.OutOfUse[name].Health != msg.Disabled {
		f.edit().OutOfUse[name] = msg.Condition{Health: msg.Quarantined, Reason: reason}
		f.report(f.agents[check.AgentID])
	}
}

// Disable takes a GPU out of use.
func (f *Fleet) Disable(name, reason string) error {
	name, err := f.WholeName(name)
	if err != nil {
		return err
	}
	a, _, err := f.findGPU(name)
	switch {
	case err != nil:
		return err
	case a.Isolates(&job.Role{GPUs: 1}):
		return refusal.Conflict.Because("Mesos's isolator chooses the GPUs of %s, so none can be left out; "+
			"drain the host, or take the GPU out of its --nvidia_gpu_devices", a.Hostname)
	}
	f.edit().OutOfUse[name] = msg.Condition{Health: msg.Disabled, Reason: cmp.Or(reason, "by an operator")}
	f.report(a)
	return nil
}

// Enable puts a GPU back in use, and returns it if its agent is known.
func (f *Fleet) Enable(name string) (state.GPU, error) {
	name, err := f.WholeName(name)
	if err != nil {
		return state.GPU{}, err
	}
	a, id, err := f.findGPU(name)
	if _, stored := f.state.Fleet.OutOfUse[name]; err != nil && !stored {
		return state.GPU{}, err
	}
	if delete(f.edit().OutOfUse, name); a == nil {
		return state.GPU{}, nil
	}
	f.ClearFault(a, id)
	return state.GPU{AgentID: a.ID, ID: id}, nil
}

// AbandonedOn returns the abandoned attempt that still claims a GPU.
func (f *Fleet) AbandonedOn(name string) (*state.Attempt, error) {
	name, err := f.WholeName(name)
	if err != nil {
		return nil, err
	}
	err = refusal.NotFound.Because("no task claims GPU %q; see tfmesos gpus, and give an index as HOST/INDEX", name)
	for _, a := range f.state.OpenAttempts() {
		switch {
		case !slices.ContainsFunc(a.GPUs, func(id string) bool { return gpuName(a.Host, id) == name }):
		case a.Unconfirmed:
			return a, nil
		default:
			err = refusal.Conflict.Because("GPU %s is in use by a live task of job %s; kill the job to free it", name, a.Run.Spec.ID)
		}
	}
	return nil, err
}

func (f *Fleet) agentsOn(host string) ([]*Agent, error) {
	agents := slices.DeleteFunc(slices.Clone(f.Agents()), func(a *Agent) bool { return a.Hostname != host })
	if _, drained := f.state.Fleet.Drained[host]; len(agents) == 0 && !drained {
		return nil, refusal.NotFound.Because("there is no agent on a host called %q; see tfmesos gpus", host)
	}
	return agents, nil
}

// Drain keeps new tasks off a host, and records whether those that it has are to be stopped.
func (f *Fleet) Drain(host string, evict bool) error {
	agents, err := f.agentsOn(host)
	if err != nil {
		return err
	}
	f.edit().Drained[host] = evict
	for _, a := range agents {
		a.Drained = true
	}
	return nil
}

// Undrain lets a host take tasks again. Its driver may have changed, so it is discovered first.
func (f *Fleet) Undrain(host string) error {
	agents, err := f.agentsOn(host)
	if err != nil {
		return err
	}
	delete(f.edit().Drained, host)
	for _, a := range agents {
		if a.Drained = a.Unavailable != ""; a.GPUCount(a.Total) > 0 {
			f.Rediscover(a)
		}
	}
	return nil
}

// StandingImages returns the standing list, with the images that the Config puts on it.
func (f *Fleet) StandingImages() []msg.StandingImage {
	list := slices.Clone(f.state.Fleet.Images)
	for _, name := range f.Config.Prepull {
		list = append(list, msg.StandingImage{Image: f.imageKey(name)})
	}
	return list
}

// ForgetImage takes an image off the standing list.
func (f *Fleet) ForgetImage(name string) error {
	named := func(standing msg.StandingImage) bool { return standing.Image == f.imageKey(name) }
	switch {
	case slices.ContainsFunc(f.state.Fleet.Images, named):
		f.edit().Images = slices.DeleteFunc(f.state.Fleet.Images, named)
		return nil
	case slices.ContainsFunc(f.StandingImages(), named):
		return refusal.Conflict.Because("%q is under prepull in the server's config file; take it out there", name)
	}
	return refusal.NotFound.Because("%q is not on the standing list; see tfmesos pull --list", name)
}
