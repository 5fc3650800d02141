package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

var reloadOutcome = regexp.MustCompile(`msg="(reloaded |the reload has changed nothing).*`)

// hangUp sends SIGHUP, and returns the line of the log that says how the reload went.
func (p *process) hangUp() string {
	p.t.Helper()
	outcomes := func() []string { return reloadOutcome.FindAllString(p.stderr.String(), -1) }
	before := len(outcomes())
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGHUP))
	await(p.t, "the reload", func() bool { return len(outcomes()) > before })
	return outcomes()[before]
}

func (s *server) statusWith(token string) int {
	status, _ := s.fetchText("/v1/jobs", token)
	return status
}

func TestAReloadAppliesWhatItCanAndNamesTheRest(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t, onProcesses, agentGPUs{}), newReceiver(t)
	s := c.serve("--config", c.config("config.json", app{"maxQueuedTasks": 1}), "--keep-runs", "50")
	pair := c.app("/pair", `test "$KEY" = new`, 0).with("instances", 2)
	assert.NotZero(t, s.send(pair).wait())
	assert.Contains(t, s.hangUp(), "no setting has changed")

	c.write("secrets/shared/key", "new")
	settings := app{"secretsDir": "secrets", "webhooks": c.webhook(r.URL), "keepRuns": 7, "listen": ":1", "name": "other", "data": "elsewhere"}
	c.config("config.json", settings)
	assert.Contains(t, s.hangUp(), `config.json: changed webhooks, secretsDir, maxQueuedTasks; a restart is needed for data, name"`)
	s.submit(pair.with("secrets", app{"key": app{"source": "key"}}).with("env.KEY", app{"secret": "key"}))
	r.await(t, "job.succeeded", "/pair")
	assert.NoDirExists(t, filepath.Join(c.dir, "elsewhere"))

	c.config("config.json", settings.with("artifacts", app{"keepFor": "1s"}))
	assert.Contains(t, s.hangUp(), "changed artifacts.keepFor; a restart is needed for data, name")
	s.awaitOutput(`removed the results of run \w+ of /pair`)
}

func TestABadReloadChangesNothingAndNeverOpensTheServer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	c.write("token", "first")
	c.write("other-token", "second")
	s := c.serve("--config", c.config("config.json", app{"tokenFile": "token"}))
	const next = "{\"tokenFile\": \"other-token\",\n"
	for text, want := range map[string]string{
		next + `"maxQueuedTask": 1}`: `config.json:2: maxQueuedTask: unknown key; did you mean`,
		next + `"webhooks": [{"url": "http://127.0.0.1:1/hidden", "secretFile": "none"}]}`:   `config.json:2: webhooks\[0\].secretFile: open .*; name a file`,
		next + `"tlsCert": "token", "tlsKey": "token"}`:                                      `config.json:2: tlsCert: .*give both in PEM`,
		next + `"secretsDir": "none"}`:                                                       `config.json:2: secretsDir: .*make it first`,
		next + `"registries": {"registry.test": {"username": "a", "passwordFile": "none"}}}`: `config.json:2: registries: the login for registry.test: passwordFile`,
		`{"tokenFile": "none"}`:                                                              `config.json:1: tokenFile: open`,
		`{}`:                                                                                 `has no tokenFile any more.*put tokenFile back`,
		``:                                                                                   `config.json is empty`,
	} {
		c.write("config.json", text)
		assert.Regexp(t, "the reload has changed nothing: .*"+want, s.hangUp())
		assert.Equal(t, []int{http.StatusOK, http.StatusUnauthorized, http.StatusUnauthorized}, []int{s.statusWith("first"), s.statusWith("second"), s.statusWith("")})
	}
	require.NoError(t, os.Remove(filepath.Join(c.dir, "config.json")))
	assert.Contains(t, s.hangUp(), "put the config file back")
	_, metrics := s.fetchText("/metrics", "first")
	assert.Contains(t, metrics, "\ntfmesos_config_last_reload_successful 0\n")
	assert.NotContains(t, s.stderr.String(), "hidden")

	c.config("config.json", app{"tokenFile": "other-token"})
	assert.Contains(t, s.hangUp(), "changed tokenFile")
	assert.Equal(t, http.StatusUnauthorized, s.statusWith("first"))
	_, metrics = s.fetchText("/metrics", "second")
	assert.Contains(t, metrics, "\ntfmesos_config_last_reload_successful 1\n")

	ada := s.user("ada")
	c.config("config.json", app{})
	assert.Contains(t, s.hangUp(), "changed tokenFile")
	ada("ls").expect(0)
	assert.Equal(t, []int{http.StatusUnauthorized, http.StatusUnauthorized}, []int{s.statusWith("second"), s.statusWith("")})
}

