package target

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/config"
)

func TestMesosSecretsMayComeFromTheEnvironmentAndReachNoTask(t *testing.T) {
	const master = "zk://me:pw@z/mesos"
	t.Setenv(secretEnv, "hunter2")
	t.Setenv(masterEnv, master)
	cmd := &cobra.Command{}
	flags := AddFrameworkFlags(cmd, nil, "")
	require.NoError(t, cmd.ParseFlags([]string{"--principal", "ml"}))

	var c app.Config
	require.NoError(t, flags.resolveMesos(&c, &config.File{}, master))
	assert.Equal(t, app.Config{Masters: []string{"zk://z:2181/mesos"}, ZooKeeperDigest: "me:pw", Principal: "ml", Secret: "hunter2"}, c)

	require.NoError(t, new(mesosFlags).withoutMesos())
	assert.Empty(t, os.Getenv(secretEnv)+os.Getenv(masterEnv))
}

func TestNoJobMayMountACredentialThatAFlagNames(t *testing.T) {
	cmd := &cobra.Command{}
	flags := AddFrameworkFlags(cmd, nil, "")
	require.NoError(t, cmd.ParseFlags([]string{"--secret-file", "/srv/secret", "--mesos-key", "/srv/key"}))
	assert.Subset(t, flags.withFile(&config.File{}, true).Policy.Private, []string{"/srv/secret", "/srv/key"})

	var c app.Config
	masters := filepath.Join(t.TempDir(), "zk")
	require.NoError(t, os.WriteFile(masters, []byte("zk://me:pw@z/mesos"), 0o600))
	require.NoError(t, AddFrameworkFlags(&cobra.Command{}, nil, "").resolveMesos(&c, &config.File{}, "file://"+masters))
	assert.Equal(t, []string{masters}, c.Policy.Private)
}
