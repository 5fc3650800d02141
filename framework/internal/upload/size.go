package upload

import "os"

// Size returns the bytes of an archive, or 0 if it is not stored.
func (s *Store) Size(id string) int64 {
	if !validID.MatchString(id) {
		return 0
	}
	info, err := os.Stat(s.file(id))
	if err != nil {
		return 0
	}
	return info.Size()
}