// certify writes NAME.crt and NAME.key, and adds the certificate to those that a client trusts.
func (c *cluster) certify(name string, lasts time.Duration, trusted *x509.CertPool) app {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(c.t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(lasts)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(c.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(c.t, err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	trusted.AppendCertsFromPEM(cert)
	c.write(name+".crt", string(cert))
	c.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return app{"tlsCert": name + ".crt", "tlsKey": name + ".key"}
}

func TestAReloadTakesACertificateFromAnotherPath(t *testing.T) {
	t.Parallel()
	c, trusted := newCluster(t, onProcesses, agentGPUs{}), x509.NewCertPool()
	first := c.certify("first", time.Hour, trusted)
	serve := c.run(append([]string{"serve", "--listen", "127.0.0.1:0", "--config", c.config("config.json", first)}, c.flags...)...)
	address := serve.awaitOutput(`listening on https://([\d.:]+)`)[1]
	for _, step := range []struct {
		settings    app
		says, shows string
	}{
		{first.with("tlsCert", c.certify("other", time.Hour, trusted)["tlsCert"]), "are not a certificate and its key", "first"},
		{c.certify("old", -time.Hour, trusted), "old.crt expired on", "first"},
		{app{}, "no setting has changed; a restart is needed for tlsCert (to turn TLS on or off)", "first"},
		{c.certify("second", time.Hour, trusted), "changed tlsCert", "second"},
	} {
		c.config("config.json", step.settings)
		assert.Contains(t, serve.hangUp(), step.says)
		connection, err := tls.Dial("tcp", address, &tls.Config{RootCAs: trusted})
		require.NoError(t, err)
		assert.Equal(t, step.shows, connection.ConnectionState().PeerCertificates[0].Subject.CommonName)
		require.NoError(t, connection.Close())
	}
}

func TestAHangUpDuringTheStartIsServedAfterIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	// The start waits at this pipe, having read the config file.
	require.NoError(t, syscall.Mkfifo(filepath.Join(c.dir, "pipe"), 0o600))
	serve := c.run(append([]string{"serve", "--listen", "127.0.0.1:0", "--config", c.config("config.json", app{"tokenFile": "pipe"})}, c.flags...)...)
	var pipe *os.File
	await(t, "the server to open the pipe", func() bool {
		pipe, _ = os.OpenFile(filepath.Join(c.dir, "pipe"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	c.write("token", "first")
	c.config("config.json", app{"tokenFile": "token", "keepRuns": 7})
	require.NoError(t, serve.cmd.Process.Signal(syscall.SIGHUP))
	_, err := pipe.WriteString("first")
	require.NoError(t, err)
	require.NoError(t, pipe.Close())
	serve.awaitOutput(`reloaded config.json: changed keepRuns"`)
	assert.Equal(t, "/bin/kill -HUP $MAINPID", unitSetting(t, "tfmesos.service", "ExecReload"))
}

func TestNamespacesWaitUntilTwoUsersWithOneAreToldApart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve("--config", c.config("config.json", app{}))
	ada := s.user("ada")
	s.user("bob")
	s.stop(syscall.SIGTERM)
	assert.Contains(t, c.run("token", "create", "Ada").expect(2).stderr.String(), "Ada would get the namespace /ada, which is that of ada")
	// An earlier tfmesos let such a user in.
	c.write("tfmesos-data/tokens.json", strings.ReplaceAll(read(t, c.dir, "tfmesos-data/tokens.json"), `"bob"`, `"Ada"`))
	s.restart()

	const refusal = "would both get the namespace /ada; rename Ada: run tfmesos token revoke Ada"
	c.config("config.json", app{"namespaces": "user"})
	assert.Regexp(t, "changed nothing: .*"+refusal, s.hangUp())
	ada("ls").expect(0)
	s.stop(syscall.SIGTERM)
	assert.Contains(t, c.run(s.args...).expect(2).stderr.String(), refusal)
	c.run("token", "revoke", "Ada").expect(0)
	s.restart()
}

func TestStartsReloadsAndChangesOfTokensAreAuditedOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	token := strings.TrimSpace(tfmesos(t, c.dir, []string{"SUDO_USER=grace"}, "token", "create", "ada", "--role", "admin", "--data", "tfmesos-data").expect(0).stdout.String())
	s := c.serve("--config", c.config("config.json", app{}))
	s.stop(syscall.SIGKILL)
	s.restart()
	c.config("config.json", app{"keepRuns": "many"})
	s.hangUp()
	c.config("config.json", app{"keepRuns": 7})
	s.hangUp()
	s.user("bob")
	c.run("token", "revoke", "bob").expect(0)

	read := func() (actions []string, records []client.AuditRecord) {
		var log client.AuditLog
		status, body := s.fetchText("/v1/audit", token)
		require.Equal(t, http.StatusOK, status, body)
		assert.NotContains(t, body, token)
		require.NoError(t, json.Unmarshal([]byte(body), &log))
		for _, r := range log.Records {
			actions = append(actions, strings.TrimSpace(r.Action+" "+r.Owner))
		}
		return actions, log.Records
	}
	actions, records := read()
	require.Equal(t, []string{"revoke bob", "create bob", "reload", "reload", "start", "start", "create ada"}, actions)
	assert.Equal(t, "changed keepRuns", records[2].Detail)
	assert.Contains(t, records[3].Detail, "refused: config.json:1: keepRuns")
	assert.Contains(t, records[6].From, "sudo by grace")

	c.config("config.json", app{"audit": app{"keepRecords": 3}})
	s.hangUp()
	s.awaitOutput(`pruned \d old records of the audit log`)
	actions, _ = read()
	assert.Equal(t, []string{"reload", "revoke bob", "create bob"}, actions[:3])
	assert.NotContains(t, actions, "start")
}
