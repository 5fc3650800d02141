package scalars

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"loss": NaN, "val": {"acc": [0.5, -Infinity]}, "note": "NaN \" é"}` + "\n" + `{"loss": 1e999`, "[[1]]", "\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, _ := Parse(text)
		seen := map[string]bool{}
		for _, e := range entries {
			_, err := proto.Marshal(e.Metric)
			require.NoError(t, err, "the task's last status would be empty")
			require.False(t, seen[e.Metric.Name])
			seen[e.Metric.Name] = true
		}
	})
}
