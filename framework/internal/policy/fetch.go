package policy

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

// CheckFetchRule refuses what cannot be one of Policy.FetchFrom.
func CheckFetchRule(rule string) error {
	if u, err := url.Parse(rule); err != nil || u.Scheme == "" || u.Host == "" || u.User != nil || u.RawQuery != "" || strings.Contains(rule, "*") {
		return errors.New("is not the plain start of a URL")
	}
	return nil
}

func (c checker) checkFetch(uri string) error {
	if file, local := localFile(uri); local {
		return c.checkLocalFetch(file)
	}
	if c.FetchFrom == nil || slices.ContainsFunc(c.FetchFrom, func(rule string) bool { return startsWith(uri, rule) }) {
		return nil
	}
	// The rest of a URL may be a password or a signature.
	origin := "this address"
	if u, err := url.Parse(uri); err == nil {
		origin = diag.Quote(u.Scheme + "://" + u.Host + u.Path)
	}
	return fmt.Errorf("this cluster does not fetch from %s; it allows %s", origin, list(c.FetchFrom))
}

func (c checker) checkLocalFetch(file string) error {
	switch {
	case (c.who.RunAs != nil && c.role.Container != nil || !c.who.Admin) && c.HostPaths == nil:
		// It may be copied as the framework's account.
		return fmt.Errorf("%s would be read with rights that the task's account lacks; "+
			`copy it in the command, mount it as a volume, or ask the operator to list it in "policy.hostPaths"`, diag.Quote(file))
	case !path.IsAbs(file) && (c.limited() || !filepath.IsLocal(file)):
		return fmt.Errorf("%s is a relative path on the agent; write it in full", diag.Quote(file))
	case !path.IsAbs(file):
		return nil
	}
	if decoded, err := url.PathUnescape(file); err == nil && decoded != file { // as Hadoop's client would read it
		if err := c.checkHostPath(decoded, true); err != nil {
			return err
		}
	}
	return c.checkHostPath(file, true)
}

// localFile returns the path that a URI names on the agent, if it does.
func localFile(uri string) (file string, local bool) {
	scheme, rest, _ := strings.Cut(uri, ":")
	if !strings.EqualFold(scheme, "file") {
		return uri, strings.HasPrefix(uri, "/") || !strings.Contains(uri, "://")
	}
	if authority, ok := strings.CutPrefix(rest, "//"); ok {
		_, file, _ = strings.Cut(authority, "/")
		return "/" + file, true
	}
	return rest, true
}

// startsWith compares the parts of two URLs, since a longer host or folder name is another one.
func startsWith(uri, rule string) bool {
	u, err := url.Parse(uri)
	allowed, ruleErr := url.Parse(rule)
	return err == nil && ruleErr == nil && u.Scheme == allowed.Scheme && strings.EqualFold(u.Host, allowed.Host) &&
		!strings.Contains(uri, `\`) && within(path.Clean("/"+u.Path), path.Clean("/"+allowed.Path))
}
