package app

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesos"
)

func TestASupersededFolderStaysOutUntilItIsToldToTakeOver(t *testing.T) {
	config := Config{DataDir: t.TempDir(), Masters: []string{"http://127.0.0.1:1"}}
	require.Error(t, config.markIfSuperseded(errors.New("any other end")))
	require.NoError(t, config.checkSuperseded())

	require.ErrorIs(t, config.markIfSuperseded(mesos.ErrSuperseded), mesos.ErrSuperseded)
	assert.ErrorContains(t, config.checkSuperseded(), "--take-over")

	once := config
	once.TakeOver = true
	require.NoError(t, once.checkSuperseded())
	assert.NoError(t, config.checkSuperseded())
}
