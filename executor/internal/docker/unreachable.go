package docker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// An UnreachableError says why there is no connection to the engine, in a sentence that ends with the fix.
type UnreachableError struct{ Problem string }

func (e *UnreachableError) Error() string { return e.Problem }

func unreachable(at endpoint, err error, installed bool) *UnreachableError {
	socket, missing := at.socket, errors.Is(err, fs.ErrNotExist)
	problem := fmt.Sprintf("Docker cannot be reached (%v); check DOCKER_HOST, and read `journalctl -u docker`.", err)
	switch {
	case at.context != "":
		problem = fmt.Sprintf("The engine of the Docker context %q cannot be reached (%v); start it, as with `systemctl --user start docker` if it is rootless, or %s.", at.context, err, chooseContext)
	case errors.Is(err, fs.ErrPermission):
		problem = fmt.Sprintf("Docker is forbidden to the user %s, who may not open %s; add that user to the group docker for its next login or task, with `sudo usermod -aG docker %[1]s`.", userName(), socket)
	case missing && !installed:
		problem = fmt.Sprintf("Docker is not installed (there is no docker program and no %s); install Docker Engine, as with `sudo apt install docker.io`.", socket)
	case missing, errors.Is(err, syscall.ECONNREFUSED):
		problem = fmt.Sprintf("Docker is not running (nothing listens on %s); set DOCKER_HOST to its socket, or start it with `sudo systemctl start docker`.", socket)
	}
	return &UnreachableError{problem}
}

func userName() string {
	uid := strconv.Itoa(os.Geteuid())
	if u, err := user.LookupId(uid); err == nil {
		return u.Username
	}
	return uid
}
