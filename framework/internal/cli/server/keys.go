package server

import (
	"crypto/x509"
	"reflect"
	"slices"
)

// This file says which keys of the config file a reload applies, and which need a restart.

// keepUntilRestart gives next the values in force for the keys that need a restart, and names those that differ.
func keepUntilRestart(inForce, next *settings) (names []string) {
	was, is := &inForce.framework, &next.framework
	keep := func(name string, changed ...bool) {
		if slices.Contains(changed, true) {
			names = append(names, name)
		}
	}
	keep("listen", revert(inForce.listen, &next.listen))
	keep("data", revert(was.DataDir, &is.DataDir))
	keep("artifacts.dir", revert(was.Artifacts, &is.Artifacts))
	keep("artifacts.copyEvery", revert(was.CopyEvery, &is.CopyEvery))
	keep("artifacts.copyOutputs", revert(was.CopyOutputs, &is.CopyOutputs))
	moved := revert(was.OutputRoot, &is.OutputRoot) && !is.DefaultOutputRoot // a default moves with data
	keep("outputRoot", moved, revert(was.DefaultOutputRoot, &is.DefaultOutputRoot))
	keep("policy.openOutputs", revert(was.Policy.OpenOutputs, &is.Policy.OpenOutputs))
	keep("role", revert(was.Roles, &is.Roles))
	keep("name", revert(was.Name, &is.Name))
	keep("user", revert(was.User, &is.User))
	keep("executor", revert(was.Executor, &is.Executor))
	keep("advertise", revert(was.Advertise, &is.Advertise))
	keep("gpuResource", revert(was.GPUResource, &is.GPUResource))
	keep("unreachableTimeout", revert(was.UnreachableTimeout, &is.UnreachableTimeout))

	if (inForce.tls == nil) != (next.tls == nil) {
		next.tls, next.certFile, next.keyFile = inForce.tls, inForce.certFile, inForce.keyFile
		next.apiCert = inForce.apiCert
		keep("tlsCert (to turn TLS on or off)", true)
	}
	before := len(names)
	keep("master", revert(was.Masters, &is.Masters), revert(was.ZooKeeperDigest, &is.ZooKeeperDigest))
	keep("principal", revert(was.Principal, &is.Principal))
	keep("mesosCa (to turn TLS on or off)", (was.MesosTLS == nil) != (is.MesosTLS == nil))
	if len(names) > before { // the new credentials are for another connection than the one in use
		is.Secret, is.MesosTLS, next.mesosCert = was.Secret, was.MesosTLS, inForce.mesosCert
	}

	// A file that has held a credential may do so still.
	is.Policy.Private = slices.Compact(slices.Sorted(slices.Values(slices.Concat(was.Policy.Private, is.Policy.Private))))
	is.Keyring = was.Keyring
	return names
}

// revert reports whether next had another value.
func revert[T any](inForce T, next *T) (changed bool) {
	changed, *next = !reflect.DeepEqual(inForce, *next), inForce
	return changed
}

// reloadable has the keys that a reload applies, each with what it comes to.
var reloadable = []struct {
	name  string
	value func(*settings) any
}{
	{"tokenFile", func(s *settings) any { return s.token }},
	{"tlsCert", func(s *settings) any { return []any{s.certFile, s.keyFile, s.apiCert} }},
	{"secretFile", func(s *settings) any { return s.framework.Secret }},
	{"mesosCert", func(s *settings) any { return s.mesosCert }},
	{"registries", func(s *settings) any { return s.file.Registries }},
	{"dockerConfig", func(s *settings) any { return s.file.DockerConfig }},
	{"webhooks", func(s *settings) any { return s.framework.Webhooks }},
	{"sharing", func(s *settings) any { return s.framework.Sharing }},
	{"namespaces", func(s *settings) any { return s.framework.Namespaces }},
	{"policy", func(s *settings) any { p := s.framework.Policy; p.Private = nil; return p }},
	{"secretsDir", func(s *settings) any { return s.framework.Secrets }},
	{"image", func(s *settings) any { return s.framework.Jobs.DefaultImage }},
	{"volumes", func(s *settings) any { return s.framework.Jobs.Volumes }},
	{"dockerParameters", func(s *settings) any { return s.framework.Jobs.Parameters }},
	{"prepull", func(s *settings) any { return s.framework.Prepull }},
	{"maxQueuedTasks", func(s *settings) any { return s.framework.MaxQueuedTasks }},
	{"maxRequestRate", func(s *settings) any { return s.framework.MaxRequestRate }},
	{"keepFor", func(s *settings) any { return s.framework.Retention.For }},
	{"keepRuns", func(s *settings) any { return s.framework.Retention.Runs }},
	{"artifacts.keepFor", func(s *settings) any { return s.framework.Results.KeepFor }},
	{"artifacts.maxBytesPerUser", func(s *settings) any { return s.framework.Results.MaxBytesPerUser }},
	{"audit", func(s *settings) any { return s.framework.Audit }},
}

func changedKeys(before, next *settings) (names []string) {
	for _, key := range reloadable {
		if !reflect.DeepEqual(key.value(before), key.value(next)) {
			names = append(names, key.name)
		}
	}
	if !authorities(before).Equal(authorities(next)) {
		names = append(names, "mesosCa")
	}
	return names
}

// authorities returns those that are trusted for Mesos, or nil for the system's.
func authorities(s *settings) *x509.CertPool {
	if s.framework.MesosTLS == nil {
		return nil
	}
	return s.framework.MesosTLS.RootCAs
}
