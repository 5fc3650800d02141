package secret

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	pb "github.com/tfmesos/tfmesos/proto"
)

// Files are a task's secret files. Each is a link to memory that the executor keeps open, so
// that no value reaches a disk, is served with the sandbox, or outlasts an executor that is killed.
type Files struct {
	memory []*os.File
	links  []string
}

// Give puts the secrets into env, and at their paths. A relative one lies under the sandbox. Close the files even after an error.
func Give(secrets []*pb.Secret, env map[string]string, sandbox string) (*Files, error) {
	files := &Files{}
	for _, secret := range secrets {
		if secret.Variable != "" {
			env[secret.Variable] = string(secret.Value)
			continue
		}
		path := secret.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(sandbox, path)
		}
		if err := files.add(path, secret.Value); err != nil {
			return files, err
		}
	}
	return files, nil
}

func (f *Files) add(path string, value []byte) error {
	fd, err := unix.MemfdCreate("secret", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	memory := os.NewFile(uintptr(fd), path)
	f.memory = append(f.memory, memory)
	_, writeErr := memory.Write(value)
	_, sealErr := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	// Under a /proc of another namespace, the executor's pid is not the one that it knows.
	self, selfErr := os.Readlink("/proc/self")
	if err := cmp.Or(writeErr, sealErr, selfErr, memory.Chmod(0o400), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	if err := os.Symlink(fmt.Sprintf("/proc/%s/fd/%d", self, fd), path); err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	f.links = append(f.links, path)
	return nil
}

// Close removes the files.
func (f *Files) Close() {
	for _, link := range f.links {
		_ = os.Remove(link) // the task may have
	}
	for _, memory := range f.memory {
		_ = memory.Close()
	}
}
