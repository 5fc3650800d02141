package api

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
)

// getBackup sends a copy of the store, which contains every job's environment.
func (s *Server) getBackup(w http.ResponseWriter, r *http.Request) error {
	if s.Backup == nil {
		return failure(http.StatusNotFound, "this scheduler stores nothing; only tfmesos serve can be backed up")
	}
	_ = s.record(r, audit.Record{Action: "backup", Kind: audit.Server}) // a store that cannot be written needs its backup most
	file, err := s.Backup()
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set(client.DigestHeader, "sha-256=:"+base64.StdEncoding.EncodeToString(sum.Sum(nil))+":")
	_, _ = io.Copy(w, io.NewSectionReader(file, 0, size)) // the client sees that the answer is short
	return nil
}
