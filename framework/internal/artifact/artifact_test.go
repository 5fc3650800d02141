package artifact

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// writeProgram writes an ELF file that is only a header and one segment's.
func writeProgram(t *testing.T, path string, machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	require.NoError(t, binary.Write(&file, binary.LittleEndian, header))
	require.NoError(t, binary.Write(&file, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o755))
	return file.Bytes()
}

func serve(t *testing.T, path string) (*Server, error) {
	listener, advertised, err := Listen("", []string{"http://127.0.0.1:5050"})
	require.NoError(t, err)
	assert.Equal(t, listener.Addr().String(), advertised, "only the address that faces the master")
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	return Serve(listener, advertised, path, uploads)
}

func get(t *testing.T, url string) (int, []byte) {
	res, err := http.Get(url)
	require.NoError(t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	return res.StatusCode, body
}

func TestEachAgentFetchesTheBuildForItsArchitecture(t *testing.T) {
	path := filepath.Join(t.TempDir(), ExecutorName)
	amd, arm := writeProgram(t, path, elf.EM_X86_64, elf.PT_LOAD), writeProgram(t, path+"-arm64", elf.EM_AARCH64, elf.PT_LOAD)
	s, err := serve(t, path)
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, os.Remove(path), "as an upgrade does")

	for arch, want := range map[string][]byte{"": amd, "x86_64": amd, "aarch64": arm, "arm64": arm} {
		url, digest := s.Executor(map[string]string{"arch": arch})
		_, body := get(t, url)
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(body)), digest)
		assert.Equal(t, want, body, arch)
	}
	code, _ := get(t, s.base+"/"+ExecutorName)
	assert.Equal(t, http.StatusNotFound, code)
}

func TestADynamicExecutorIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), ExecutorName)
	writeProgram(t, path, elf.EM_X86_64, elf.PT_INTERP)
	_, err := serve(t, path)
	assert.ErrorContains(t, err, "linked dynamically")
}

func TestExecutorsRoutesAreServedOnlyOverTLSUnderAKeyThatOutlastsARestart(t *testing.T) {
	path, dir := filepath.Join(t.TempDir(), ExecutorName), t.TempDir()
	writeProgram(t, path, elf.EM_X86_64, elf.PT_LOAD)
	var fingerprints [][]byte
	for range 2 {
		listener, advertised, err := Listen("127.0.0.1", nil)
		require.NoError(t, err)
		uploads, err := upload.Open(dir)
		require.NoError(t, err)
		require.NoError(t, uploads.SaveKey())
		s, err := Serve(listener, advertised, path, uploads)
		require.NoError(t, err)
		defer s.Close()
		s.Handle("/own", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))

		code, _ := get(t, s.base+"/own")
		assert.Equal(t, http.StatusNotFound, code)
		res, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}).Get("https://" + advertised + "/own")
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.Equal(t, http.StatusAccepted, res.StatusCode)
		shown := sha256.Sum256(res.TLS.PeerCertificates[0].RawSubjectPublicKeyInfo)
		assert.Equal(t, shown[:], s.Self.Fingerprint)
		fingerprints = append(fingerprints, shown[:])
	}
	assert.Equal(t, fingerprints[0], fingerprints[1])
}
