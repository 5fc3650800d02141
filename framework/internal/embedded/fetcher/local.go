package fetcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// openAsOwner reads a local file with the rights of the sandbox's owner, as whom Mesos runs its fetcher.
func openAsOwner(ctx context.Context, file string, sandbox *os.Root) (io.ReadCloser, error) {
	info, err := sandbox.Stat(".")
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if os.Geteuid() != 0 || owner.Uid == 0 {
		return os.Open(file)
	}
	credential := &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	if account, err := user.LookupId(fmt.Sprint(owner.Uid)); err == nil {
		groups, _ := account.GroupIds() // without them it may read less, and never more
		for _, group := range groups {
			if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
				credential.Groups = append(credential.Groups, uint32(gid))
			}
		}
	}

	// Only a process can have other rights on every system.
	contents, w := io.Pipe()
	var said strings.Builder
	cat := exec.CommandContext(ctx, "cat", file)
	cat.Stdout, cat.Stderr, cat.Env, cat.SysProcAttr = w, &said, []string{}, &syscall.SysProcAttr{Credential: credential}
	go func() {
		err := cat.Run()
		if err != nil && said.Len() > 0 {
			err = errors.New(strings.TrimSpace(said.String()))
		}
		w.CloseWithError(err)
	}()
	return contents, nil
}
