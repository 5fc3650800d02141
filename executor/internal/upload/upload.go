// Package upload verifies the archive of a user's code, and unpacks it for the task's user alone.
package upload

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

var errChanged = errors.New("it has the wrong SHA-256")

// Unpack makes pb.UploadFolder from the archive in the sandbox, if the launch has one. It returns the folder
// that the task must take for its sandbox, which is a temporary one if its user may not write to the real one,
// and a function to call when the task's files are no longer needed.
func Unpack(upload *pb.Upload, sandbox string) (dir string, remove func(), failure *pb.Outcome) {
	dir, remove = sandbox, func() {}
	if upload == nil {
		return dir, remove, nil
	}
	file, err := os.Open(filepath.Join(sandbox, pb.UploadFile))
	if errors.Is(err, os.ErrPermission) {
		return dir, remove, cause.NoWorkDir.Because(`The task's user (uid %d) may not read its sandbox %s; add the group that owns it `+
			`with the Docker parameter "group-add", or set the job's "user".`, os.Getuid(), sandbox)
	} else if err != nil {
		return dir, remove, explain(err)
	}
	defer file.Close()
	archive, err := verified(upload, file)
	if err != nil {
		return dir, remove, explain(err)
	}

	volumes, err := volumesIn(sandbox)
	if err == nil && !writable(sandbox) {
		if dir, err = tempSandbox(); err != nil {
			return sandbox, remove, explain(err)
		}
		remove = func() { _ = os.RemoveAll(dir) } // what is left goes with the container
		err = mirror(sandbox, dir, ".", volumes)
	}
	if err == nil {
		err = extract(archive, dir, volumes)
	}
	_ = os.Remove(file.Name()) // only to save room
	return dir, remove, explain(err)
}

// verified reads the file twice, so that nothing comes out of one that has been changed.
func verified(upload *pb.Upload, file io.ReadSeeker) (io.Reader, error) {
	archive, err := upload.Crypt(file)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, archive); err != nil {
		return nil, err
	}
	if hex.EncodeToString(hash.Sum(nil)) != upload.Digest {
		return nil, errChanged
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return upload.Crypt(file)
}

func explain(err error) *pb.Outcome {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errChanged):
		return cause.UploadNotFetched.Because("The upload was changed on its way from the scheduler, and was not unpacked: %v. "+
			"Look for a proxy between them, then restart the agent to empty its fetcher's cache.", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return cause.DiskFull.Because("There is no room to unpack the upload (%v); free some space on the agent, under its --work_dir and Docker's folder.", err)
	}
	return cause.NoWorkDir.Because(`The upload cannot be unpacked (%v); check that no "fetch" or volume takes the place of one of its files.`, err)
}
