package agent

import (
	"errors"
	"io/fs"
	"net/http"
	"path"
	"syscall"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	operator "github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

func (a *Agent) listFiles(dir string) (*operator.Response_ListFiles, error) {
	infos, err := a.cfg.Sandboxes.List(dir)
	listing := &operator.Response_ListFiles{}
	for _, info := range infos {
		listing.FileInfos = append(listing.FileInfos, mesos.FileInfo{
			Path: path.Join(dir, info.Name()), Size_: new(uint64(info.Size())),
			Mtime: &mesos.TimeInfo{Nanoseconds: info.ModTime().Unix() * 1e9},
			Mode:  new(uint32(info.Sys().(*syscall.Stat_t).Mode)), //nolint:unconvert // it has 16 bits on macOS
		})
	}
	return listing, err
}

func fileRefusal(err error) error {
	switch {
	case errors.Is(err, sandbox.ErrInvalid):
		return httpapi.Refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, fs.ErrNotExist):
		return httpapi.Refuse(http.StatusNotFound, "404 Not Found.")
	}
	return err
}
