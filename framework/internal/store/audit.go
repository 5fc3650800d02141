package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
)

// auditBatch is how many records of the audit log are read or deleted while commits wait.
const auditBatch = 1000

// auditEnd says where the audit log ends. It outlasts the records, so that no Seq is used twice.
type auditEnd struct {
	Seq uint64 `json:"seq"`
	// Latest is the latest At so far.
	Latest time.Time `json:"latest"`
}

type auditRecord struct {
	audit.Record
	// Latest is set if an earlier record has a later At, as after the clock was put back. It is the latest of those.
	Latest time.Time `json:"latest,omitzero"`
}

func (r Records) appendAudit(records []audit.Record) error {
	if len(records) == 0 || r.Audit == nil {
		return nil
	}
	var end auditEnd
	errs := []error{get(r.Meta, auditEndKey, &end)}
	for _, record := range records {
		stored := auditRecord{Record: record}
		if record.At.Before(end.Latest) {
			stored.Latest = end.Latest
		} else {
			end.Latest = record.At
		}
		end.Seq++
		errs = append(errs, put(r.Audit, seqKey(end.Seq), stored))
	}
	return errors.Join(append(errs, put(r.Meta, auditEndKey, end))...)
}

// Audit returns the records that the query selects, the newest first. A Limit of 0 is none. Saves go on meanwhile.
func (s *Store) Audit(query audit.Query) ([]audit.Record, error) {
	var found []audit.Record
	quoted, _ := json.Marshal(query.Text) // as it is spelt in a record; text always encodes
	text, before := quoted[1:len(quoted)-1], query.Before
	if before == 0 {
		before = math.MaxUint64
	}
	for {
		var batch []entry
		if err := s.view(func(r Records) error { batch = r.auditBefore(before); return nil }); err != nil {
			return nil, err
		}
		for i, e := range batch {
			if i < len(batch)-1 && !bytes.Contains(e.value, text) { // the last says where to go on, and whether to
				continue
			}
			record, err := decodeAudit(e)
			switch {
			case err != nil:
				return nil, s.cannotRead(err)
			case record.At.Before(query.Since) && record.Latest.Before(query.Since):
				return found, nil
			case !record.At.Before(query.Since) && (query.Match == nil || query.Match(&record.Record)):
				if found = append(found, record.Record); len(found) == query.Limit {
					return found, nil
				}
			}
			before = record.Seq
		}
		if len(batch) < auditBatch {
			return found, nil
		}
	}
}

// entry is a key with its value.
type entry struct{ key, value []byte }

// auditBefore returns copies of a batch of records, the newest first.
func (r Records) auditBefore(seq uint64) (batch []entry) {
	for key, value := range r.Audit.Before(seqKey(seq)) {
		if batch = append(batch, entry{bytes.Clone(key), bytes.Clone(value)}); len(batch) == auditBatch {
			break
		}
	}
	return batch
}

func decodeAudit(e entry) (record auditRecord, err error) {
	if len(e.key) != seqSize || json.Unmarshal(e.value, &record) != nil {
		return record, damaged("record %x of its audit log is unreadable", e.key)
	}
	record.Seq = binary.BigEndian.Uint64(e.key)
	return record, nil
}

// PruneAudit deletes the oldest records that the retention does not keep, and returns how many. Saves go on meanwhile.
func (s *Store) PruneAudit(retention audit.Retention, now time.Time) (pruned int, err error) {
	for {
		var keys [][]byte
		err := s.view(func(r Records) (err error) { keys, err = r.expiredAudit(retention, now); return err })
		if err != nil || len(keys) == 0 {
			return pruned, err
		}
		if err := s.commit(func(r Records) error { return deleteAll(r.Audit, keys) }); err != nil {
			return pruned, err
		}
		pruned += len(keys)
	}
}

// expiredAudit returns the keys of a batch of records, the oldest first.
func (r Records) expiredAudit(retention audit.Retention, now time.Time) (keys [][]byte, err error) {
	var end auditEnd
	if err := get(r.Meta, auditEndKey, &end); err != nil {
		return nil, err
	}
	for key, value := range r.Audit.From(nil) {
		record, err := decodeAudit(entry{key, value})
		if err != nil {
			return nil, err
		}
		tooMany := retention.KeepRecords > 0 && end.Seq-record.Seq >= uint64(retention.KeepRecords)
		tooOld := retention.KeepFor > 0 && now.Sub(record.At) > retention.KeepFor
		if !tooMany && !tooOld || len(keys) == auditBatch {
			break
		}
		keys = append(keys, bytes.Clone(key))
	}
	return keys, nil
}
