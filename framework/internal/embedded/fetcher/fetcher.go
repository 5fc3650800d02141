// Package fetcher brings a command's URIs into its sandbox.
package fetcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// A Fetcher downloads and caches URIs. It is safe for concurrent use.
type Fetcher struct {
	client     *http.Client
	cacheDir   string
	cacheBytes int64

	mu    sync.Mutex
	cache map[cacheKey]*cacheEntry
	uses  int
}

// New returns a fetcher that caches in cacheDir. Like a restarted Mesos agent,
// it starts by emptying that directory.
func New(cacheDir string) (*Fetcher, error) {
	if err := os.RemoveAll(cacheDir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true}
	return &Fetcher{client: &http.Client{Transport: transport}, cacheDir: cacheDir, cacheBytes: maxCacheBytes, cache: map[cacheKey]*cacheEntry{}}, nil
}

// Fetch puts the URIs into dir, in order, and writes nothing outside it. Each
// user has a cache of their own.
func (f *Fetcher) Fetch(ctx context.Context, uris []mesos.CommandInfo_URI, dir, user string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i := range uris {
		if err := f.fetch(ctx, &uris[i], root, user); err != nil {
			return protocol.Errorf("Failed to fetch '%s': %w", uris[i].Value, err)
		}
	}
	return nil
}

func (f *Fetcher) fetch(ctx context.Context, uri *mesos.CommandInfo_URI, root *os.Root, user string) error {
	name, err := outputName(uri)
	if err != nil {
		return err
	}
	if uri.GetCache() {
		return f.fetchCached(ctx, uri, root, name, user)
	}

	source, _, err := f.open(ctx, uri.Value, root)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := writeFile(root, name, source, fileMode(uri)); err != nil {
		return err
	}
	if !wantsExtraction(uri, name) {
		return nil
	}
	archive, err := root.Open(name)
	if err != nil {
		return err
	}
	defer archive.Close()
	return extract(ctx, archive, name, root)
}

func fileMode(uri *mesos.CommandInfo_URI) fs.FileMode {
	if uri.GetExecutable() {
		return 0o755
	}
	return 0o644
}

func wantsExtraction(uri *mesos.CommandInfo_URI, name string) bool {
	return !uri.GetExecutable() && uri.GetExtract() && archiveSuffix.MatchString(name)
}

// outputName returns the file's name in the sandbox. As in Mesos, a URL's query is part of it.
func outputName(uri *mesos.CommandInfo_URI) (string, error) {
	if strings.ContainsAny(uri.Value, "\\'\x00") {
		return "", protocol.Errorf("Illegal characters in URI")
	}
	if _, rest, isURL := strings.Cut(uri.Value, "://"); isURL {
		if _, file, _ := strings.Cut(rest, "/"); file == "" {
			return "", protocol.Errorf("Malformed URI (missing path)")
		}
	}
	if uri.OutputFile == nil {
		return path.Base(uri.Value), nil
	}
	if !filepath.IsLocal(*uri.OutputFile) {
		return "", protocol.Errorf("URI output file must be within the sandbox directory")
	}
	return filepath.Clean(*uri.OutputFile), nil
}

// open starts to read a URI, and says whether its size is known beforehand.
func (f *Fetcher) open(ctx context.Context, uri string, sandbox *os.Root) (source io.ReadCloser, sized bool, err error) {
	scheme, local, isURL := strings.Cut(uri, "://")
	switch {
	case !isURL:
		local = uri
	case scheme == "file":
		local = strings.TrimPrefix(local, "localhost")
	case scheme == "http" || scheme == "https":
		return f.get(ctx, uri)
	default:
		return nil, false, fmt.Errorf("the embedded cluster fetches http, https and local files, not %s", scheme)
	}
	if !filepath.IsAbs(local) {
		return nil, false, errors.New("a local path must be absolute")
	}
	if info, err := os.Stat(local); err == nil && !info.Mode().IsRegular() {
		return nil, false, errors.New("not a regular file")
	}
	source, err = openAsOwner(ctx, local, sandbox)
	return source, true, err
}

func (f *Fetcher) get(ctx context.Context, url string) (body io.ReadCloser, sized bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, false, err
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, false, protocol.Errorf("Error downloading resource: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, false, protocol.Errorf("Error downloading resource, received HTTP/FTP return code %d", response.StatusCode)
	}
	return response.Body, response.ContentLength >= 0, nil
}

// makeFolder makes a folder and those above it, whatever the umask, which is a user's own here and would keep an image's user out.
func makeFolder(root *os.Root, name string) error {
	if _, err := root.Stat(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	if err := makeFolder(root, filepath.Dir(name)); err != nil {
		return err
	}
	return cmp.Or(root.Mkdir(name, 0o755), root.Chmod(name, 0o755))
}

// makeRoom creates name's directory and unlinks what is in the way. Writing
// over it instead could reach the cache through a hard link.
func makeRoom(root *os.Root, name string) error {
	if err := makeFolder(root, filepath.Dir(name)); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeFile creates a file that can be executed as soon as it returns.
//
// A child that is forked meanwhile keeps the descriptor until it execs, and
// until then running the file fails with ETXTBSY. An flock lasts as long as any
// copy of its descriptor, so taking it anew waits for those children.
func writeFile(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := makeRoom(root, name); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	locked := mode&0o500 == 0o500 && unix.Flock(int(file.Fd()), unix.LOCK_EX) == nil
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil || !locked {
		return err
	}

	file, err = root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		if err := unix.Flock(int(file.Fd()), unix.LOCK_SH); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
