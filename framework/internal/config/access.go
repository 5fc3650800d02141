package config

import (
	"os"
	"regexp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
)

const policyExample = `{"requireImage": true, "hostPaths": ["/shared/data:RO", "/home/{user}"]}`

// Access contains the keys that say who may do what.
type Access struct {
	// TLSCert and TLSKey are the server's, and ServerCA is what its clients trust.
	TLSCert, TLSKey, ServerCA string
	SecretsDir                string
	Policy                    policy.Policy
	// Namespaces gives each user the ids under their own name.
	Namespaces bool
	// MaxQueuedTasks and MaxRequestRate are 0 for their defaults.
	MaxQueuedTasks, MaxRequestRate int
}

var (
	policyKeys    = []string{"privileged", "requireImage", "dockerParameters", "hostPaths", "fetchFrom", "openOutputs"}
	parameterRule = regexp.MustCompile(`^[a-z][a-z0-9-]+(=|$)`)
)

func (f *File) readAccess(top *doc.Fields, dir folder) {
	cert, key := top.Get("tlsCert"), top.Get("tlsKey")
	f.TLSCert, f.TLSKey, f.ServerCA = dir.path(cert), dir.path(key), dir.path(top.Get("serverCa"))
	f.SecretsDir = dir.path(top.Get("secretsDir"))
	f.MaxQueuedTasks = top.Get("maxQueuedTasks").Int(0, doc.Range{Min: 1, Max: 1e9, Fix: "give a number of tasks, such as 1000000"})
	f.MaxRequestRate = top.Get("maxRequestRate").Int(0, doc.Range{Min: 1, Max: 1e6, Fix: "give requests a second for each user, such as 2000"})
	f.Namespaces = readNamespaces(top.Get("namespaces"))
	f.Policy = readPolicy(top.Get("policy"))
	f.Jobs.AllowPrivileged = f.Policy.Privileged
	for _, member := range top.Members("") {
		if name := member.Key(); name != "dockerParameters" && slices.Contains(policyKeys, name) {
			member.Refuse("this would have no effect here", `move it into "policy"`)
			top.Skip(name)
		}
	}
}

func readNamespaces(v doc.Value) bool {
	if !v.Empty() && !v.Is("user") && !v.Is("none") {
		v.Refuse(v.Describe()+" is no kind of namespace", `give "user" to put each user's jobs under their name, or "none"`)
	}
	return v.Is("user")
}

func readPolicy(v doc.Value) policy.Policy {
	f, _ := v.Fields(policyExample, nil)
	for _, member := range f.Members(policyExample) {
		// Elsewhere a key with an empty value is passed over, but here an empty list allows nothing.
		if !slices.Contains(policyKeys, member.Key()) {
			const fix = "use privileged, requireImage, dockerParameters, hostPaths, fetchFrom or openOutputs"
			member.Refuse("a policy has no such key", doc.DidYouMean(member.Key(), policyKeys, fix))
		}
	}
	return policy.Policy{
		Privileged:   f.Get("privileged").Bool(false),
		RequireImage: f.Get("requireImage").Bool(false),
		OpenOutputs:  f.Get("openOutputs").Bool(false),
		Parameters: readRules(f.Get("dockerParameters"), func(item doc.Value) string {
			if item.Kind() != doc.String || !parameterRule.MatchString(text(item)) {
				item.Refuse(item.Describe()+" is not KEY or KEY=VALUE", `write it like "cap-add=SYS_ADMIN", without leading hyphens`)
			}
			return text(item)
		}),
		HostPaths: readRules(f.Get("hostPaths"), func(item doc.Value) policy.PathRule {
			rule, err := policy.ParsePathRule(text(item))
			if err != nil {
				item.Refuse(item.Describe()+" "+err.Error(), `write it like "/scratch", "/home/{user}" or "/datasets/**:RO"`)
			}
			return rule
		}),
		FetchFrom: readRules(f.Get("fetchFrom"), func(item doc.Value) string {
			if err := policy.CheckFetchRule(text(item)); err != nil {
				item.Refuse("this "+err.Error(), `write it like "https://example.com/datasets/"; files on the agents go under "hostPaths"`)
			}
			return text(item)
		}),
	}
}

// readRules returns nil for a list that is not given, which differs from an empty one.
func readRules[T any](v doc.Value, read func(doc.Value) T) []T {
	if !v.Given() {
		return nil
	}
	rules := []T{}
	for _, item := range oneOrMore(v) {
		rules = append(rules, read(item))
	}
	return rules
}

// PrivateFiles lists the files of credentials that the config file names, and itself.
func (f *File) PrivateFiles() []string {
	files := []string{f.TokenFile, f.SecretFile, f.MesosTLS.Key, f.TLSKey, f.DockerConfig}
	if f.Path != os.DevNull {
		files = append(files, f.Path)
	}
	for _, source := range f.Registries {
		files = append(files, source.PasswordFile)
	}
	for _, receiver := range f.Webhooks {
		files = append(files, receiver.SecretFile)
	}
	return files
}
