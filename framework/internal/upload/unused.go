package upload

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// What one user may have sent since the start, beyond the archives that runs name.
const maxUnusedBytes, maxUnusedArchives = 1 << 30, 1000

// sent lists a user's archives that no run was last seen to name.
type sent struct {
	ids   map[string]bool
	bytes int64
}

func (u sent) over(divisor int) bool {
	return u.bytes > maxUnusedBytes/int64(divisor) || len(u.ids) > maxUnusedArchives/divisor
}

func (s *Store) noteSent(id, user string, size int64) {
	if u := s.sent[user]; u.ids == nil {
		s.sent[user] = sent{map[string]bool{id: true}, size}
	} else if !u.ids[id] {
		u.ids[id] = true
		s.sent[user] = sent{u.ids, u.bytes + size}
	}
}

// Trim keeps a user's unused archives within the limit. Past it, those that were wanted longest
// ago go until half of it is left, so that inUse, which may read every run, is seldom called.
func (s *Store) Trim(user string, inUse func() map[string]bool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sent[user].over(1) {
		return nil
	}
	var unused []fs.FileInfo
	named, left := inUse(), sent{ids: map[string]bool{}}
	for id := range s.sent[user].ids {
		if info, gone := os.Stat(s.file(id)); gone == nil && !named[id] {
			unused, left.ids[id], left.bytes = append(unused, info), true, left.bytes+info.Size()
		}
	}
	slices.SortFunc(unused, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for ; left.over(2); unused = unused[1:] {
		id := strings.TrimSuffix(unused[0].Name(), suffix)
		if !s.sentByAnother(id, user) { // it then counts as theirs
			err = errors.Join(err, os.Remove(s.file(id)), os.RemoveAll(s.senderFile(id, user)))
		}
		delete(left.ids, id)
		left.bytes -= unused[0].Size()
	}
	s.sent[user] = left
	return err
}

func (s *Store) sentByAnother(id, user string) bool {
	for other, u := range s.sent {
		if other != user && u.ids[id] {
			return true
		}
	}
	return false
}
