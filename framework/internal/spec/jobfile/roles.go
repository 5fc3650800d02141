package jobfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

const (
	maxRoles     = 32
	maxGangTasks = 5000
	roleExample  = `{"instances": 2, "gpus": 1}`
	rolesExample = `{"chief": {}, "worker": ` + roleExample + `}`
)

var (
	roleName        = regexp.MustCompile(`^[\w-]{1,63}$`)
	tensorFlowRoles = []string{job.ChiefRole, job.DefaultRole, job.PSRole, job.EvaluatorRole}

	// A role inherits each of these sets of keys unless it gives one of the set.
	inheritedFromApp = [][]string{
		{"cpus"}, {"mem"}, {"disk"}, {"gpus"}, {"cmd", "args"}, {"user"}, {"secrets"}, {"fetch", "uris"}, {"constraints"},
		{"portDefinitions", "ports"}, {"requirePorts"}, {"networks"}, {"ipAddress"}, {"taskKillGracePeriodSeconds"},
		{"healthChecks"}, {"readinessChecks"}, {"acceptedResourceRoles"},
	}
)

// readGang returns the roles that have any instances, in file order.
func (f *file) readGang(v doc.Value, app, extension *doc.Fields) []job.Role {
	if instances := app.Get("instances"); instances.Given() && !instances.Is("1") {
		instances.Refuse("a job with roles has as many tasks as its roles say", `remove it, and give "instances" in each role`)
	}
	app.Skip(append(slices.Concat(inheritedFromApp...), "env", "container")...) // even if no role is left to read them
	extension.Skip(append(slices.Clip(keys.InheritedFromExtension), "ulimits")...)
	members := v.MembersAndNulls(rolesExample)
	if len(members) > maxRoles {
		v.Refuse(fmt.Sprintf("there are %d roles, and a job may have %d", len(members), maxRoles), `make tasks that are alike one role, with "instances"`)
		members = members[:maxRoles]
	}
	var roles []job.Role
	for _, member := range members {
		if !member.Given() { // as YAML reads a name with nothing after it
			member.MustBe("an object", `write {} for a role with the app's fields, or remove it`)
			continue
		}
		fields, ok := inherit(member, app, extension).Fields(roleExample, keys.RoleHints)
		if !ok || member.Peek("instances").Is("0") {
			continue
		}
		role := f.roles.Read(member.Key(), fields, fields)
		role.Helper = readHelper(fields.Get("helper"), role.Name)
		checkMember(fields, &role)
		task.WarnOfUnusedSecrets(member, []job.Role{role})
		if role.GPUs == 0 {
			task.WarnOfGPUKeys(member)
		}
		if i := slices.IndexFunc(roles, func(other job.Role) bool { return hostsName(other.Name) == hostsName(role.Name) }); i >= 0 && roles[i].Name != role.Name {
			member.Refuse(fmt.Sprintf("this role and %s would share one TFMESOS_…_HOSTS variable", diag.Quote(roles[i].Name)), "give them names that differ more")
		}
		role.Ports = append(role.Ports, job.Port{Name: job.PeerPort}, job.Port{Name: job.TorchPort})
		roles = append(roles, role)
		fields.Close()
	}
	if v.Kind() == doc.Object && !slices.ContainsFunc(members, func(member doc.Value) bool { return !member.Peek("instances").Is("0") }) {
		v.Refuse("no role has any instances", "write it like "+rolesExample)
	}
	if tasks := (&job.Spec{Roles: roles}).TaskCount(); tasks > maxGangTasks {
		v.Refuse(fmt.Sprintf("the roles have %d tasks, and Linux passes a program the addresses of about %d in TF_CONFIG", tasks, maxGangTasks),
			`use fewer and larger tasks; for tasks that do not talk to each other, give "instances" and no roles`)
	}
	if len(roles) > 0 && !slices.ContainsFunc(roles, func(role job.Role) bool { return !role.Helper }) {
		v.Refuse("every role is a helper, so none would decide when the job ends", `remove "helper" from the role that does the work`)
	}
	return roles
}

// readHelper refuses a helper that its peers connect to, since they would not learn its new address after a restart.
func readHelper(v doc.Value, role string) bool {
	helper := v.Bool(false)
	if helper && slices.Contains([]string{job.ChiefRole, job.MasterRole, job.DefaultRole, job.PSRole}, role) {
		v.Refuse(fmt.Sprintf("the role %q takes part in the training, so it cannot restart alone", role),
			`remove "helper", or give the role another name, such as "tensorboard"`)
		return false
	}
	return helper
}

func hostsName(role string) string { return strings.ToUpper(strings.ReplaceAll(role, "-", "_")) }

// inherit completes a role with the app's fields.
func inherit(role doc.Value, app, extension *doc.Fields) doc.Value {
	values := []doc.Value{
		role.Peek("env").Over(app.Get("env"), 1),
		role.Peek("container").Over(app.Get("container"), 2),
		role.Peek("ulimits").Over(extension.Get("ulimits"), 1),
	}
	for _, set := range inheritedFromApp {
		for _, key := range set {
			if value := app.Get(key); !slices.ContainsFunc(set, role.Has) && (key != "gpus" || role.Key() != job.PSRole) {
				values = append(values, value)
			}
		}
	}
	for _, key := range keys.InheritedFromExtension {
		values = append(values, extension.Get(key))
	}
	return role.Without("env", "container", "ulimits").With(values...)
}

// checkMember checks what only a gang asks of a role.
func checkMember(fields *doc.Fields, role *job.Role) {
	switch meant := doc.Closest(role.Name, tensorFlowRoles); {
	case !roleName.MatchString(role.Name):
		fields.Refuse(diag.Quote(role.Name)+" cannot name a role", `use up to 63 letters, digits, hyphens and underscores, as in "worker"`)
	case role.Name == job.MasterRole:
		fields.Warn(`tf.distribute refuses a cluster with a role of this name; unless the program is an old Estimator's, call it "chief"`)
	case meant != "" && meant != role.Name:
		fields.Warn(fmt.Sprintf("TensorFlow gives this name no meaning; did you mean %q?", meant))
	case (role.Name == job.ChiefRole || role.Name == job.EvaluatorRole) && role.Instances > 1:
		fields.Peek("instances").Refuse("TensorFlow allows only one "+role.Name, `give 1, and make the others the role "worker"`)
	}
	if config := fields.Peek("env").Peek("TF_CONFIG"); config.Given() {
		config.Warn("tfmesos writes TF_CONFIG for a job with roles, with addresses that only it knows; remove this one")
	}
	for _, port := range role.Ports {
		if name := strings.ToLower(port.Name); name == job.PeerPort || name == job.TorchPort {
			fields.Refuse(fmt.Sprintf("tfmesos gives each role a port named %q", name), "give yours another name")
		}
	}
	keys.RefuseMisplaced(fields, keys.Job, `it applies to the whole job, so move it out of the role, to sit beside "roles"`)
	keys.RefuseMisplaced(fields, []string{"dependencies", "labels", "backoffSeconds", "backoffFactor", "maxLaunchDelaySeconds"},
		`it applies to the whole job, so move it out of the role, to sit beside "id"`)
	keys.RefuseMisplaced(fields, []string{"tfmesos"}, `in a role, keys such as "check" stand beside "cpus"`)
}
