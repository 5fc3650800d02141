// Package folder opens a folder to some accounts, and closes it to all others. It also copies one run's folder into another's.
package folder

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrNoACL says that a folder has been closed, but could not be opened to everyone who was named.
var ErrNoACL = errors.New("its file system does not take a POSIX ACL")

// Readers may read a folder, and not write to it.
type Readers struct {
	UIDs     []int
	Everyone bool
}

// Share lets the accounts, the group and the readers into a folder, beside this process. With write, it gives the
// folder to the first account if it may. It takes an ACL only for what an owner and a group cannot say.
func Share(path string, uids []int, gid int, write bool, readers Readers) error {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer dir.Close()

	owner, others, rights := os.Geteuid(), uids, uint16(readRights)
	if write {
		if rights = 0o7; len(uids) > 0 {
			owner, others = uids[0], uids[1:]
		}
	}
	var everyone uint16
	if readers.UIDs = slices.DeleteFunc(slices.Clone(readers.UIDs), func(uid int) bool { return slices.Contains(uids, uid) }); readers.Everyone {
		everyone, readers.UIDs = readRights, nil
	}
	if dir.Chown(owner, gid) != nil {
		others = uids
	} else if len(others)+len(readers.UIDs) == 0 {
		// An ACL that the folder has inherited would come into force with the group's rights.
		_ = unix.Fremovexattr(int(dir.Fd()), aclAttribute) // as a rule there is none
		return dir.Chmod(0o700 | os.FileMode(rights<<3|everyone))
	}
	switch err := unix.Fsetxattr(int(dir.Fd()), aclAttribute, encodeACL(others, readers.UIDs, gid, rights, everyone), 0); {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.EINVAL): // the second for ids that a user namespace lacks
		return cmp.Or(dir.Chmod(0o700), fmt.Errorf("%s: %w", path, ErrNoACL))
	case err != nil:
		return &fs.PathError{Op: "set the ACL of", Path: path, Err: err}
	}
	return nil
}

// Give makes an account the owner of what is in a folder. It leaves links, and files
// with a second name, which may be elsewhere. Others may change the folder meanwhile.
func Give(path string, uid, gid int) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	opened, _ := root.Stat(".")
	if named, _ := os.Lstat(path); !os.SameFile(opened, named) { // OpenRoot follows a link
		return &fs.PathError{Op: "open", Path: path, Err: syscall.ENOTDIR}
	}
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && (entry.IsDir() || entry.Type().IsRegular()) {
			err = give(root, name, uid, gid)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func give(root *os.Root, name string, uid, gid int) error {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if stat := info.Sys().(*syscall.Stat_t); int(stat.Uid) == uid || stat.Nlink > 1 && !info.IsDir() {
		return nil
	}
	return file.Chown(uid, gid)
}

// ClosedTo returns a folder from path upwards that an account certainly may not pass, or "".
func ClosedTo(uid, path string) string {
	for dir := path; uid != "0" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// The account may be in the folder's group, or in its ACL, whose mask shows as the group's rights.
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o011 == 0 && fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid) != uid {
			return dir
		}
	}
	return ""
}

const (
	aclAttribute = "system.posix_acl_access"
	readRights   = 0o5
)

// encodeACL returns the attribute as Linux stores it: a version, and entries in the order of their tags.
func encodeACL(uids, readers []int, gid int, rights, everyone uint16) []byte {
	const version, noID = 2, -1
	const tagOwner, tagUser, tagOwningGroup, tagGroup, tagMask, tagOthers = 0x01, 0x02, 0x04, 0x08, 0x10, 0x20
	order := binary.LittleEndian
	acl := order.AppendUint32(nil, version)
	add := func(tag, rights uint16, id int) {
		acl = order.AppendUint32(order.AppendUint16(order.AppendUint16(acl, tag), rights), uint32(id))
	}
	add(tagOwner, 0o7, noID)
	for _, uid := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(uids, readers)))) {
		if slices.Contains(uids, uid) {
			add(tagUser, rights, uid)
		} else {
			add(tagUser, readRights, uid)
		}
	}
	add(tagOwningGroup, everyone, noID)
	add(tagGroup, rights, gid)
	add(tagMask, rights, noID)
	add(tagOthers, everyone, noID)
	return acl
}
