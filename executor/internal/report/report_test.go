package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/tfmesos/tfmesos/proto"
)

func TestAnyReportEncodesUnder72KiB(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := string(rapid.SliceOfN(rapid.Byte(), 1, 8).Draw(t, "unit"))
		s := strings.Repeat(unit, rapid.SampledFrom([]int{1, 30, 5000}).Draw(t, "repeats"))
		list := slices.Repeat([]string{s}, 70)
		devices := slices.Repeat([]*pb.Device{{Name: s, Type: s, Description: s, MemoryBytes: -1}}, 70)
		r := Cap(&pb.Report{
			Listing:      &pb.Listing{Source: s, Version: s, Note: s, Nodes: list, Devices: devices},
			Outcome:      &pb.Outcome{Cause: s, Reason: s, Signal: s, StderrTail: s, BusyGpus: list, Warnings: list, KeptDir: s},
			IsolatedGpus: list,
		})

		data, err := proto.Marshal(r)
		require.NoError(t, err)
		assert.Less(t, len(data), 72<<10)
		var decoded pb.Report
		require.NoError(t, proto.Unmarshal(data, &decoded))
		assert.True(t, proto.Equal(r, &decoded))
	})
}

func TestCapsKeepTheEndOfALogAndTheStartOfAReason(t *testing.T) {
	text := "first " + strings.Repeat("é", TailBytes) + " last"
	outcome := Cap(&pb.Report{Outcome: &pb.Outcome{Reason: text, StderrTail: text}}).Outcome
	assert.Regexp(t, "^first é+…$", outcome.Reason)
	assert.Regexp(t, "^é+ last$", outcome.StderrTail)
}
