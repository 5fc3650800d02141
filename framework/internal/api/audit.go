package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

var auditFilters = []string{"name", "kind", "user", "action", "since", "until", "before", "limit"}

func (s *Server) getAudit(r *http.Request) (none client.AuditLog, err error) {
	query := r.URL.Query()
	filter := client.AuditFilter{Name: query.Get("name"), Kind: query.Get("kind"), User: query.Get("user"), Action: query.Get("action")}
	if filter.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "100")); err != nil || filter.Limit < 1 || filter.Limit > client.MaxAuditRecords {
		return none, failure(http.StatusBadRequest, "limit is %.40q; give 1 to %d", query.Get("limit"), client.MaxAuditRecords)
	}
	if filter.Before, err = strconv.ParseUint(cmp.Or(query.Get("before"), "0"), 10, 64); err != nil {
		return none, failure(http.StatusBadRequest, `before is %.40q; give the "next" of an earlier answer`, query.Get("before"))
	}
	var sinceErr, untilErr error
	filter.Since, sinceErr = timeParameter(r, "since")
	filter.Until, untilErr = timeParameter(r, "until")
	if err := cmp.Or(sinceErr, untilErr, stall.TakeTurn(r, stall.Listing)); err != nil {
		return none, err
	}
	return s.Control.AuditLog(sender(r), filter)
}

// record adds to the audit log what the sender of a request does outside the scheduler.
func (s *Server) record(r *http.Request, record audit.Record) error {
	record.Actor = sender(r).Actor()
	return s.Control.Audit(record)
}
