package task

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	secretExample  = `{"source": "wandb-key"}`
	secretsExample = `{"key": ` + secretExample + `}`
	maxSecrets     = 64
	maxSourceName  = 255
)

// readSecrets returns the secrets that a role's env and volumes refer to.
func readSecrets(fields *doc.Fields, hasImage bool) []job.Secret {
	sources := map[string]string{}
	for _, declared := range fields.Get("secrets").Members(secretsExample) {
		sources[declared.Key()] = readSecretSource(declared)
	}
	var secrets []job.Secret
	add := func(reference doc.Value, secret job.Secret) {
		name, isText := reference.Text()
		source, declared := sources[name]
		switch {
		case !isText:
		case !declared:
			fix := fmt.Sprintf(`add "secrets": {%s: %s} beside "id"`, diag.Quote(name), secretExample)
			reference.Refuse("the job declares no secret "+diag.Quote(name), doc.DidYouMean(name, slices.Sorted(maps.Keys(sources)), fix))
		default:
			secret.Source = source
			secrets = append(secrets, secret)
		}
	}
	if declared := fields.Peek("secrets"); declared.Len() > maxSecrets {
		declared.Refuse(fmt.Sprintf("there are %d secrets, and a job may have %d", declared.Len(), maxSecrets), "put several values in one file")
		return nil
	}

	if env := fields.Peek("env"); env.Kind() == doc.Object {
		for _, variable := range env.Members("") {
			if variable.Has("secret") && !slices.Contains(gpuVariables, variable.Key()) {
				reference, _ := variable.Fields("", nil)
				add(reference.Get("secret"), job.Secret{Variable: variable.Key()})
				reference.Close()
			}
		}
	}
	if volumes := fields.Peek("container").Peek("volumes"); volumes.Kind() == doc.List {
		for _, volume := range volumes.Items("") {
			if isSecretVolume(volume) {
				add(volume.Peek("secret"), job.Secret{Path: readSecretPath(volume, hasImage, secrets[:min(len(secrets), maxSecrets)])})
			}
		}
	}
	if len(secrets) > maxSecrets {
		fields.Refuse(fmt.Sprintf("secrets are used %d times, and a task may use %d", len(secrets), maxSecrets), "put several values in one file")
	}
	slices.SortFunc(secrets, func(a, b job.Secret) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Variable, b.Variable))
	})
	return secrets
}

// WarnOfUnusedSecrets looks at those that an app or a role declares.
func WarnOfUnusedSecrets(declarer doc.Value, roles []job.Role) {
	declared := declarer.Peek("secrets")
	if declared.Kind() != doc.Object || declared.Len() > maxSecrets {
		return
	}
	for _, secret := range declared.Members("") {
		source, _ := secret.Peek("source").Text()
		uses := func(role job.Role) bool {
			return slices.ContainsFunc(role.Secrets, func(s job.Secret) bool { return s.Source == strings.TrimPrefix(source, "/") })
		}
		if !slices.ContainsFunc(roles, uses) {
			secret.Warn(fmt.Sprintf(`ignored; the task gets a secret only where "env" or a volume has {"secret": %s}`, diag.Quote(secret.Key())))
		}
	}
}

func isSecretVolume(volume doc.Value) bool { return volume.Has("secret") }

// readSecretSource drops the slash with which Marathon's users often start a source.
func readSecretSource(v doc.Value) string {
	if v.Kind() != doc.Object { // it may be the secret itself, so it is not quoted
		v.Refuse("must name a secret that the cluster keeps, and cannot contain its value", "write it like "+secretExample)
		return ""
	}
	f, _ := v.Fields(secretExample, doc.Hints{"name": "source", "path": "source"})
	defer f.Close()
	given, source, ok := f.Require("source", "the name of one of the cluster's secrets is required", "write it like "+secretExample)
	if source = strings.TrimPrefix(source, "/"); ok && (!fs.ValidPath(source) || source == "." || len(source) > maxSourceName) {
		given.Refuse(given.Describe()+" is not a secret's name", `give one such as "wandb-key" or "vision/wandb-key"`)
	}
	return source
}

func readSecretPath(volume doc.Value, hasImage bool, others []job.Secret) string {
	f, _ := volume.Fields(`{"containerPath": "/run/secrets/key", "secret": "key"}`, volumeHints)
	f.Skip("secret")
	if f.Stray("hostPath") {
		f.Get("hostPath").Refuse("cannot be given together with secret", "keep one of the two")
	}
	f.Get("mode").Choice("RO", "RO", "RW") // the file is a copy, so either is safe
	defer f.Close()
	given, ok := readVolumePath(f, "containerPath", nil)
	switch target, v := path.Clean(given), f.Peek("containerPath"); {
	case !ok:
	case path.IsAbs(target) && !hasImage:
		v.Refuse("a task without an image gets secret files only in its own folder (its sandbox)", `give a relative path, such as "key.json"`)
	case !fs.ValidPath(strings.TrimPrefix(target, "/")) || target == "." || target == job.SecretsFolder:
		v.Refuse(v.Describe()+" is not the path of a file", `give one such as "/run/secrets/key.json"`)
	case slices.ContainsFunc(others, func(other job.Secret) bool { return other.Path == target }):
		v.Refuse("another secret is already there", "give each its own path")
	default:
		return target
	}
	return ""
}
