package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/bench/trace"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == asServer {
		main()
	}
	m.Run()
}

func TestTheChoiceOfGPUsEqualsAnExhaustiveSearch(t *testing.T) {
	for _, board := range topologies {
		equal, cases := board.score(true)
		assert.Equal(t, cases, equal, board.name)
	}
	equal, cases := topologies[0].score(false)
	assert.Less(t, equal, cases, "without the links the check must fail")
}

func TestLargeTasksWaitLessThanUnderFirstFit(t *testing.T) {
	workload := trace.Generate(200)
	var waits []trace.Waits
	for _, policy := range []trace.NewPolicy{trace.FirstFit, trace.StrictFIFO, tfmesos} {
		w, err := workload.Load("multigpu20", 1.1, 3000, 1, policy)
		require.NoError(t, err)
		waits = append(waits, w)
	}
	assert.Less(t, waits[2].Large, waits[0].Large/2)
	assert.Less(t, waits[2].Other, waits[1].Other)
	assert.Greater(t, workload.Fill("gpuspec33", 1, tfmesos), workload.Fill("gpuspec33", 1, trace.BestFit))
}

func TestEveryTaskOfTheScaleRunEnds(t *testing.T) {
	for _, largeOffers := range []bool{false, true} {
		result, err := launchAll(options{dir: t.TempDir(), instances: 2, reader: largeOffers}, 20, largeOffers)
		require.NoError(t, err)
		assert.Equal(t, 200, result.tasks)
		assert.Positive(t, result.peakMiB)
	}
}

func TestListingIsMeasuredOnASmallCluster(t *testing.T) {
	out := &report{}
	require.NoError(t, benchList(options{dir: t.TempDir(), agents: 10, instances: 2}, out))
	assert.Len(t, out.goals, 1)
}

func TestABadTraceIsNamed(t *testing.T) {
	dir := t.TempDir()
	nodes := filepath.Join(dir, "openb_node_list_gpu_node.csv")
	require.NoError(t, os.WriteFile(nodes, []byte("\ufeffcpu_milli,memory_mib,gpu,model\r\n1000,1024,2,T4\r\n1000,1024,two,T4\r\n"), 0o644))
	_, err := trace.Read(dir)
	assert.ErrorContains(t, err, nodes+`:3: gpu is "two"`)
}
