package snapshot

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/proto/idle"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	tries, betweenTries = 5, 2 * time.Second
	// silence is how long the server may send nothing.
	silence = 2 * time.Minute
)

// ErrGone says that the server does not have the folder.
var ErrGone = errors.New("the server no longer has it")

// Restore fills a new folder with the archive at a URL of the server's. An error that is a *fs.PathError is the agent's own.
func Restore(ctx context.Context, client *http.Client, url, token, dir string) (err error) {
	for try := 1; ; try++ {
		err = restore(ctx, client, url, token, dir)
		if err == nil || errors.Is(err, ErrGone) || errors.As(err, new(*fs.PathError)) || try == tries || !wait.Sleep(ctx, betweenTries) {
			return err
		}
	}
}

func restore(ctx context.Context, client *http.Client, url, token, dir string) error {
	if err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	ctx, watched, stop := idle.Watch(ctx, silence)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	res, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusGone {
		return ErrGone
	} else if res.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(res.Body, 300))
		return fmt.Errorf("%s: %s", res.Status, strings.TrimSpace(string(text)))
	}

	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(watched(res.Body)); ; {
		header, err := archive.Next()
		if err == io.EOF { // any other is a failure
			return nil
		} else if err != nil {
			return err
		}
		if err := create(root, header, archive); err != nil {
			return err
		}
	}
}

func create(root *os.Root, header *tar.Header, contents io.Reader) error {
	mode := fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, mode|0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// The wrapper keeps a failure to read from passing for one of the file's.
	_, err = io.Copy(struct{ io.Writer }{file}, contents)
	return cmp.Or(err, file.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}
