package main

import (
	"os"
	"path/filepath"
	"slices"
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

func tuningWorkload(t *testing.T, name string) *trace.Workload {
	cases := trace.Tuning.Filling(nil)
	i := slices.IndexFunc(cases, func(c trace.Case) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0)
	return cases[i].Workload
}

func TestLargeTasksWaitLessThanUnderFirstFit(t *testing.T) {
	var waits []trace.Waits
	for _, policy := range []trace.NewPolicy{trace.FirstFit, trace.StrictFIFO, tfmesos} {
		w, err := tuningWorkload(t, "24 agents").Replay(1.1, 3000, 1, policy)
		require.NoError(t, err)
		waits = append(waits, w)
	}
	assert.Less(t, waits[2].Large, waits[0].Large/2)
	assert.Less(t, waits[2].Other, waits[1].Other)
}

func TestAComparisonIsOfMeansWithTheRangeOfSingleSeeds(t *testing.T) {
	ours, baseline := bySeed{1, 0, 5}, bySeed{10, 0, 10}
	assert.Equal(t, "0.30 (0.00 to 0.50)", ours.over(baseline).format("%.2f"))
	assert.Equal(t, "-4.7 (-9.0 to +0.0)", ours.minus(baseline).format("%+.1f"))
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

func TestModelsAreNotUsedUpByTasksThatCouldRunAnywhere(t *testing.T) {
	workload := tuningWorkload(t, "four models")
	for seed := range uint64(3) {
		ours := workload.Fill(seed, tfmesos)
		assert.Greater(t, ours, workload.Fill(seed, trace.FirstFit)-0.5)
		assert.Greater(t, ours, workload.Fill(seed, trace.BestFit)+2)
	}
}
