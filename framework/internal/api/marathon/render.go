package marathon

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// showsPrivateTo reports whether the app's command and environment are shown. A job file's never are, as under /v1.
func (a *app) showsPrivateTo(who auth.Identity) bool {
	return a.spec.Definition != nil && who.Owns(a.spec.Owner)
}

// definition returns the app as Marathon shows one, without its status. Sent back as it is, that changes nothing.
func (a *app) definition(who auth.Identity) fields {
	spec, role, parts := &a.spec, &a.spec.Roles[0], nestedOf(&a.spec)
	upgrade, selection := cmp.Or(spec.Upgrade, &job.DefaultUpgrade), "YOUNGEST_FIRST"
	if spec.KillOldest {
		selection = "OLDEST_FIRST"
	}
	constraints, labels := [][]string{}, map[string]string{}
	maps.Copy(labels, spec.Labels)
	for _, c := range role.Constraints {
		constraints = append(constraints, slices.DeleteFunc([]string{c.Field, string(c.Operator), c.Value}, func(s string) bool { return s == "" }))
	}
	configured := a.versions[slices.IndexFunc(a.versions, func(v job.Version) bool { return v.Run == a.version().Run })]
	shown := fields{
		"id": spec.ID, "instances": role.Instances, "cpus": role.CPUs, "mem": role.Mem, "disk": role.Disk, "gpus": role.GPUs,
		"labels": labels, "constraints": constraints, "dependencies": spec.WrittenDependencies(),
		"requirePorts": role.RequirePorts && role.Network == nil, "upgradeStrategy": upgrade, "killSelection": selection,
		"backoffSeconds": spec.Backoff.Seconds, "backoffFactor": max(spec.Backoff.Factor, 1), "maxLaunchDelaySeconds": spec.Backoff.MaxSeconds,
		"version":     timestamp(a.version().At),
		"versionInfo": fields{"lastScalingAt": timestamp(a.version().At), "lastConfigChangeAt": timestamp(configured.At)},
	}
	if a.showsPrivateTo(who) {
		a.addPrivate(shown)
	} else {
		parts.conceal()
	}
	_ = json.Unmarshal(encode(parts), &shown) // it adds to the map
	return shown
}

func (a *app) addPrivate(shown fields) {
	role, sent := &a.spec.Roles[0], storedDefinition(&a.spec)
	for _, key := range []string{"cmd", "user"} {
		if sent.has(key) {
			shown[key] = sent.text(key)
		}
	}
	if len(role.Args) > 0 {
		shown["args"] = role.Args
	}
	fetch := []fields{}
	for _, f := range role.Fetch {
		fetch = append(fetch, fields{"uri": hidePassword(f.URI), "extract": f.Extract, "executable": f.Executable, "cache": f.Cache})
		if f.DestPath != "" {
			fetch[len(fetch)-1]["destPath"] = f.DestPath
		}
	}
	env := fields{}
	variables, _ := readObject(sent["env"], "") // an app need not have any
	for name, value := range variables {
		if reference, err := readObject(value, ""); err == nil {
			env[name] = fields{"secret": reference.text("secret")}
		} else {
			env[name] = variables.text(name)
		}
	}
	shown["env"], shown["fetch"] = env, fetch
}

type reference struct {
	ID string `json:"id"`
}

// status returns the definition with counts and deployments, and what else the request embeds or all asks for.
func (a *app) status(r *request, all bool) fields {
	shown, deployments := a.definition(r.who), []reference{}
	if a.deployment.State == job.Deploying {
		deployments = append(deployments, reference{a.deployment.ID})
	}
	counts := count(a.tasks)
	shown["tasksStaged"], shown["tasksRunning"] = counts["staged"], counts["running"]
	shown["tasksHealthy"], shown["tasksUnhealthy"], shown["deployments"] = counts["healthy"], counts["unhealthy"], deployments
	if all || r.embeds("tasks", "failures") {
		shown["tasks"] = append([]task{}, a.tasks...)
	}
	if a.failure != nil && (all || r.embeds("lastTaskFailure", "failures")) {
		shown["lastTaskFailure"] = a.failure
	}
	if r.embeds("taskStats") {
		shown["taskStats"] = a.taskStats()
	}
	if extension := storedDefinition(&a.spec)["tfmesos"]; extension != nil && r.embeds("tfmesos") && a.showsPrivateTo(r.who) {
		shown["tfmesos"] = extension
	}
	return shown
}
