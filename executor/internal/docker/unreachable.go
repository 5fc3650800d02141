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

func unreachable(socket string, err error, installed bool) *UnreachableError {
	missing := errors.Is(err, fs.ErrNotExist)
	problem := fmt.Sprintf("Docker cannot be reached (%v); check DOCKER_HOST and the engine's log.", err)
	switch {
	case errors.Is(err, fs.ErrPermission):
		problem = fmt.Sprintf("Docker is forbidden to the user %s, who may not open %s; add that user to the group docker, then log in again or restart the agent.", userName(), socket)
	case missing && !installed:
		problem = fmt.Sprintf("Docker is not installed (there is no docker program and no %s); install Docker Engine.", socket)
	case missing, errors.Is(err, syscall.ECONNREFUSED):
		problem = fmt.Sprintf("Docker is not running (nothing listens on %s); start it with `sudo systemctl start docker`, or set DOCKER_HOST to its socket.", socket)
	}
	return &UnreachableError{problem}
}

func (e *Engine) installed() bool {
	return e.env.LookTool("dockerd") != "" || e.env.LookTool("docker") != ""
}

func userName() string {
	uid := strconv.Itoa(os.Geteuid())
	if u, err := user.LookupId(uid); err == nil {
		return u.Username
	}
	return uid
}
