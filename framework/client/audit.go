package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// MaxAuditRecords is the most that one answer has.
const MaxAuditRecords = 10_000

// AuditLog is the answer of /v1/audit.
type AuditLog struct {
	// Records has the newest first.
	Records []AuditRecord `json:"records"`
	// Next is set if earlier records match too. It is the Before that gets them.
	Next uint64 `json:"next,omitempty"`
}

// AuditRecord is one action on one thing.
type AuditRecord struct {
	Seq uint64    `json:"seq"`
	At  time.Time `json:"at"`
	// User is "" for the operator.
	User string `json:"user"`
	// Token is the id of the user's token, and From the address or the local account that acted. Only that user and admins see them.
	Token string `json:"token,omitempty"`
	From  string `json:"from,omitempty"`
	// Action is a verb, such as submit, kill or drain.
	Action string `json:"action"`
	// Kind is job, group, gpu, host, token, image, upload, cluster or server. Name says which one.
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
	// Run is a job's. Owner is whose the job or the token was.
	Run    string `json:"run,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// AuditFilter selects records. Its zero value is the latest 100 of all.
type AuditFilter struct {
	// Name is a job, a group, a GPU, a host, a token's id or an image.
	Name, Kind, User, Action string
	Since, Until             time.Time
	// Before, if not 0, is the Next of an earlier answer.
	Before uint64
	Limit  int
}

// Audit returns who did what. An admin gets every record, and another user those of their own actions and jobs.
func (c *Client) Audit(ctx context.Context, f AuditFilter) (AuditLog, error) {
	query := url.Values{"name": {f.Name}, "kind": {f.Kind}, "user": {f.User}, "action": {f.Action}, "before": {strconv.FormatUint(f.Before, 10)}}
	for name, at := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	}
	if f.Limit != 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return decode[AuditLog](c.do(ctx, http.MethodGet, "/v1/audit", query, nil))
}
