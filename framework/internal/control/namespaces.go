package control

import (
	"path"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/results"
)

// With namespaces, /NAME/… belongs to the user NAME, and any other id that a user gives stands for one under their own name.
// Jobs from before namespaces were turned on keep their ids, and are found by them.

// namespaceOf returns the first part of an id that has several, or else "".
func namespaceOf(id string) string {
	if first, _, several := strings.Cut(strings.TrimPrefix(id, "/"), "/"); several {
		return first
	}
	return ""
}

// userOf returns the user under whose name an id is, or "". One whose tokens were revoked counts while any run of theirs is on record.
func (c *Control) userOf(id string) string {
	if user := c.Records.OwnerNamed(namespaceOf(id)); user != "" || namespaceOf(id) == "" {
		return user
	}
	return c.config.Keyring.NamespaceOwner(namespaceOf(id))
}

func (c *Control) hasNamespace(who auth.Identity) bool { return c.Rules().Namespaces && who.User != "" }

func (c *Control) inOwnNamespace(who auth.Identity, id string) bool {
	return c.hasNamespace(who) && namespaceOf(id) == auth.Namespace(who.User)
}

// Namespace returns the group under which a user's jobs are put, or "".
func (c *Control) Namespace(who auth.Identity) string {
	if !c.hasNamespace(who) {
		return ""
	}
	return "/" + auth.Namespace(who.User)
}

// qualify puts an id under the sender's name, unless it is under a user's already.
func (c *Control) qualify(who auth.Identity, id string) string {
	if !c.hasNamespace(who) || c.inOwnNamespace(who, id) || c.userOf(id) != "" {
		return id
	}
	return path.Join(c.Namespace(who), id)
}

// Resolve returns the job or group that a user means by an id: their own, or if they have none, the one with just that id.
// It takes any run that is named with the id. A slash at the end stays, and makes a user's name alone mean all that is under it.
func (c *Control) Resolve(who auth.Identity, id, runID string) string {
	bare, slash := "/"+strings.Trim(id, "/"), ""
	if bare != "/" && strings.HasSuffix(id, "/") {
		slash = "/"
	}
	own := c.qualify(who, bare)
	isNamespace := own != bare && namespaceOf(bare) == "" && c.userOf(bare+"/") != "" && (slash != "" || !c.exists(own, runID) && !c.isJob(bare, runID))
	if bare == "/" || isNamespace || own == bare || !c.exists(own, runID) && c.exists(bare, runID) {
		return bare + slash
	}
	return own + slash
}

// ResolveJob is Resolve for a job that is on record. It costs the same however many there are.
func (c *Control) ResolveJob(who auth.Identity, id, runID string) string {
	bare := "/" + strings.Trim(id, "/")
	own := c.qualify(who, bare)
	if own != bare && !c.isJob(own, runID) && c.isJob(bare, runID) {
		return bare
	}
	return own
}

// namesake returns a job that has the id under another user's name, or "".
func (c *Control) namesake(id string) string {
	if c.userOf(id) != "" {
		id = strings.TrimPrefix(id, "/"+namespaceOf(id))
	}
	for _, namespace := range c.Records.Namespaces() {
		if other := "/" + namespace + id; c.Rules().Namespaces && c.isJob(other, "") {
			return other
		}
	}
	return ""
}

func (c *Control) isJob(id, runID string) bool {
	_, err := c.Records.Job(id, runID)
	return err == nil
}

// exists reports whether an id is that of a job, a group, or results that have outlasted their job.
func (c *Control) exists(id, runID string) bool {
	if _, created := c.Records.Groups()[id]; c.isJob(id, runID) || runID == "" && (created || c.Records.IsGroup(id)) {
		return true
	}
	return len(c.config.Results.Select(func(e *results.Entry) bool { return e.Job == id && strings.HasPrefix(e.Run, runID) })) > 0
}
