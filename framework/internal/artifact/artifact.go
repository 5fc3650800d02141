// Package artifact serves what Mesos agents fetch, the executor and uploads, and the routes that executors call. It
// listens apart from the API, since agents need no token and must reach nothing else.
package artifact

import (
	"crypto/sha256"
	"crypto/tls"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/stall"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// ExecutorName is the executor's file name.
const ExecutorName = "tfmesos-executor"

// howToBuild covers go install, which links dynamically by default wherever there is a C compiler.
const howToBuild = "install a package, or build it in the source tree with make install, " +
	"or with CGO_ENABLED=0 GOOS=linux go install ./executor/cmd/" + ExecutorName

// archAttribute is the agent attribute that selects a build other than the main one.
const archAttribute = "arch"

// architectures maps the spellings of Go and of uname to ELF's.
var architectures = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "x86_64": elf.EM_X86_64,
	"arm64": elf.EM_AARCH64, "aarch64": elf.EM_AARCH64,
	"ppc64le": elf.EM_PPC64,
}

// build is an executor, kept open so that an upgrade on disk cannot change what its hash names.
type build struct {
	file    *os.File
	size    int64
	machine elf.Machine
	digest  string
	urlPath string
}

// uploadsPath is where the uploads' own paths start.
const uploadsPath = "/uploads"

// Server serves the executor and uploads.
type Server struct {
	// Self is how executors reach it.
	Self *tfmesospb.Server

	base    string
	tls     *tls.Config
	secure  http.ServeMux
	builds  []*build // the main one first
	uploads *upload.Store
	http    *http.Server

	mu sync.Mutex
	// others has the further listeners of a server on loopback, by their IP address.
	others map[string]string
}

// Serve serves the executor at path, those named path-ARCH beside it, and the uploads,
// on a listener that agents reach at the address advertised. It takes the listener over.
func Serve(listener net.Listener, advertised, path string, uploads *upload.Store) (*Server, error) {
	config, fingerprint, err := newTLS(uploads.Derive("certificate", ""))
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s := &Server{
		Self: &tfmesospb.Server{Address: advertised, Fingerprint: fingerprint}, base: "http://" + advertised, tls: config, uploads: uploads,
		others: map[string]string{},
	}
	paths := []string{path}
	for _, arch := range []string{"amd64", "arm64", "ppc64le"} {
		if _, err := os.Stat(path + "-" + arch); err == nil {
			paths = append(paths, path+"-"+arch)
		}
	}
	s.http = stall.NewServer(s)
	s.http.ConnContext = withConn
	for _, path := range paths {
		b, err := open(path)
		if err != nil {
			return nil, errors.Join(err, listener.Close(), s.Close())
		}
		s.builds = append(s.builds, b)
	}
	go s.http.Serve(dualListener{stall.Limit(listener), config}) //nolint:errcheck // it ends only with Close
	return s, nil
}

// DefaultPath returns the path of the executor beside this program.
func DefaultPath() string {
	self, err := os.Executable()
	if err != nil {
		return ExecutorName
	}
	// macOS reports the link that the program was started by.
	if target, err := filepath.EvalSymlinks(self); err == nil {
		self = target
	}
	return filepath.Join(filepath.Dir(self), ExecutorName)
}

func open(path string) (*build, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot find the executor: %w; keep %s beside tfmesos, or name it with --executor; %s",
			err, ExecutorName, howToBuild)
	}
	b, err := inspect(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be the executor: %w; %s", path, err, howToBuild), file.Close())
	}
	return b, nil
}

func inspect(file *os.File) (*build, error) {
	program, err := elf.NewFile(file)
	if err != nil {
		return nil, errors.New("it is not a Linux program")
	}
	if slices.ContainsFunc(program.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
		return nil, errors.New("it is linked dynamically, so it would not start in every image")
	}
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return nil, err
	}
	// The hash keeps agents' caches, which never revalidate, from serving an older build.
	arch := strings.ToLower(strings.TrimPrefix(program.Machine.String(), "EM_"))
	return &build{file, size, program.Machine, fmt.Sprintf("%x", hash.Sum(nil)), fmt.Sprintf("/%s/%x/%s", arch, hash.Sum(nil)[:12], ExecutorName)}, nil
}

// Executor returns where an agent with these attributes fetches its executor, and that file's SHA-256 in hex.
func (s *Server) Executor(attributes map[string]string) (url, digest string) {
	i := slices.IndexFunc(s.builds, func(b *build) bool { return b.machine == architectures[attributes[archAttribute]] })
	b := s.builds[max(i, 0)]
	return s.base + b.urlPath, b.digest
}

// UploadURL returns where agents fetch an upload, encrypted.
func (s *Server) UploadURL(id string) string { return s.base + uploadsPath + s.uploads.URLPath(id) }

// Handle adds a route for executors, which is served only over TLS. The handler must check who is asking.
func (s *Server) Handle(pattern string, handler http.Handler) { s.secure.Handle(pattern, handler) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if overTLS(r.Context()) {
		s.secure.ServeHTTP(w, r)
		return
	}
	for _, b := range s.builds {
		if r.URL.Path == b.urlPath {
			http.ServeContent(w, r, ExecutorName, time.Time{}, io.NewSectionReader(b.file, 0, b.size))
			return
		}
	}
	http.StripPrefix(uploadsPath, s.uploads).ServeHTTP(w, r)
}

// Close stops serving.
func (s *Server) Close() error {
	err := s.http.Close()
	for _, b := range s.builds {
		err = errors.Join(err, b.file.Close())
	}
	return err
}
